// Captured values that can't be copied as they lie in memory: wide text, lists, and numbers that no
// field can hold. The library lends them memory to be written into, and then records that.
#pragma once

#include <cstddef>
#include <cstdint>

#include <lookback/detail/capture.hpp>

namespace lookback::detail {

// Takes bytes until it is full. Without memory it only counts them.
struct Gatherer {
  [[nodiscard]] bool is_full() const { return size == capacity; }

  void add(unsigned byte) {
    if (is_full()) return;
    if (out != nullptr) out[size] = static_cast<unsigned char>(byte);
    ++size;
  }

  void add(const char* text) {
    while (*text != '\0') add(static_cast<unsigned char>(*text++));
  }

  // In UTF-8. What is no character becomes U+FFFD.
  void add_character(std::uint32_t code) {
    if (code < 0x80) return add(code);
    if (code > 0x10FFFF || code >> 11 == 0xD800 >> 11) code = 0xFFFD;
    int further = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    add(0xFF80U >> further | code >> (6 * further));
    while (further-- != 0) add(0x80U | (code >> (6 * further) & 0x3FU));
  }

  template <class Unsigned>
  void add_digits(Unsigned number) {
    if (number >= 10) add_digits(number / 10);
    add(static_cast<unsigned>('0' + number % 10));
  }

  unsigned char* out;
  std::size_t capacity;
  std::size_t size;
};

// `Content` has write(Gatherer&).
template <class Content, std::uint8_t kCode = LOOKBACK_TYPE_TEXT, std::uint8_t kElement = 0,
          std::uint32_t kUnit = 1>
struct Gathered {
  static constexpr std::size_t kPartCount = 1;
  static constexpr Type type() { return simple_type(kCode, kElement); }

  static std::size_t gather(const void* content, void* out, std::size_t capacity) noexcept {
    Gatherer gatherer{static_cast<unsigned char*>(out), capacity, 0};
    static_cast<const Content*>(content)->write(gatherer);
    return gatherer.size;
  }

  [[nodiscard]] LOOKBACK_DETAIL_INLINE Part part(std::uint32_t flags = 0) const {
    source = {gather, &content};
    Part result = lookback_detail_run(is_null ? nullptr : &source, 0, 1);
    result.unit = kUnit | LOOKBACK_DETAIL_GATHERED | flags;
    return result;
  }

  template <class Visitor>
  LOOKBACK_DETAIL_INLINE void each_part(Visitor& visitor) const {
    visitor.unusual(part());
  }

  Content content;
  bool is_null = false;
  mutable lookback_v2_source source{};  // set last, since a captured value is passed by copying
};

// UTF-8, UTF-16 or UTF-32, by the size of a unit. It ends after `count` units, or at a NUL.
template <class Unit, bool kEndsAtNul>
struct Characters {
  [[nodiscard]] std::uint32_t at(std::size_t index) const {
    return static_cast<std::make_unsigned_t<std::remove_cv_t<Unit>>>(data[index]);
  }

  void write(Gatherer& out) const {
    for (std::size_t index = 0; index < count && !out.is_full(); ++index) {
      std::uint32_t code = at(index);
      if (kEndsAtNul && code == 0) return;
      if (sizeof(Unit) == 2 && code >> 10 == 0xD800 >> 10 && index + 1 < count &&
          at(index + 1) >> 10 == 0xDC00 >> 10) {
        code = 0x10000 + ((code & 0x3FF) << 10 | (at(++index) & 0x3FF));
      }
      sizeof(Unit) == 1 ? out.add(code) : out.add_character(code);
    }
  }

  const Unit* data;
  std::size_t count;
};

template <class Content>
struct WideText : Gathered<Content> {
  static constexpr Type type() {
    Type type = simple_type(LOOKBACK_TYPE_TEXT);
    type.flags = LOOKBACK_DETAIL_WIDE;
    return type;
  }
};

template <bool kEndsAtNul, class Unit>
LOOKBACK_DETAIL_INLINE auto capture_characters(const Unit* data, std::size_t count) {
  return WideText<Characters<Unit, kEndsAtNul>>{{{data, count}, kEndsAtNul && data == nullptr}};
}

template <class Number, class Range>
struct Numbers {
  void write(Gatherer& out) const {
    for (const auto& element : *range) {
      if (out.is_full()) return;
      const Number number = element;
      const auto* const bytes = reinterpret_cast<const unsigned char*>(&number);
      for (std::size_t at = 0; at < sizeof number; ++at) out.add(bytes[at]);
    }
  }

  const Range* range;
};

// No field holds several texts, so they become one, in JSON's notation.
template <class Range>
struct Texts {
  static void add_quoted(Gatherer& out, Text text) {
    if (text.data == nullptr) return out.add("null");
    out.add("\"");
    for (std::size_t at = 0; at < text.count && !out.is_full(); ++at) {
      const unsigned byte = static_cast<const unsigned char*>(text.data)[at];
      if (byte < 0x20) {
        out.add(byte < 0x10 ? "\\u000" : "\\u001");
        out.add(static_cast<unsigned char>("0123456789abcdef"[byte % 16]));
      } else {
        if (byte == '"' || byte == '\\') out.add("\\");
        out.add(byte);
      }
    }
    out.add("\"");
  }

  void write(Gatherer& out) const {
    out.add("[");
    for (const auto& element : *range) {
      if (out.is_full()) return;
      if (out.size > 1) out.add(", ");
      add_quoted(out, detail::capture(element));
    }
    out.add("]");
  }

  const Range* range;
};

template <class Usual>
constexpr Type type_or_text() {
  Type type = Usual::type();
  type.flags = static_cast<std::uint16_t>(type.flags | LOOKBACK_DETAIL_OR_TEXT);
  return type;
}

// A value, or else null.
template <class Usual>
struct OrNull {
  static constexpr std::size_t kPartCount = 1;
  static constexpr Type type() { return type_or_text<Usual>(); }

  template <class Visitor>
  LOOKBACK_DETAIL_INLINE void each_part(Visitor& visitor) const {
    if (is_present) return usual.each_part(visitor);
    visitor.unusual(lookback_detail_run(nullptr, 0, 1 | LOOKBACK_DETAIL_AS_TEXT));
  }

  bool is_present;
  Usual usual;
};

template <class Integer, class Unsigned>
struct LongInteger {
  using Usual = std::conditional_t<std::is_same_v<Integer, Unsigned>, std::uint64_t, std::int64_t>;

  [[nodiscard]] bool fits() const { return static_cast<Usual>(value) == value; }

  void write(Gatherer& out) const {
    const auto bits = static_cast<Unsigned>(value);
    const bool is_negative = !std::is_same_v<Integer, Unsigned> && bits >> 127 != 0;
    if (is_negative) out.add("-");
    out.add_digits(is_negative ? 0 - bits : bits);
  }

  Integer value;
};

template <class Real>
struct LongReal {
  using Usual = double;

  // Rounding is allowed, but not to zero or infinity, or to the few digits of a subnormal.
  [[nodiscard]] bool fits() const {
    const Real size = value < 0 ? -value : value;
    return !(size > 0 && size < Real{__DBL_MIN__}) &&
           !(size > Real{__DBL_MAX__} && size / 2 < size);
  }

  // With 15 digits, which the errors of this scaling don't reach.
  void write(Gatherer& out) const {
    constexpr std::uint64_t kOne = 100'000'000'000'000;
    Real size = value < 0 ? -value : value;
    int exponent = 0;
    for (; size >= kOne; exponent += 14) size /= kOne;
    for (; size < 1; exponent -= 14) size *= kOne;
    for (; size >= 10; ++exponent) size /= 10;
    auto digits = (static_cast<std::uint64_t>(size * 2 * kOne) + 1) / 2;
    if (digits == 10 * kOne) digits = kOne, ++exponent;
    if (value < 0) out.add("-");
    for (std::uint64_t place = kOne; digits != 0; digits %= place, place /= 10) {
      if (place == kOne / 10) out.add(".");
      out.add_digits(digits / place);
    }
    out.add(exponent < 0 ? "e-" : "e+");
    out.add_digits(static_cast<unsigned>(exponent < 0 ? -exponent : exponent));
  }

  Real value;
};

// A number of 64 bits where that can hold it, or else its digits.
template <class Long>
struct OrDigits {
  using Usual = typename Long::Usual;
  static constexpr std::size_t kPartCount = 1;
  static constexpr Type type() { return type_or_text<Scalar<Usual>>(); }

  template <class Visitor>
  LOOKBACK_DETAIL_INLINE void each_part(Visitor& visitor) const {
    if (digits.content.fits()) return visitor.scalar(static_cast<Usual>(digits.content.value));
    visitor.unusual(digits.part(LOOKBACK_DETAIL_AS_TEXT));
  }

  Gathered<Long> digits;
};

}  // namespace lookback::detail
