#include "export/json_value.hpp"

#include <cmath>
#include <string>
#include <utility>

#include "export/digits.hpp"
#include "export/escape.hpp"
#include "model/render.hpp"

namespace lookback::exporting {
namespace {

void append_json_real(model::ByteBuffer& out, const Value& value) {
  const double number = value.as_real();
  if (std::isnan(number)) return out.append(R"("nan")");
  if (std::isinf(number)) return out.append(number > 0 ? R"("inf")" : R"("-inf")");
  const std::size_t start = out.size();
  if (value.field().size == sizeof(float)) {
    append_number(out, static_cast<float>(number));
  } else {
    append_number(out, number);
  }
  // Without a point, parsers would make an integer of it, and drop the sign of -0.
  if (out.text().find_first_of(".e", start) == std::string_view::npos) out.append(".0");
}

void append_json_integer(model::ByteBuffer& out, const Value& value) {
  if (!value.field().labels.empty()) {
    if (const auto label = value.label()) return append_json_string(out, *label);
  }
  if (value.shape() == Shape::unsigned_int) return append_number(out, value.as_unsigned());
  append_number(out, value.as_signed());
}

void append_json_array(model::ByteBuffer& out, const Value& array) {
  out.put('[');
  for (std::size_t i = 0; i < array.element_count(); ++i) {
    if (i != 0) out.put(',');
    append_json_value(out, array.element(i));
  }
  out.put(']');
}

void append_json_list(model::ByteBuffer& out, const Values& elements) {
  char before = '[';
  for (const Value element : elements) {
    out.put(std::exchange(before, ','));
    append_json_value(out, element);
  }
  out.append(elements.empty() ? "[]" : "]");
}

}  // namespace

void append_json_object(model::ByteBuffer& out, const Values& members) {
  char before = '{';
  for (const Value member : members) {
    out.put(std::exchange(before, ','));
    append_json_string(out, member.key());
    out.put(':');
    append_json_value(out, member);
  }
  out.append(members.empty() ? "{}" : "}");
}

void append_json_stack(model::ByteBuffer& out, const Stack* stack) {
  out.put('[');
  for (const Stack* at = stack; at != nullptr; at = at->caller) {
    if (at != stack) out.put(',');
    append_json_string(out, at->frame->function);
  }
  out.put(']');
}

void append_json_value(model::ByteBuffer& out, const Value& value) {
  switch (value.shape()) {
    case Shape::boolean:
      return out.append(value.as_bool() ? "true" : "false");
    case Shape::unsigned_int:
    case Shape::signed_int:
    case Shape::duration:
      return append_json_integer(out, value);
    case Shape::real:
      return append_json_real(out, value);
    case Shape::text:
      return value.is_null() ? out.append("null") : append_json_string(out, value.as_text());
    case Shape::pointer:
    case Shape::bytes: {
      std::string hex;
      model::append_value(hex, value);
      return append_json_string(out, hex);
    }
    case Shape::array:
      return append_json_array(out, value);
    case Shape::structure:
      return value.field().is_list ? append_json_list(out, value.members())
                                   : append_json_object(out, value.members());
  }
}

}  // namespace lookback::exporting
