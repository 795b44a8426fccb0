// The grammar is that of the Itanium C++ ABI. Types are passed over by their brackets alone.
#include "runtime/short_name.hpp"

#include "filter/text.hpp"

namespace lookback::runtime {
namespace {

using filter::take;

// Each item is a code of two letters, its meaning, and a semicolon.
constexpr std::string_view kOperators =
    "nw new;na new[];dl delete;da delete[];aw co_await;ps+;ng-;ad&;de*;co~;pl+;mi-;ml*;dv/;rm%;an&;"
    "or|;eo^;aS=;pL+=;mI-=;mL*=;dV/=;rM%=;aN&=;oR|=;eO^=;ls<<;rs>>;lS<<=;rS>>=;eq==;ne!=;lt<;gt>;"
    "le<=;ge>=;ss<=>;nt!;aa&&;oo||;pp++;mm--;cm,;pm->*;pt->;cl();ix[];";
constexpr std::string_view kStandardClasses =
    "Saallocator;Sbbasic_string;Ssstring;Siistream;Soostream;Sdiostream;";

class NameReader {
 public:
  NameReader(std::string_view mangled, FunctionName& name) noexcept : rest_(mangled), name_(name) {}

  bool read_name() noexcept {
    if (take(rest_, 'Z')) return read_name() && skip_to_end() && read_name();
    if (!take(rest_, 'N')) return read_standard_scope() && read_part() && skip_decorations();
    filter::take_while(rest_, [](char c) { return is_among(c, "rVKRO"); });
    if (!read_standard_scope()) return false;
    while (skip_decorations() && !take(rest_, 'E')) {
      if (!read_part()) return false;
    }
    return !is_spoiled_;
  }

 private:
  static bool is_among(char letter, std::string_view letters) noexcept {
    return letters.find(letter) != std::string_view::npos;
  }

  [[nodiscard]] char peek(std::size_t at = 0) const noexcept {
    return at < rest_.size() ? rest_[at] : '\0';
  }

  bool take_code(std::string_view code) noexcept {
    if (peek() != code[0] || peek(1) != code[1]) return false;
    rest_.remove_prefix(2);
    return true;
  }

  std::string_view take_from(std::string_view table) noexcept {
    for (; !table.empty(); take(table, ';')) {
      const std::string_view item = filter::take_while(table, [](char c) { return c != ';'; });
      if (take_code(item)) return filter::slice(item, 2, item.size());
    }
    return {};
  }

  std::string_view take_identifier() noexcept {
    std::size_t size = 0;
    for (const char digit : filter::take_while(rest_, filter::is_digit)) {
      size = std::min(size * 10 + static_cast<std::size_t>(digit - '0'), rest_.size());
    }
    const std::string_view identifier = filter::slice(rest_, 0, size);
    rest_.remove_prefix(size);
    return identifier;
  }

  void skip_past(char letter) noexcept {
    filter::take_while(rest_, [letter](char c) { return c != letter; });
    take(rest_, letter);
  }

  bool add(std::string_view part, std::string_view more = {}) noexcept {
    name_.add(name_.empty() ? "" : "::").add(part).add(more);
    return true;
  }

  bool read_standard_scope() noexcept {
    if (take_code("St")) return add("std");
    if (peek() != 'S') return true;
    class_ = take_from(kStandardClasses);
    return !class_.empty() && add("std::", class_);
  }

  bool read_part() noexcept {
    take(rest_, 'L');
    if (filter::is_digit(peek())) {
      class_ = take_identifier();
      return add(class_.starts_with("_GLOBAL__N") ? "(anonymous namespace)"
                 : class_.starts_with("$_")       ? "{lambda}"
                                                  : class_);
    }
    if (is_among(peek(), "CD") && filter::is_digit(peek(1))) {
      add(peek() == 'D' ? "~" : "", class_);
      rest_.remove_prefix(2);
      return true;
    }
    if (const bool is_lambda = take_code("Ul"); is_lambda || take_code("Ut")) {
      if (is_lambda && !skip_to_end()) return false;
      skip_past('_');
      return add(class_ = is_lambda ? "{lambda}" : "{unnamed}");
    }
    if (take_code("cv")) {
      // Its type ends the name.
      const bool is_bool = peek() == 'b';
      rest_ = "E";
      return add("operator ", is_bool ? "bool" : "cast");
    }
    const std::string_view sign = take_from(kOperators);
    return !sign.empty() && add("operator", sign);
  }

  // Template arguments, tags such as [abi:cxx11], and the mark of a member's initialiser.
  bool skip_decorations() noexcept {
    for (;;) {
      if (take(rest_, 'B')) {
        take_identifier();
      } else if (take(rest_, 'I')) {
        if (!skip_to_end()) return false;
      } else if (!take(rest_, 'M')) {
        return true;
      }
    }
  }

  // After L. Gives whether it opens a bracket that is still to be closed.
  bool skip_literal() noexcept {
    if (peek() == '_') return true;
    if (take(rest_, 'N')) {
      skip_to_end();
    } else if (filter::is_digit(peek())) {
      take_identifier();
    }
    skip_past('E');
    return false;
  }

  // Past the E that closes the bracket that it is in.
  bool skip_to_end() noexcept {
    char before = '\0';
    for (int depth = 1; !rest_.empty();) {
      if (filter::is_digit(peek())) {
        take_identifier();
        before = '\0';
        continue;
      }
      const char letter = peek();
      rest_.remove_prefix(1);
      if (letter == 'E' && --depth == 0) return true;
      depth += opens_bracket(letter, before) ? 1 : 0;
      before = letter;
    }
    is_spoiled_ = true;
    return false;
  }

  // Also takes what belongs to the letter and would be mistaken for something else.
  bool opens_bracket(char letter, char before) noexcept {
    const char next = peek();
    const bool is_lower = next >= 'a' && next <= 'z';
    if (is_among(letter, "INXJFZ")) return before != '_' || letter != 'Z';
    if (letter == 'L') return skip_literal();
    if ((is_among(letter, "ST") && !is_lower) || letter == 'A') {
      skip_past('_');
    } else if (is_among(letter, "CD") && (filter::is_digit(next) || (letter == 'D' && next != 0))) {
      rest_.remove_prefix(1);
      return letter == 'D' && is_among(next, "Tt");
    } else if (letter == 'U' && take(rest_, 'l')) {
      skip_to_end();
      skip_past('_');
    }
    return false;
  }

  std::string_view rest_;
  FunctionName& name_;
  std::string_view class_;  // the latest identifier, which a constructor repeats
  bool is_spoiled_ = false;
};

}  // namespace

FunctionName short_name(std::string_view symbol) noexcept {
  FunctionName name;
  std::string_view rest = symbol;
  if (take(rest, '_') && take(rest, 'Z') && NameReader(rest, name).read_name()) return name;
  name.cut_to(0);
  // What follows a dot tells the compiler's copies apart.
  name.add(filter::take_while(symbol, [](char c) { return c != '.'; }));
  return name;
}

}  // namespace lookback::runtime
