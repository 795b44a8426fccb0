#include "output/json_value.hpp"

#include <fmt/format.h>

#include "model/keys.hpp"
#include "model/render.hpp"

namespace lookback::output {
namespace {

void write_real(base::JsonWriter& json, const Value& value) {
  const double number = value.as_real();
  if (!std::isfinite(number)) {
    json.value(number);
    return;
  }
  base::ByteBuffer& out = json.separate();
  const std::size_t start = out.size();
  value.field().size == sizeof(float) ? base::append_number(out, static_cast<float>(number))
                                      : base::append_number(out, number);
  // Without a point, parsers would make an integer of it, and drop the sign of -0.
  if (out.text().find_first_of(".e", start) == std::string_view::npos) out.append(".0");
}

}  // namespace

void write_value(base::JsonWriter& json, const Value& value) {
  switch (value.shape()) {
    case Shape::boolean:
      json.value(value.as_bool());
      break;
    case Shape::unsigned_int:
    case Shape::signed_int:
    case Shape::duration:
      if (const auto label = value.field().labels.empty() ? std::nullopt : value.label()) {
        json.value(*label);
      } else {
        value.shape() == Shape::unsigned_int
            ? base::append_number(json.separate(), value.as_unsigned())
            : base::append_number(json.separate(), value.as_signed());
      }
      break;
    case Shape::real:
      return write_real(json, value);
    case Shape::text:
      value.is_null() ? json.null() : json.value(value.as_text());
      break;
    case Shape::pointer:
    case Shape::bytes: {
      std::string hex;
      model::append_value(hex, value);
      json.value(hex);
      break;
    }
    case Shape::structure:
      if (!value.field().is_list) return write_object(json, value.members());
      [[fallthrough]];
    case Shape::array:
      json.open_array();
      for (const Value member : value.members()) write_value(json, member);
      for (std::size_t at = 0; at < value.element_count(); ++at)
        write_value(json, value.element(at));
      json.close_array();
      break;
  }
}

void write_object(base::JsonWriter& json, const Values& members) {
  json.open();
  for (const Value member : members) write_value(json.key(member.key()), member);
  json.close();
}

void write_stack(base::JsonWriter& json, const Stack* stack) {
  json.open_array();
  for (const Stack* at = stack; at != nullptr; at = at->caller) json.value(at->frame->function);
  json.close_array();
}

void add_thread(base::JsonWriter& json, const Origin& origin, const SourceLabel* source) {
  json.add("pid", origin.pid).add("tid", origin.tid);
  json.add_unless_empty("process", origin.process).add_unless_empty("thread", origin.thread);
  if (source != nullptr) json.add_unless_empty("source", source->name);
}

void add_span(base::JsonWriter& json, const Record& span) {
  const Time begin = model::start_of(span);
  const base::SplitTime split(begin);
  json.add("time", fmt::format("{}.{:09}Z", split.second_text(), split.nanoseconds));
  add_thread(json.add("time_ns", begin), *span.origin, span.source);
  if (span.type->pairing == Pairing::id) json.add("id", std::to_string(span.span));
  write_object(json.key("fields"), fields_of(span));
  if (!span.type->context.empty()) write_object(json.key("context"), context_of(span));
  if (span.truncated) json.add("truncated", true);
}

}  // namespace lookback::output
