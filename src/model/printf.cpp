// Formats such as "%d of %s". The C library formats numbers, from a conversion that is rebuilt
// here out of checked parts: the recorded format itself never reaches it.
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include <lookback/detail/gather.hpp>

#include "model/render.hpp"

namespace lookback::model {
namespace {

struct Conversion {
  std::string flags;
  int width = 0;
  int precision = -1;  // none
  int narrow_to = 8;   // bytes, as "hh" and "h" ask
  bool is_wide = false;
  char letter = '\0';
};

bool is_one_of(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

class Formatter {
 public:
  Formatter(std::string& out, Values::Iterator argument, Values::Iterator end)
      : out_(out), argument_(argument), end_(end) {}

  // `format` starts with '%'. Gives what follows the conversion.
  std::string_view convert(std::string_view format) {
    rest_ = format.substr(1);
    if (!append(parse())) out_ += format.substr(0, format.size() - rest_.size());
    return rest_;
  }

 private:
  std::optional<Value> take() {
    return argument_ == end_ ? std::nullopt : std::optional(*argument_++);
  }

  char accept(std::string_view set) {
    if (rest_.empty() || !is_one_of(rest_.front(), set)) return '\0';
    const char accepted = rest_.front();
    rest_.remove_prefix(1);
    return accepted;
  }

  int parse_number(int limit) {
    std::int64_t number = 0;
    if (accept("*") != '\0') {
      if (const std::optional<Value> value = take()) number = value->as_signed();
    } else {
      while (const char digit = accept("0123456789")) {
        number = std::min<std::int64_t>(number * 10 + (digit - '0'), limit);
      }
    }
    return static_cast<int>(std::clamp<std::int64_t>(number, -limit, limit));
  }

  Conversion parse() {
    Conversion conversion;
    while (const char flag = accept("-+ #0'I")) {
      if (!is_one_of(flag, "'I") && !is_one_of(flag, conversion.flags)) conversion.flags += flag;
    }
    const int width = parse_number(kMaxFormatWidth);
    if (width < 0) conversion.flags += '-';
    conversion.width = std::abs(width);
    // The precision of "%.*s" only shortens, so it is bounded later, for numbers alone.
    if (accept(".") != '\0') conversion.precision = std::max(parse_number(kLengthMask), -1);
    while (const char length = accept("hlLqjzZt")) {
      if (length == 'l') conversion.is_wide = true;
      if (length == 'h') conversion.narrow_to = conversion.narrow_to == 8 ? 2 : 1;
    }
    if (!rest_.empty()) {
      conversion.letter = rest_.front();
      rest_.remove_prefix(1);
    }
    if (is_one_of(conversion.letter, "CS")) {  // older spellings of "lc" and "ls"
      conversion.letter = conversion.letter == 'C' ? 'c' : 's';
      conversion.is_wide = true;
    }
    return conversion;
  }

  bool append(const Conversion& conversion) {
    if (conversion.letter == '%') out_ += '%';
    if (is_one_of(conversion.letter, "%n")) return true;
    if (!is_one_of(conversion.letter, "diouxXbBcspmfFeEgGaA")) return false;
    const std::optional<Value> value = take();
    if (!value) return false;

    const bool is_whole = !has_length_word(value->shape()) && value->shape() != Shape::real &&
                          value->shape() != Shape::structure;
    if (is_whole && is_one_of(conversion.letter, "diouxX")) {
      append_integer(conversion, *value);
    } else if (is_whole && is_one_of(conversion.letter, "bB")) {
      append_padded(conversion, binary(conversion, *value));
    } else if (value->shape() == Shape::real && is_one_of(conversion.letter, "fFeEgGaA")) {
      append_number(conversion, "", value->as_real());
    } else {
      append_padded(conversion, text_for(conversion, *value, is_whole));
    }
    return true;
  }

  static std::string text_for(const Conversion& conversion, const Value& value, bool is_whole) {
    std::string text;
    if (is_whole && conversion.letter == 'c' && conversion.is_wide) {
      std::array<unsigned char, 4> bytes{};
      detail::Gatherer gatherer{bytes.data(), bytes.size(), 0};
      gatherer.add_character(static_cast<std::uint32_t>(value.as_unsigned()));
      text.assign(bytes.begin(), bytes.begin() + gatherer.size);
    } else if (is_whole && conversion.letter == 'c') {
      text += static_cast<char>(value.as_unsigned());
    } else if (is_whole && conversion.letter == 'm') {
      text = std::generic_category().message(static_cast<int>(value.as_signed()));
    } else if (is_whole && conversion.letter == 'p' && value.as_unsigned() == 0) {
      text = "(nil)";
    } else {
      append_value(text, value);
    }
    if (conversion.letter == 's' && conversion.precision >= 0 && !value.is_null()) {
      text.resize(std::min(text.size(), static_cast<std::size_t>(conversion.precision)));
    }
    return text;
  }

  // The C library has "%b" only from glibc 2.35.
  static std::string binary(const Conversion& conversion, const Value& value) {
    const int unused_bits = 64 - 8 * std::min<int>(conversion.narrow_to, value.field().size);
    std::string digits;
    for (std::uint64_t bits = value.as_unsigned() << unused_bits >> unused_bits; bits != 0;
         bits /= 2)
      digits.insert(digits.begin(), bits % 2 != 0 ? '1' : '0');
    const bool has_prefix = is_one_of('#', conversion.flags) && !digits.empty();
    const bool fills = is_one_of('0', conversion.flags) && !is_one_of('-', conversion.flags);
    const int least = conversion.precision >= 0
                          ? std::min(conversion.precision, kMaxFormatWidth)
                          : std::max(fills ? conversion.width - (has_prefix ? 2 : 0) : 0, 1);
    digits.insert(0, std::max(digits.size(), static_cast<std::size_t>(least)) - digits.size(), '0');
    return has_prefix ? std::string{'0', conversion.letter} + digits : digits;
  }

  void append_integer(const Conversion& conversion, const Value& value) {
    const int unused_bits = 64 - 8 * std::min<int>(conversion.narrow_to, value.field().size);
    const std::uint64_t high = value.as_unsigned() << unused_bits;
    if (is_one_of(conversion.letter, "di")) {
      append_number(conversion, "ll", static_cast<long long>(high) >> unused_bits);
    } else {
      append_number(conversion, "ll", static_cast<unsigned long long>(high >> unused_bits));
    }
  }

  template <typename T>
  void append_number(const Conversion& conversion, const char* length, T number) {
    const std::string format = '%' + conversion.flags + "*.*" + length + conversion.letter;
    std::array<char, 2 * std::size_t{kMaxFormatWidth}> text;  // NOLINT(*-member-init)
    const int size = std::snprintf(text.data(), text.size(), format.c_str(), conversion.width,
                                   std::min(conversion.precision, kMaxFormatWidth), number);
    if (size > 0) out_.append(text.data(), std::min(static_cast<std::size_t>(size), text.size()));
  }

  void append_padded(const Conversion& conversion, std::string_view text) {
    const auto width = static_cast<std::size_t>(conversion.width);
    const std::size_t padding = width - std::min(width, text.size());
    const bool left = is_one_of('-', conversion.flags);
    out_.append(left ? 0 : padding, ' ').append(text).append(left ? padding : 0, ' ');
  }

  std::string& out_;
  Values::Iterator argument_;
  Values::Iterator end_;
  std::string_view rest_;
};

}  // namespace

void append_printf(std::string& out, std::string_view format, Values::Iterator argument,
                   Values::Iterator end, std::size_t limit) {
  Formatter formatter(out, argument, end);
  while (!format.empty() && out.size() <= limit) {
    const std::size_t percent = format.find('%');
    out += format.substr(0, percent);
    if (percent == std::string_view::npos) return;
    format = formatter.convert(format.substr(percent));
  }
}

}  // namespace lookback::model
