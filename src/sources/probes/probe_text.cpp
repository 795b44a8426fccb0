#include "sources/probes/probe_text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <lookback/record.hpp>

#include "filter/text.hpp"

namespace lookback::sources {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;
// The kernel takes 128, and a string needs two.
constexpr std::size_t kMostValues = 16;

struct NamedType {
  std::string_view names;
  Shape shape;
  std::uint8_t size;
};

constexpr NamedType kTypes[] = {{"str string", Shape::text, 0},
                                {"ptr pointer hex x64", Shape::pointer, 8},
                                {"bool", Shape::boolean, 1},
                                {"i8 s8", Shape::signed_int, 1},
                                {"i16 s16", Shape::signed_int, 2},
                                {"i32 s32 int", Shape::signed_int, 4},
                                {"i64 s64 long", Shape::signed_int, 8},
                                {"u8", Shape::unsigned_int, 1},
                                {"u16", Shape::unsigned_int, 2},
                                {"u32 uint", Shape::unsigned_int, 4},
                                {"u64 size_t", Shape::unsigned_int, 8}};

bool is_word_letter(char c) { return filter::is_letter(c) || filter::is_digit(c) || c == '_'; }

// At the commas outside all brackets.
std::vector<std::string_view> split_list(std::string_view list) {
  std::vector<std::string_view> items;
  int depth = 0;
  for (std::size_t at = 0, start = 0; at <= list.size(); ++at) {
    const char c = at < list.size() ? list[at] : '\0';
    const bool is_operator = filter::trim(list.substr(start, at - start)).ends_with("operator");
    if (c == '(' || c == '[' || (c == '<' && !is_operator && list.find('>', at) != kNowhere))
      ++depth;
    if ((c == ')' || c == ']' || c == '>') && depth > 0) --depth;
    if (at != list.size() && (c != ',' || depth != 0)) continue;
    if (const std::string_view item = filter::trim(list.substr(start, at - start)); !item.empty())
      items.push_back(item);
    start = at + 1;
  }
  return items;
}

class ProbeParser {
 public:
  ProbeParser(ProbeKind kind, std::string_view text) : kind_(kind), text_(text) {}

  WantedProbe parse() {
    WantedProbe probe{std::string(text_)};
    std::string_view rest = text_;
    if (std::ranges::count(rest, '(') != std::ranges::count(rest, ')'))
      refuse("has an unclosed bracket");
    if (rest.ends_with(" const") || rest.ends_with(")const"))
      refuse(
          "looks like a signature. Give only the name, and in brackets the parameters to record");
    if (const std::size_t open = rest.rfind('(');
        rest.ends_with(')') && !rest.ends_with("operator()")) {
      probe.values.emplace();
      for (const std::string_view item : split_list(rest.substr(open + 1, rest.size() - open - 2)))
        probe.values->push_back(parse_value(item));
      if (probe.values->size() > kMostValues)
        refuse(fmt::format("has more than {} values", kMostValues));
      rest = filter::trim(rest.substr(0, open));
    }
    if (const std::size_t equals = rest.find('='); equals < rest.find("operator")) {
      probe.name = filter::trim(rest.substr(0, equals));
      if (probe.name.empty()) refuse("has no name before its '='");
      rest = filter::trim(rest.substr(equals + 1));
    }
    if (const std::size_t colon = end_of_file_in(rest); colon != kNowhere) {
      probe.file = filter::trim(rest.substr(0, colon));
      rest = filter::trim(rest.substr(colon + 1));
    }
    if (rest.starts_with("::")) rest.remove_prefix(2);
    if (rest.empty()) refuse("names nothing to probe");
    probe.pattern = rest;
    return probe;
  }

 private:
  [[noreturn]] void refuse(std::string_view cause) const {
    throw UsageError(
        fmt::format("{}: '{}' {}", kind_ == ProbeKind::usdt ? "--usdt" : "--probe", text_, cause));
  }

  // "libz.so:deflate" has a file, and neither "db::query" nor the USDT probe "python:line" has.
  [[nodiscard]] std::size_t end_of_file_in(std::string_view text) const {
    const std::size_t colon = text.find(':');
    if (colon == kNowhere || text.substr(colon).starts_with("::") || text.find('[') < colon)
      return kNowhere;
    const bool is_file = kind_ == ProbeKind::function || text.find(':', colon + 1) != kNowhere ||
                         text.find('/') < colon;
    return is_file ? colon : kNowhere;
  }

  [[nodiscard]] WantedValue parse_value(std::string_view item) const {
    const auto take_word = [&item] {
      const std::string_view word = filter::take_while(item, is_word_letter);
      item = filter::trim(item);
      return std::string(word);
    };
    const auto take_sign = [&item](char sign) {
      const bool is_there = filter::take(item, sign);
      item = filter::trim(item);
      return is_there;
    };
    const std::string_view whole = item;
    WantedValue value;
    value.key = value.name = take_word();
    const bool has_key = take_sign('=');
    if (has_key) value.name = take_word();
    if (filter::is_one_of(value.name, "ret retval")) {
      value.name = WantedValue::kResult;
      if (!has_key) value.key = "result";
    }
    if (take_sign(':')) {
      const std::string name = take_word();
      const auto* const type = std::ranges::find_if(
          kTypes, [&name](const NamedType& each) { return filter::is_one_of(name, each.names); });
      if (type == std::end(kTypes))
        refuse(fmt::format("has the type '{}', which is not str, ptr, bool, i8 to i64 or u8 to u64",
                           name));
      value.type = Field{value.key, type->shape, type->size};
    }
    if (!item.empty() || value.name.empty() || value.key.empty()) {
      refuse(fmt::format(
          "has '{}' where a value should be, such as a parameter's name, arg0:str or size=arg1:u64",
          whole));
    }
    return value;
  }

  ProbeKind kind_;
  std::string_view text_;
};

}  // namespace

std::optional<std::size_t> WantedValue::position() const {
  std::string_view rest = name;
  if (!rest.starts_with("arg")) return std::nullopt;
  rest.remove_prefix(3);
  if (rest.empty() || rest.size() > 2 || !std::ranges::all_of(rest, filter::is_digit))
    return std::nullopt;
  return std::stoul(std::string(rest));
}

std::vector<WantedProbe> parse_probes(ProbeKind kind, const std::vector<std::string>& lists) {
  std::vector<WantedProbe> probes;
  for (const std::string& list : lists) {
    const std::vector<std::string_view> items = split_list(list);
    if (items.empty()) ProbeParser(kind, list).parse();
    for (const std::string_view item : items) probes.push_back(ProbeParser(kind, item).parse());
  }
  return probes;
}

}  // namespace lookback::sources
