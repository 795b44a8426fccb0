#include "sql/query.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "filter/text.hpp"

namespace lookback::sql {
namespace {

struct Token {
  enum class Is : std::uint8_t { name, text, sign };

  [[nodiscard]] bool is(std::string_view word) const {
    return kind != Is::text && filter::equal_ignoring_case(written, word);
  }

  Is kind;
  std::string_view before;  // spaces and comments
  std::string_view written;
  std::string value{};  // without its quotes
};

void skip_past(std::string_view& rest, std::string_view end) {
  const std::size_t at = rest.find(end, 2);
  rest.remove_prefix(at == std::string_view::npos ? rest.size() : at + end.size());
}

void skip_blanks(std::string_view& rest) {
  for (;;) {
    filter::take_while(rest, filter::is_space);
    if (!rest.starts_with("--") && !rest.starts_with("/*")) return;
    skip_past(rest, rest.front() == '-' ? "\n" : "*/");
  }
}

// A quote inside is written twice.
std::string take_quoted(std::string_view& rest) {
  const char quote = rest.front();
  std::string value;
  while (filter::take(rest, quote)) {
    value += filter::take_while(rest, [quote](char c) { return c != quote; });
    filter::take(rest, quote);
    if (rest.starts_with(quote)) value += quote;
  }
  return value;
}

std::vector<Token> tokens_of(std::string_view rest) {
  const auto is_in_word = [](char c) {
    return filter::is_letter(c) || filter::is_digit(c) || c == '_' || c == '$' ||
           static_cast<unsigned char>(c) > 127;
  };
  std::vector<Token> tokens;
  for (;;) {
    const char* const before = rest.data();
    skip_blanks(rest);
    if (rest.empty()) return tokens;
    const char* const start = rest.data();
    Token token{*start == '\'' ? Token::Is::text : Token::Is::name, {before, start}, {}};
    if (*start == '\'' || *start == '"' || *start == '`') {
      token.value = take_quoted(rest);
    } else if (is_in_word(*start)) {
      token.value = filter::take_while(rest, is_in_word);
    } else {
      token.kind = Token::Is::sign;
      rest.remove_prefix(1);
    }
    token.written = {start, rest.data()};
    tokens.push_back(std::move(token));
  }
}

using Tokens = std::span<const Token>;

bool starts_with(Tokens tokens, std::initializer_list<std::string_view> words) {
  return tokens.size() >= words.size() &&
         std::equal(words.begin(), words.end(), tokens.begin(),
                    [](std::string_view word, const Token& token) { return token.is(word); });
}

// A field must not take the place of an alias, nor of text that was put in the wrong quotes.
void note_name(const Token& token, const Token* previous, bool is_in_list, Query& query) {
  const auto follows = [previous](std::string_view words) {
    return previous != nullptr && filter::is_one_of(previous->written, words);
  };
  // SQLite takes a string for a name where only a name can stand, so strings count too.
  const std::string name = lowered(token.value);
  query.names.insert(name);
  if (follows("as") && !query.fields.contains(name)) query.aliases.insert(name);
  const bool is_meant_as_text =
      token.written.starts_with('"') && (follows("= like glob") || is_in_list);
  if (token.kind == Token::Is::name && !is_meant_as_text && !query.aliases.contains(name))
    query.fields.insert(name);
}

// These two return how many tokens they have replaced.

std::size_t take_look_up(Tokens tokens, Query& query) {
  using output::Column;
  for (const Column map : {Column::integers, Column::reals, Column::texts}) {
    if (!starts_with(tokens, {column_name(map), "["}) || tokens.size() < 4 ||
        tokens[2].kind == Token::Is::sign || !tokens[3].is("]"))
      continue;
    const std::string& key = tokens[2].value;
    const auto known = std::ranges::find_if(
        query.look_ups, [&](const LookUp& each) { return each.map == map && each.key == key; });
    const auto place = static_cast<std::size_t>(known - query.look_ups.begin());
    if (known == query.look_ups.end())
      query.look_ups.push_back(
          {map, key, fmt::format("{}[{}]", column_name(map), tokens[2].written)});
    query.text += quoted_name(look_up_name(query, place));
    return 4;
  }
  return 0;
}

// "percentile_disc(0.99) WITHIN GROUP (ORDER BY" becomes "percentile_disc_of(0.99,".
std::size_t take_ordered_percentile(Tokens tokens, Query& query) {
  constexpr std::size_t kLongestFraction = 8;
  if (!starts_with(tokens, {"percentile_disc", "("}) &&
      !starts_with(tokens, {"percentile_cont", "("}))
    return 0;
  for (std::size_t end = 2; end < std::min(tokens.size(), kLongestFraction); ++end) {
    if (!starts_with(tokens.subspan(end), {")", "within", "group", "(", "order", "by"})) continue;
    query.text +=
        fmt::format("{}_of{},", tokens[0].written,
                    std::string_view(tokens[1].written.data(), tokens[end].written.data()));
    return end + 6;
  }
  return 0;
}

}  // namespace

bool Query::mentions(std::string_view name) const { return names.contains(lowered(name)); }

Query parse_query(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  const std::vector<Token> all = tokens_of(text);
  if (std::ranges::all_of(all, [](const Token& token) { return token.is(";"); }))
    throw UsageError("the query is empty. Try 'SELECT name, count(*) FROM spans GROUP BY name'");
  Query query;
  const Token* previous = nullptr;
  bool is_in_list = false;
  for (Tokens tokens = all; !tokens.empty();) {
    const Token& token = tokens.front();
    query.text += token.before;
    std::size_t taken = take_look_up(tokens, query);
    if (taken == 0) taken = take_ordered_percentile(tokens, query);
    if (taken == 0) {
      taken = 1;
      query.text += token.written;
      note_name(token, previous, is_in_list, query);
    }
    const bool is_all = token.is("*") && previous != nullptr &&
                        filter::is_one_of(previous->written, "select distinct all returning , .");
    query.takes_all_columns =
        query.takes_all_columns || is_all || token.is("natural") || token.is("[");
    is_in_list = token.is("in") || (is_in_list && !token.is(")") && !token.is("select"));
    previous = &tokens[taken - 1];
    tokens = tokens.subspan(taken);
  }
  return query;
}

std::string look_up_name(const Query& query, std::size_t place) {
  return fmt::format("{}#{}", column_name(query.look_ups[place].map), place);
}

std::string plain_heading(const Query& query, std::string heading) {
  for (std::size_t place = 0; place < query.look_ups.size(); ++place) {
    const std::string name = look_up_name(query, place);
    const std::string quoted = quoted_name(name);
    const std::string& written = query.look_ups[place].heading;
    if (heading == name) return written;
    for (std::size_t at = 0; (at = heading.find(quoted, at)) != std::string::npos;
         at += written.size())
      heading.replace(at, quoted.size(), written);
  }
  return heading;
}

std::string lowered(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), filter::to_lower);
  return lower;
}

std::string quoted_name(std::string_view name) {
  std::string quoted = "\"";
  for (const char c : name) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace lookback::sql
