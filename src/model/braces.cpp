// Formats such as "retry {} of {:x}". {fmt} applies each specification; this file finds the
// placeholders, and keeps a specification from asking for unbounded memory.
#include <algorithm>
#include <charconv>
#include <iterator>

#include <fmt/format.h>

#include "filter/text.hpp"
#include "model/render.hpp"

namespace lookback::model {
namespace {

// Hands out arguments by position or in turn.
class Arguments {
 public:
  explicit Arguments(const Values& values) : values_(values), next_(values.begin()) {}

  // `id` is what stands before the colon: nothing, a position or a key.
  std::optional<Value> take(std::string_view id) {
    if (id.empty()) return next_ == values_.end() ? std::nullopt : std::optional(*next_++);
    std::size_t index = 0;
    const auto [end, error] = std::from_chars(id.data(), id.data() + id.size(), index);
    if (error == std::errc{} && end == id.data() + id.size()) return values_.at(index);
    return values_.find(id);
  }

 private:
  Values values_;
  Values::Iterator next_;
};

// "{:SPEC}", with nested placeholders filled in and every number held to kMaxFormatWidth. The
// exception is the precision of text, which only shortens it.
std::string bounded_format(std::string_view spec, Arguments& arguments, Shape shape) {
  std::string filled;
  for (std::size_t open = spec.find('{'); open != std::string_view::npos; open = spec.find('{')) {
    const std::size_t close = std::min(spec.find('}', open), spec.size() - 1);
    const std::optional<Value> number = arguments.take(spec.substr(open + 1, close - open - 1));
    filled += spec.substr(0, open);
    const std::int64_t size = number ? std::max<std::int64_t>(number->as_signed(), 0) : 0;
    // As a width, 0 would be taken for the flag.
    if (size != 0 || filled.ends_with('.')) filled += std::to_string(size);
    spec.remove_prefix(close + 1);
  }
  filled += spec;

  std::string format = "{:";
  for (std::size_t i = 0; i < filled.size();) {
    if (!filter::is_digit(filled[i]) || filled[i] == '0') {  // a leading zero is a flag
      format += filled[i++];
      continue;
    }
    const bool shortens = shape == Shape::text && format.back() == '.';
    const std::int64_t most = shortens ? std::int64_t{kLengthMask} : kMaxFormatWidth;
    std::int64_t number = 0;
    for (; i < filled.size() && filter::is_digit(filled[i]); ++i) {
      number = std::min(number * 10 + (filled[i] - '0'), most);
    }
    format += std::to_string(number);
  }
  return format + '}';
}

template <typename T>
bool try_format(std::string& out, const std::string& format, const T& argument) {
  const std::size_t size = out.size();
  try {
    fmt::format_to(std::back_inserter(out), fmt::runtime(format), argument);
    return true;
  } catch (const fmt::format_error&) {
    out.resize(size);
    return false;
  }
}

// The letter that ends "{:08x}", if there is one.
char presentation_of(const std::string& format) {
  const char last = format[format.size() - 2];
  return filter::is_letter(last) ? last : '\0';
}

bool try_as_number(std::string& out, const std::string& format, const Value& value) {
  const char presentation = presentation_of(format);
  const bool wants_number = presentation != '\0' && presentation != 's' && presentation != 'p';
  switch (value.shape()) {
    case Shape::real:
      return value.field().size == sizeof(float)
                 ? try_format(out, format, static_cast<float>(value.as_real()))
                 : try_format(out, format, value.as_real());
    case Shape::signed_int:
      return (wants_number || !value.label()) && try_format(out, format, value.as_signed());
    case Shape::unsigned_int:
      return (wants_number || !value.label()) && try_format(out, format, value.as_unsigned());
    case Shape::duration:
      return wants_number && try_format(out, format, value.as_signed());
    case Shape::boolean:
    case Shape::pointer:
      return wants_number && try_format(out, format, value.as_unsigned());
    default:
      return false;
  }
}

void append_with(std::string& out, const std::string& format, const Value& value,
                 std::size_t limit) {
  if (value.shape() == Shape::array) {  // the specification is for each element
    out += '[';
    for (std::size_t i = 0; i < value.element_count() && out.size() <= limit; ++i) {
      if (i != 0) out += ", ";
      append_with(out, format, value.element(i), limit);
    }
    out += ']';
    return;
  }
  if (try_as_number(out, format, value)) return;

  std::string plain;
  append_value(plain, value);
  std::string text_format = format;
  if (presentation_of(format) == 'p') text_format.erase(text_format.size() - 2, 1);
  // A precision would drop digits of a number that is shown as text.
  const bool may_cut = value.shape() == Shape::text || format.find('.') == std::string::npos;
  if (!may_cut || !try_format(out, text_format, plain)) out += plain;
}

// The size of the placeholder that starts `text`, or 0 if it is never closed.
std::size_t placeholder_size(std::string_view text) {
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '{') ++depth;
    if (text[i] == '}' && --depth == 0) return i + 1;
  }
  return 0;
}

void append_placeholder(std::string& out, std::string_view placeholder, Arguments& arguments,
                        std::size_t limit) {
  const std::string_view inside = placeholder.substr(1, placeholder.size() - 2);
  const std::size_t colon = std::min(inside.find(':'), inside.size());
  const std::optional<Value> value = arguments.take(inside.substr(0, colon));
  if (!value) {
    out += placeholder;
  } else if (colon + 1 >= inside.size()) {
    append_value(out, *value);
  } else {
    const std::string format = bounded_format(inside.substr(colon + 1), arguments, value->shape());
    append_with(out, format, *value, limit);
  }
}

}  // namespace

void append_braces(std::string& out, std::string_view format, const Values& arguments,
                   std::size_t limit) {
  Arguments remaining(arguments);
  while (!format.empty() && out.size() <= limit) {
    const auto* brace =
        std::find_if(format.begin(), format.end(), [](char c) { return c == '{' || c == '}'; });
    const auto literal = static_cast<std::size_t>(brace - format.begin());
    out += format.substr(0, literal);
    format.remove_prefix(literal);
    if (format.empty()) return;

    const bool doubled = format.size() > 1 && format[1] == format[0];
    if (doubled || format[0] == '}') {
      out += format[0];
      format.remove_prefix(doubled ? 2 : 1);
      continue;
    }
    const std::size_t size = placeholder_size(format);
    if (size == 0) {
      out += format;
      return;
    }
    append_placeholder(out, format.substr(0, size), remaining, limit);
    format.remove_prefix(size);
  }
}

}  // namespace lookback::model
