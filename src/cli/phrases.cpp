#include "cli/phrases.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ctime>

#include "cli/console.hpp"
#include "export/digits.hpp"
#include "export/escape.hpp"
#include "export/json_value.hpp"
#include "export/text_value.hpp"
#include "model/bytes.hpp"

namespace lookback::cli {
namespace {

std::string assignments_text(const Values& values) {
  model::ByteBuffer out;
  for (const Value value : values) {
    if (out.size() != 0) out.put(' ');
    exporting::append_for_terminal(out, value.key());
    out.put('=');
    exporting::append_text_value(out, value);
  }
  return std::string(out.text());
}

std::string values_json(const Values& values) {
  model::ByteBuffer out;
  exporting::append_json_object(out, values);
  return std::string(out.text());
}

}  // namespace

std::string brief(Duration duration) {
  model::ByteBuffer out;
  exporting::append_rounded(out, duration);
  return std::string(out.text());
}

std::string time_of_day(Time time) {
  const exporting::SplitTime split(time);
  return fmt::format("{:%H:%M:%S}.{:09}", fmt::localtime(static_cast<std::time_t>(split.seconds)),
                     split.nanoseconds);
}

std::string thread_text(const Origin& origin, const SourceLabel* source) {
  const std::string& name = origin.thread.empty() ? origin.process : origin.thread;
  return fmt::format("{} ({}/{}{})", name.empty() ? "a thread" : name, origin.pid, origin.tid,
                     source != nullptr ? " in " + source->name : "");
}

std::string fields_text(const Record& record) {
  std::string fields = assignments_text(fields_of(record));
  const std::string context = assignments_text(context_of(record));
  if (context.empty()) return fields;
  return fmt::format("{}{}[{}]", fields, fields.empty() ? "" : " ", context);
}

std::string JsonObject::json() const { return fmt::format("{{{}}}", members_); }

JsonObject& JsonObject::raw(std::string_view key, std::string_view json) {
  members_ += fmt::format("{}{}:{}", members_.empty() ? "" : ",", json_string(key), json);
  return *this;
}

JsonObject& JsonObject::add(std::string_view key, std::string_view text) {
  return raw(key, json_string(text));
}

JsonObject& JsonObject::add(std::string_view key, double number) {
  if (std::isnan(number)) return add(key, "nan");
  if (std::isinf(number)) return add(key, number > 0 ? "inf" : "-inf");
  return raw(key, fmt::format("{}", number));
}

JsonObject& JsonObject::add(std::string_view key, const std::vector<JsonObject>& objects) {
  std::vector<std::string> items(objects.size());
  std::ranges::transform(objects, items.begin(), &JsonObject::json);
  return raw(key, fmt::format("[{}]", fmt::join(items, ",")));
}

JsonObject& JsonObject::add(std::string_view key, const std::vector<std::string>& texts) {
  std::vector<std::string> items(texts.size());
  std::ranges::transform(texts, items.begin(), json_string);
  return raw(key, fmt::format("[{}]", fmt::join(items, ",")));
}

JsonObject& JsonObject::add_thread(const Origin& origin, const SourceLabel* source) {
  add("pid", origin.pid).add("tid", origin.tid);
  if (!origin.process.empty()) add("process", origin.process);
  if (!origin.thread.empty()) add("thread", origin.thread);
  if (source != nullptr) add("source", source->name);
  return *this;
}

JsonObject& JsonObject::add_span(const Record& span) {
  const Time begin = model::start_of(span);
  const exporting::SplitTime split(begin);
  add("time", fmt::format("{}.{:09}Z", split.second_text(), split.nanoseconds));
  add("time_ns", begin).add_thread(*span.origin, span.source);
  if (span.type->pairing == Pairing::id) add("id", std::to_string(span.span));
  raw("fields", values_json(fields_of(span)));
  if (!span.type->context.empty()) raw("context", values_json(context_of(span)));
  if (span.truncated) add("truncated", true);
  return *this;
}

}  // namespace lookback::cli
