#include "filter/lexer.hpp"

#include <array>
#include <charconv>
#include <limits>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "filter/mistake.hpp"
#include "filter/quantity.hpp"
#include "filter/text.hpp"

namespace lookback::filter {
namespace {

struct Symbol {
  std::string_view spelling;
  Token::Type type;
  Outcomes satisfied_by = kIncomparable;
};

// Longer spellings come before their prefixes.
constexpr std::array<Symbol, 13> kSymbols{{
    {"&&", Token::Type::logical_and},
    {"||", Token::Type::logical_or},
    {"==", Token::Type::comparison, kEqual},
    {"!=", Token::Type::comparison, kDifferent},
    {"<=", Token::Type::comparison, kLess | kEqual},
    {">=", Token::Type::comparison, kGreater | kEqual},
    {"=", Token::Type::comparison, kEqual},
    {"<", Token::Type::comparison, kLess},
    {">", Token::Type::comparison, kGreater},
    {"!", Token::Type::logical_not},
    {"&", Token::Type::bit_and},
    {"(", Token::Type::open},
    {")", Token::Type::close},
}};

constexpr std::array<Symbol, 6> kKeywords{{
    {"and", Token::Type::logical_and},
    {"or", Token::Type::logical_or},
    {"not", Token::Type::logical_not},
    {"null nullptr", Token::Type::null},
    {"true", Token::Type::number},
    {"false", Token::Type::number},
}};

constexpr std::array<std::pair<std::string_view, Builtin>, 5> kBuiltins{{
    {"name", Builtin::name},
    {"pid", Builtin::pid},
    {"tid", Builtin::tid},
    {"level", Builtin::level},
    {"duration", Builtin::duration},
}};

bool is_word_character(char c) {
  return is_letter(c) || is_digit(c) || c == '_' || static_cast<unsigned char>(c) >= 0x80;
}

bool is_quote(char c) { return c == '"' || c == '\'' || c == '`'; }

// Whether all of `text` parses as a T. A number that is too big for T does not.
template <class T, class... Base>
bool parse_whole(std::string_view text, T& value, Base... base) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  return error == std::errc{} && end == text.data() + text.size();
}

std::optional<std::uint64_t> parse_integer(std::string_view text) {
  int base = 10;
  if (text.size() > 2 && is_one_of(text.substr(0, 2), "0x 0b")) {
    base = to_lower(text[1]) == 'x' ? 16 : 2;
    text.remove_prefix(2);
  }
  std::uint64_t value = 0;
  return parse_whole(text, value, base) ? std::optional(value) : std::nullopt;
}

// Makes a signed operand whenever the value fits one, because evaluate() is fastest with those.
std::optional<Operand> signed_integer(bool negative, std::uint64_t magnitude) {
  constexpr std::uint64_t kMostSigned = std::numeric_limits<std::int64_t>::max();
  if (magnitude > kMostSigned + (negative ? 1 : 0)) {
    return negative ? std::nullopt : std::optional(Operand::of_unsigned(magnitude));
  }
  return Operand::of_signed(static_cast<std::int64_t>(negative ? 0 - magnitude : magnitude));
}

}  // namespace

Token Lexer::next() {
  take_while(rest_, is_space);
  const std::size_t begin = offset();
  Token token;
  if (!rest_.empty()) {
    const char first = rest_.front();
    const bool digits_follow = rest_.size() > 1 && (is_digit(rest_[1]) || rest_[1] == '.');
    if (is_digit(first) || ((first == '-' || first == '+' || first == '.') && digits_follow)) {
      token = read_number();
    } else if (first == '"' || first == '\'') {
      token = read_string();
    } else if (first == '`' || is_word_character(first)) {
      token = read_name();
    } else {
      token = read_symbol();
    }
  }
  token.offset = begin;
  token.spelling = slice(filter_, begin, offset());
  return token;
}

Token Lexer::read_symbol() {
  for (const Symbol& symbol : kSymbols) {
    if (rest_.starts_with(symbol.spelling)) {
      rest_.remove_prefix(symbol.spelling.size());
      return {.type = symbol.type, .satisfied_by = symbol.satisfied_by};
    }
  }
  if (rest_.front() == '|') {
    refuse(filter_, offset(), "unexpected '|': write || for \"or\"");
  }
  refuse(filter_, offset(),
         "unexpected character: text goes in quotes (\"db.*\"), an odd key in backticks (`a-b`), "
         "and there is no arithmetic");
}

Token Lexer::read_name() {
  Token token{.type = Token::Type::name};
  const std::string_view word = take_while(rest_, is_word_character);
  if (!word.empty() && !rest_.starts_with('.')) {
    for (const Symbol& keyword : kKeywords) {
      if (is_one_of(word, keyword.spelling)) {
        return {.type = keyword.type,
                .number = Operand::of_signed(is_one_of(word, "true") ? 1 : 0)};
      }
    }
    for (const auto& [spelling, builtin] : kBuiltins) {
      if (word == spelling) {
        token.scope = Scope::builtin;
        token.builtin = builtin;
      }
    }
  }
  const auto take_key = [&] {
    if (!rest_.empty() && is_quote(rest_.front())) {
      return read_string().text;
    }
    const std::string_view key = take_while(rest_, is_word_character);
    if (key.empty()) {
      refuse(filter_, offset(), "expected a key after the dot: text goes in quotes (\"db.*\")");
    }
    return std::string(key);
  };
  if ((word == "fields" || word == "context") && take(rest_, '.')) {
    token.scope = word == "fields" ? Scope::field : Scope::context;
    token.text = take_key();
  } else {
    token.text = word.empty() ? take_key() : std::string(word);
  }
  while (take(rest_, '.')) {
    token.text += '.';
    token.text += take_key();
  }
  return token;
}

// Takes a number with its exponent or its unit, which may stand apart as in `8 MiB`.
std::string_view Lexer::take_numeral() {
  const std::size_t begin = offset();
  const std::string_view head =
      take_while(rest_, [](char c) { return is_word_character(c) || c == '.'; });
  if (to_lower(head.back()) == 'e' && (take(rest_, '-') || take(rest_, '+'))) {
    take_while(rest_, is_word_character);
  }
  std::string_view after_unit = rest_;
  take_while(after_unit, is_space);
  take_while(after_unit, is_word_character);
  const std::string_view with_unit = slice(filter_, begin, filter_.size() - after_unit.size());
  if (with_unit == trim(with_unit) && (parse_duration_ns(with_unit) || parse_size(with_unit))) {
    rest_ = after_unit;
  }
  return slice(filter_, begin, offset());
}

Token Lexer::read_number() {
  const std::size_t begin = offset();
  const bool negative = !take(rest_, '+') && take(rest_, '-');
  const std::string_view numeral = take_numeral();
  Token token{.type = Token::Type::number};

  // Digits alone are never a real, so that an integer out of range is refused and not rounded.
  if (double real = 0;
      numeral.find_first_of(".eE") != std::string_view::npos && parse_whole(numeral, real)) {
    token.number = Operand::of_real(negative ? -real : real);
    return token;
  }
  std::optional<std::uint64_t> magnitude = parse_integer(numeral);
  if (!magnitude) {
    magnitude = parse_duration_ns(numeral);
  }
  if (!magnitude) {
    magnitude = parse_size(numeral);
    token.is_size = true;
  }
  const std::optional<Operand> number =
      magnitude ? signed_integer(negative, *magnitude) : std::nullopt;
  if (!number) {
    refuse(filter_, begin,
           fmt::format("'{}' is not a number (42, 0x2a, 1.5), a duration (10ms) or a size (4k) "
                       "that fits in 64 bits: text goes in quotes",
                       slice(filter_, begin, offset())));
  }
  token.number = *number;
  return token;
}

// The caller has already taken the backslash, and checked that something follows it.
char Lexer::take_escaped() {
  const char c = rest_.front();
  rest_.remove_prefix(1);
  switch (c) {
    case 'n':
      return '\n';
    case 'r':
      return '\r';
    case 't':
      return '\t';
    case 'x': {
      std::uint8_t byte = 0;
      if (rest_.size() < 2 || !parse_whole(rest_.substr(0, 2), byte, 16)) {
        refuse(filter_, offset() - 2, "\\x needs two hexadecimal digits");
      }
      rest_.remove_prefix(2);
      return static_cast<char>(byte);
    }
    default:
      return c;
  }
}

Token Lexer::read_string() {
  const std::size_t begin = offset();
  const char quote = rest_.front();
  rest_.remove_prefix(1);
  Token token{.type = Token::Type::string};
  bool has_wildcard = false;
  while (!take(rest_, quote)) {
    const bool escaped = take(rest_, '\\');
    if (rest_.empty()) {
      refuse(filter_, begin, fmt::format("this {} is never closed", quote));
    }
    char c = rest_.front();
    if (escaped) {
      c = take_escaped();
      // Only ASCII is escaped, because a backslash inside a UTF-8 character would split it.
      token.glob += static_cast<unsigned char>(c) < 0x80 ? "\\" : "";
    } else {
      rest_.remove_prefix(1);
      has_wildcard = has_wildcard || c == '*' || c == '?' || c == '[';
    }
    token.text += c;
    token.glob += c;
  }
  if (!has_wildcard) {
    token.glob.clear();
  }
  return token;
}

}  // namespace lookback::filter
