#include "output/text_value.hpp"

#include <array>
#include <string>
#include <utility>

#include "base/digits.hpp"
#include "base/escape.hpp"
#include "model/render.hpp"

namespace lookback::output {
namespace {

void append_text_members(base::ByteBuffer& out, const Value& structure) {
  std::string_view separator;
  const bool is_list = structure.field().is_list;
  out.put(is_list ? '[' : '{');
  for (const Value member : structure.members()) {
    out.append(std::exchange(separator, ", "));
    if (!is_list) {
      base::append_for_terminal(out, member.key());
      out.put('=');
    }
    append_text_value(out, member);
  }
  out.put(is_list ? ']' : '}');
}

std::string assignments_text(const Values& values) {
  base::ByteBuffer out;
  for (const Value value : values) {
    if (out.size() != 0) out.put(' ');
    base::append_for_terminal(out, value.key());
    out.put('=');
    append_text_value(out, value);
  }
  return std::string(out.text());
}

}  // namespace

void append_text_value(base::ByteBuffer& out, const Value& value) {
  const Field& field = value.field();
  const bool is_decimal = !field.hex && field.labels.empty();
  if (field.shape == Shape::unsigned_int && is_decimal) {
    return base::append_number(out, value.as_unsigned());
  }
  if (field.shape == Shape::signed_int && is_decimal)
    return base::append_number(out, value.as_signed());
  if (field.shape == Shape::structure) return append_text_members(out, value);

  if (value.is_null()) {
    out.append("null");
  } else if (field.shape == Shape::text) {
    base::append_quoted_for_terminal(out, value.as_text());
  } else {
    std::string plain;
    model::append_value(plain, value);
    base::append_for_terminal(out, plain);
  }
  if (value.is_cut()) out.append("...");
}

std::string fields_text(const Record& record) {
  const std::string fields = assignments_text(fields_of(record));
  const std::string context = assignments_text(context_of(record));
  return context.empty() ? fields : fields + (fields.empty() ? "[" : " [") + context + ']';
}

}  // namespace lookback::output
