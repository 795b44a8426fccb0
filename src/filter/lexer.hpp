// Cuts the text of a filter into tokens.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "filter/bytecode.hpp"
#include "filter/operand.hpp"

namespace lookback::filter {

struct Token {
  enum class Type : std::uint8_t {
    end,
    open,
    close,
    logical_and,
    logical_or,
    logical_not,
    bit_and,
    comparison,
    name,
    number,  // true and false too
    string,
    null,
  };

  Type type = Type::end;
  std::size_t offset = 0;
  std::string_view spelling{};

  Outcomes satisfied_by = kIncomparable;  // of a comparison
  Operand number{};
  bool is_size = false;
  std::string text{};  // a string without its escapes, or the path of a name
  std::string glob{};  // a string as a pattern, if it has a wildcard
  Scope scope = Scope::either;
  Builtin builtin = Builtin::none;

  // A name that is one word, without quotes or a scope.
  [[nodiscard]] bool is_bare_word() const { return type == Type::name && spelling == text; }
};

class Lexer {
 public:
  explicit Lexer(std::string_view filter) : filter_(filter), rest_(filter) {}

  // Throws UsageError if the next text is not a valid token.
  Token next();

 private:
  [[nodiscard]] std::size_t offset() const { return filter_.size() - rest_.size(); }

  Token read_symbol();
  Token read_name();
  Token read_number();
  Token read_string();
  std::string_view take_numeral();
  char take_escaped();

  std::string_view filter_;
  std::string_view rest_;
};

}  // namespace lookback::filter
