// The values that a filter sees, and how two of them compare. It needs only libc.
//
// A filter is compiled without knowing any field's type, so any two values may meet: signed and
// unsigned integers, reals, text, null, or a field that is missing. C's conversions would give
// wrong answers for some of those pairs, so compare() handles each pair exactly. It returns one
// outcome, and each operator is a set of outcomes, so one function serves all six operators.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

namespace lookback::filter {

// Booleans are 0 or 1, durations are nanoseconds, levels are their stored numbers and bytes are
// text. Arrays and whole structures are missing.
struct Operand {
  enum class Type : std::uint8_t { missing, signed_int, unsigned_int, real, text, null };
  enum class Trait : std::uint8_t {
    none,
    labelled,  // an integer that also compares with text
    pointer,   // an integer that equals `null` when it is 0
    single,    // a real that was a float, so that 0.1f equals the constant 0.1
  };

  Type type = Type::missing;
  Trait trait = Trait::none;
  std::uint64_t bits = 0;   // of an integer or a double
  std::string_view text{};  // or the label

  static constexpr Operand missing() noexcept { return {}; }
  static constexpr Operand null() noexcept { return {Type::null}; }
  static constexpr Operand of_signed(std::int64_t value) noexcept {
    return {Type::signed_int, Trait::none, static_cast<std::uint64_t>(value)};
  }
  static constexpr Operand of_unsigned(std::uint64_t value) noexcept {
    return {Type::unsigned_int, Trait::none, value};
  }
  static constexpr Operand of_pointer(std::uint64_t address) noexcept {
    return {Type::unsigned_int, Trait::pointer, address};
  }
  static constexpr Operand of_real(double value) noexcept {
    return {Type::real, Trait::none, std::bit_cast<std::uint64_t>(value)};
  }
  static constexpr Operand of_float(float value) noexcept {
    return {Type::real, Trait::single, std::bit_cast<std::uint64_t>(static_cast<double>(value))};
  }
  static constexpr Operand of_text(std::string_view value) noexcept {
    return {Type::text, Trait::none, 0, value};
  }
  // For every value of an enumeration: one without a name has the empty label.
  [[nodiscard]] constexpr Operand with_label(std::string_view label) const noexcept {
    return {type, Trait::labelled, bits, label};
  }

  [[nodiscard]] constexpr bool is_integer() const noexcept {
    return type == Type::signed_int || type == Type::unsigned_int;
  }
  [[nodiscard]] constexpr bool is_negative_integer() const noexcept {
    return type == Type::signed_int && static_cast<std::int64_t>(bits) < 0;
  }
  [[nodiscard]] constexpr bool has_text() const noexcept {
    return type == Type::text || trait == Trait::labelled;
  }
  [[nodiscard]] constexpr bool is_null() const noexcept {
    return type == Type::null || (trait == Trait::pointer && bits == 0);
  }
  [[nodiscard]] constexpr double real() const noexcept { return std::bit_cast<double>(bits); }
};

// The result of a comparison has at most one of these bits. An operator is the set of outcomes that
// satisfy it, so operands that can't be compared satisfy no operator. Bytecode stores these values,
// so they must not change.
using Outcomes = std::uint8_t;
inline constexpr Outcomes kIncomparable = 0;
inline constexpr Outcomes kLess = 1;
inline constexpr Outcomes kEqual = 2;
inline constexpr Outcomes kGreater = 4;
inline constexpr Outcomes kUnordered = 8;  // different, but neither less nor greater, as NaN is
inline constexpr Outcomes kDifferent = kLess | kGreater | kUnordered;

// The same outcomes with the two operands exchanged.
constexpr Outcomes mirrored(Outcomes outcomes) noexcept {
  return static_cast<Outcomes>((outcomes & (kEqual | kUnordered)) | (outcomes & kLess) << 2U |
                               (outcomes & kGreater) >> 2U);
}

// Compares two values that have an order, so neither may be NaN.
template <class T>
constexpr Outcomes order_of(T a, T b) noexcept {
  return static_cast<Outcomes>(1 << (int{a > b} + int{a >= b}));
}

constexpr Outcomes compare_integers(const Operand& a, const Operand& b) noexcept {
  if (a.is_negative_integer() != b.is_negative_integer()) {
    return a.is_negative_integer() ? kLess : kGreater;
  }
  // Bit patterns of the same sign sort as their values do.
  return order_of(a.bits, b.bits);
}

// Compares exactly. Converting the integer to a double would round it above 2^53.
constexpr Outcomes compare_integer_with_real(const Operand& integer, double real) noexcept {
  if (__builtin_isnan(real) != 0) {
    return kUnordered;
  }
  if (real >= 0x1p64 || real < -0x1p63) {
    return real > 0 ? kLess : kGreater;
  }
  const Operand whole = real < 0 ? Operand::of_signed(static_cast<std::int64_t>(real))
                                 : Operand::of_unsigned(static_cast<std::uint64_t>(real));
  if (const Outcomes outcome = compare_integers(integer, whole); outcome != kEqual) {
    return outcome;
  }
  return order_of(real < 0 ? static_cast<double>(static_cast<std::int64_t>(whole.bits))
                           : static_cast<double>(whole.bits),
                  real);
}

constexpr Outcomes compare(const Operand& a, const Operand& b) noexcept {
  using Type = Operand::Type;
  if (a.is_integer() && b.is_integer()) {
    return compare_integers(a, b);
  }
  if (a.type == Type::missing || b.type == Type::missing) {
    return kIncomparable;
  }
  if (a.type == Type::null || b.type == Type::null) {
    if (a.is_null() && b.is_null()) {
      return kEqual;
    }
    // A null C string differs from all text.
    return a.type == Type::text || b.type == Type::text ? kUnordered : kIncomparable;
  }
  if (a.has_text() && b.has_text()) {
    return order_of(a.text.compare(b.text), 0);
  }
  if (a.type == Type::text || b.type == Type::text) {
    return kIncomparable;
  }
  if (a.is_integer()) {
    return compare_integer_with_real(a, b.real());
  }
  if (b.is_integer()) {
    return mirrored(compare_integer_with_real(b, a.real()));
  }
  return __builtin_isunordered(a.real(), b.real()) != 0 ? kUnordered : order_of(a.real(), b.real());
}

// True for a number other than zero, and for text that is not empty.
constexpr bool is_true(const Operand& operand) noexcept {
  if (operand.type == Operand::Type::text) {
    return !operand.text.empty();
  }
  return operand.type == Operand::Type::real ? operand.real() != 0 : operand.bits != 0;
}

}  // namespace lookback::filter
