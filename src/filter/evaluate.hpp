// Runs a compiled filter. It needs only libc and is safe in a signal handler.
//
// A filter may run at a call site for every record, so the usual test, an integer against a
// constant, is inline, and all others are in one function out of line. The program must have passed
// verify(): nothing here checks an index, and the loop ends only because every jump goes forward.
// The caller supplies the values, so the same code serves call sites and readers.
#pragma once

#include <bit>
#include <cstddef>

#include "filter/bytecode.hpp"
#include "filter/glob.hpp"
#include "filter/operand.hpp"

namespace lookback::filter {
namespace detail {

constexpr Operand number_in(const layout::Test& test) noexcept {
  return {test.constant_type, Operand::Trait::none, test.constant};
}

constexpr Outcomes compare_with_number(const Operand& value, Operand number) noexcept {
  if (value.trait == Operand::Trait::single && number.type == Operand::Type::real &&
      number.real() >= -__FLT_MAX__ && number.real() <= __FLT_MAX__) {
    number = Operand::of_float(static_cast<float>(number.real()));
  }
  return compare(value, number);
}

constexpr Outcomes compare_with_glob(const Operand& value, std::string_view pattern) noexcept {
  if (!value.has_text()) {
    return value.type == Operand::Type::null ? kUnordered : kIncomparable;
  }
  return glob_matches(pattern, value.text) ? kEqual : kUnordered;
}

constexpr Outcomes compare_with_null(const Operand& value) noexcept {
  if (value.type == Operand::Type::missing) {
    return kIncomparable;
  }
  return value.is_null() ? kEqual : kUnordered;
}

// Out of line, so that evaluate() stays small enough to keep its values in registers.
template <class Load>
[[gnu::noinline]] Outcomes run_any_test(Program program, std::size_t index, Load& load) {
  const layout::Test test = program.test(index);
  if (test.op == Op::always) {
    return kEqual;
  }
  const Operand value = load(std::size_t{test.name});
  const auto extent = std::bit_cast<layout::Extent>(test.constant);
  switch (test.op) {
    case Op::number:
      return compare_with_number(value, number_in(test));
    case Op::masked:
      return value.is_integer()
                 ? compare(Operand::of_unsigned(value.bits & test.mask), number_in(test))
                 : kIncomparable;
    case Op::text:
      return compare(value, Operand::of_text(program.text(extent)));
    case Op::glob:
      return compare_with_glob(value, program.text(extent));
    case Op::null:
      return compare_with_null(value);
    case Op::name:
      return compare(value, load(static_cast<std::size_t>(test.constant)));
    default:
      return is_true(value) ? kEqual : kUnordered;
  }
}

// An integer against a constant, the usual case. Any other gives kIncomparable.
template <class Load>
[[gnu::always_inline]] inline Outcomes run_usual_test(const layout::Test& test, Load& load) {
  // This is a separate variable because, with both members in one condition, GCC would put them on
  // the stack and stall on loading them together.
  const bool is_number = test.op == Op::number;
  if (is_number && test.constant_type == Operand::Type::signed_int) [[likely]] {
    const Operand value = load(std::size_t{test.name});
    const auto as_signed = static_cast<std::int64_t>(value.bits);
    if (value.type == Operand::Type::signed_int ||
        (value.type == Operand::Type::unsigned_int && as_signed >= 0)) [[likely]] {
      return order_of(as_signed, static_cast<std::int64_t>(test.constant));
    }
  }
  return kIncomparable;
}

}  // namespace detail

// `load(index)` gives the Operand for program.name(index). It is called only for the names that the
// verdict needs, and may be called for one of them more than once.
template <class Load>
[[gnu::always_inline]] inline bool evaluate(Program program, Load&& load) {
  std::size_t index = 0;
  do {
    Outcomes outcome = detail::run_usual_test(program.test(index), load);
    if (outcome == kIncomparable) [[unlikely]]
      outcome = detail::run_any_test(program, index, load);
    const layout::Test test = program.test(index);
    index = (outcome & test.satisfied_by) != 0 ? test.on_true : test.on_false;
  } while (index < kReject);
  return index == kAccept;
}

// Whether the usual tests alone reject it, which takes no call. `load` may give any value as
// missing.
template <class Load>
[[gnu::always_inline]] inline bool is_plainly_rejected(Program program, Load&& load) {
  std::size_t index = 0;
  do {
    const layout::Test test = program.test(index);
    const Outcomes outcome = detail::run_usual_test(test, load);
    if (outcome == kIncomparable) return false;
    index = (outcome & test.satisfied_by) != 0 ? test.on_true : test.on_false;
  } while (index < kReject);
  return index == kReject;
}

}  // namespace lookback::filter
