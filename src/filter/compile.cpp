// A recursive-descent parser that adds each test as soon as it has read it.
//
//   or         = and { "||" and }
//   and        = not { "&&" not }
//   not        = { "!" } comparison
//   comparison = masked [ ("==" | "!=" | "<" | "<=" | ">" | ">=") masked ]
//   masked     = primary [ "&" primary ]
//   primary    = name | number | string | "null" | "(" or ")"
#include "filter/compile.hpp"

#include <optional>
#include <utility>
#include <variant>

#include <fmt/core.h>

#include "filter/assembler.hpp"
#include "filter/lexer.hpp"
#include "filter/mistake.hpp"
#include "filter/site_globs.hpp"

namespace lookback::filter {
namespace {

constexpr int kMaxNesting = 64;

// One side of a comparison.
struct Term {
  Token token;
  std::optional<std::uint64_t> mask{};

  [[nodiscard]] bool is(Token::Type type) const { return token.type == type; }
};

// Parentheses may hold either a term or a condition, as in `(flags & 6) == 2 && (a || b)`.
using Expression = std::variant<Term, Condition>;

class Parser {
 public:
  explicit Parser(std::string_view filter)
      : filter_(filter), lexer_(filter), next_(lexer_.next()) {}

  std::vector<std::byte> parse() && {
    Expression whole = parse_or();
    if (next_.type == Token::Type::close) {
      fail(next_, "this ) closes nothing");
    }
    if (next_.type != Token::Type::end) {
      fail_expecting("a comparison, && or ||");
    }
    const Condition condition = as_condition(std::move(whole));
    return std::move(assembler_).finish(condition);
  }

 private:
  [[noreturn]] void fail(const Token& at, std::string_view cause) const {
    refuse(filter_, at.offset, cause);
  }

  [[noreturn]] void fail_expecting(std::string_view wanted) const {
    fail(next_, next_.type == Token::Type::end
                    ? fmt::format("expected {}, but the filter ends", wanted)
                    : fmt::format("expected {}, but found '{}'", wanted, next_.spelling));
  }

  std::optional<Token> accept(Token::Type type) {
    if (next_.type != type) {
      return std::nullopt;
    }
    return std::exchange(next_, lexer_.next());
  }

  Expression parse_or() {
    Expression left = parse_and();
    while (accept(Token::Type::logical_or)) {
      Condition first = as_condition(std::move(left));
      left = assembler_.either(std::move(first), as_condition(parse_and()));
    }
    return left;
  }

  Expression parse_and() {
    Expression left = parse_not();
    while (accept(Token::Type::logical_and)) {
      Condition first = as_condition(std::move(left));
      left = assembler_.both(std::move(first), as_condition(parse_not()));
    }
    return left;
  }

  Expression parse_not() {
    std::size_t negations = 0;
    while (accept(Token::Type::logical_not)) {
      ++negations;
    }
    if (negations == 0) {
      return parse_comparison();
    }
    Condition condition = as_condition(parse_comparison());
    if (negations % 2 == 1) {
      condition.negate();
    }
    return condition;
  }

  Expression parse_comparison() {
    Expression left = parse_masked();
    const std::optional<Token> comparison = accept(Token::Type::comparison);
    if (!comparison) {
      return left;
    }
    Term right = as_term(parse_masked(), *comparison);
    if (next_.type == Token::Type::comparison) {
      fail(next_, right.mask ? "comparisons do not chain: & tests bits, so write && for \"and\""
                             : "comparisons do not chain: write a < b && b < c");
    }
    return add_comparison(as_term(std::move(left), *comparison), *comparison, std::move(right));
  }

  Expression parse_masked() {
    Expression left = parse_primary();
    const std::optional<Token> bit_and = accept(Token::Type::bit_and);
    if (!bit_and) {
      return left;
    }
    Term name = as_term(std::move(left), *bit_and);
    Term mask = as_term(parse_primary(), *bit_and);
    if (mask.is(Token::Type::name)) {
      std::swap(name, mask);
    }
    if (!name.is(Token::Type::name) || name.mask || !mask.is(Token::Type::number) ||
        !mask.token.number.is_integer()) {
      fail(*bit_and,
           "& takes a name and an integer, as in flags & 4 or (flags & 6) == 2: "
           "write && for \"and\"");
    }
    name.mask = mask.token.number.bits;
    return name;
  }

  Expression parse_primary() {
    for (const Token::Type type :
         {Token::Type::name, Token::Type::number, Token::Type::string, Token::Type::null}) {
      if (std::optional<Token> token = accept(type)) {
        return Term{std::move(*token)};
      }
    }
    const std::optional<Token> open = accept(Token::Type::open);
    if (!open) {
      fail_expecting("a name or a value");
    }
    if (++nesting_ > kMaxNesting) {
      fail(*open, fmt::format("parentheses nest more than {} deep", kMaxNesting));
    }
    Expression inner = parse_or();
    --nesting_;
    if (next_.type == Token::Type::end) {
      fail(*open, "this ( is never closed");
    }
    if (!accept(Token::Type::close)) {
      fail_expecting("a comparison, &&, || or )");
    }
    return inner;
  }

  [[nodiscard]] Term as_term(Expression expression, const Token& user) const {
    if (!std::holds_alternative<Term>(expression)) {
      fail(user, fmt::format("{} takes names and values, not conditions: join those with && or ||",
                             user.spelling));
    }
    return std::get<Term>(std::move(expression));
  }

  Condition as_condition(Expression expression) {
    if (auto* condition = std::get_if<Condition>(&expression)) {
      return std::move(*condition);
    }
    const Term& term = std::get<Term>(expression);
    if (term.mask) {
      return add_number_test(term, kDifferent, Operand::of_signed(0));
    }
    if (term.is(Token::Type::name)) {
      return add_test(term, {.op = Op::truth, .name = add_name(term, false)});
    }
    // `id == 1 || 2` would otherwise accept everything.
    if (!is_one_of(term.token.spelling, "true false")) {
      fail(term.token,
           fmt::format("a value alone is no condition: compare it, as in {} == {}",
                       term.is(Token::Type::string) ? "name" : "FIELD", term.token.spelling));
    }
    return add_verdict(term, is_true(term.token.number));
  }

  Condition add_comparison(Term left, const Token& comparison, Term right) {
    Outcomes satisfied_by = comparison.satisfied_by;
    resolve_level(left, right);
    resolve_level(right, left);
    if (!left.is(Token::Type::name)) {
      std::swap(left, right);
      satisfied_by = mirrored(satisfied_by);
    }
    if (!left.is(Token::Type::name)) {
      if (!left.is(Token::Type::number) || !right.is(Token::Type::number)) {
        fail(right.token, "both sides are values: a key stands bare, or in backticks (`a b`)");
      }
      return add_verdict(left,
                         (compare(left.token.number, right.token.number) & satisfied_by) != 0);
    }
    if (right.is(Token::Type::number)) {
      if (left.token.builtin == Builtin::duration && right.token.is_size) {
        fail(right.token,
             fmt::format("'{}' is a size: a duration ends in ns, us, ms, s, min, h or d",
                         right.token.spelling));
      }
      return add_number_test(left, satisfied_by, right.token.number);
    }
    if (left.mask || right.mask) {
      fail(comparison, "the result of & compares only with a number");
    }

    const bool is_equality = satisfied_by == kEqual || satisfied_by == kDifferent;
    layout::Test test{.name = add_name(left, !right.is(Token::Type::null)),
                      .satisfied_by = satisfied_by};
    if (right.is(Token::Type::name)) {
      test.op = Op::name;
      test.constant = add_name(right, true);
    } else if (right.is(Token::Type::string)) {
      test.op = is_equality && !right.token.glob.empty() ? Op::glob : Op::text;
    } else if (is_equality) {
      test.op = Op::null;
    } else {
      fail(comparison, "null compares only with == and !=");
    }
    return add_test(left, test, test.op == Op::glob ? right.token.glob : right.token.text);
  }

  // A word such as `error` means a level only when it is compared with `level`. Anywhere else it
  // can name a field.
  void resolve_level(const Term& subject, Term& other) const {
    if (subject.token.builtin != Builtin::level ||
        !(other.token.is_bare_word() || other.is(Token::Type::string))) {
      return;
    }
    const std::optional<Level> level = parse_level(other.token.text);
    if (!level) {
      fail(other.token, fmt::format("'{}' is not a level: use error, warn, info, debug or trace",
                                    other.token.text));
    }
    other = Term{{.type = Token::Type::number,
                  .offset = other.token.offset,
                  .number = Operand::of_signed(static_cast<std::int64_t>(*level))}};
  }

  Condition add_number_test(const Term& name, Outcomes satisfied_by, const Operand& number) {
    return add_test(name, {.op = name.mask ? Op::masked : Op::number,
                           .name = add_name(name, false),
                           .satisfied_by = satisfied_by,
                           .constant_type = number.type,
                           .constant = number.bits,
                           .mask = name.mask.value_or(0)});
  }

  Condition add_verdict(const Term& at, bool verdict) {
    return add_test(at, {.op = Op::always, .satisfied_by = verdict ? kEqual : kIncomparable});
  }

  std::uint8_t add_name(const Term& name, bool wants_label) {
    return assembler_.add_name(
        {name.token.scope, name.token.builtin, name.token.text, wants_label});
  }

  Condition add_test(const Term& at, const layout::Test& test, std::string_view text = {}) {
    Condition condition = assembler_.add_test(test, text);
    if (const std::string limit = assembler_.exceeded_limit(); !limit.empty()) {
      fail(at.token, fmt::format("it is too long, with {}", limit));
    }
    return condition;
  }

  std::string_view filter_;
  Lexer lexer_;
  Token next_;
  Assembler assembler_;
  int nesting_ = 0;
};

}  // namespace

std::vector<std::byte> compile(std::string_view text) { return Parser(text).parse(); }

}  // namespace lookback::filter
