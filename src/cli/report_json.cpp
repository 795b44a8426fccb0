#include "cli/report_json.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <unordered_map>

#include "analysis/functions.hpp"
#include "cli/explain_output.hpp"
#include "cli/phrases.hpp"
#include "cli/stats_output.hpp"
#include "model/durations.hpp"
#include "model/profiling.hpp"

namespace lookback::cli {
namespace {

std::string_view item_kind(const EventType& type) {
  if (type.pairing == Pairing::id) return "async";
  if (type.pairing == Pairing::thread) return type.name == model::kLockName ? "wait" : "span";
  if (type.has_stack && type.name == model::kAllocName) return "alloc";
  const bool is_plain =
      type.kind == Kind::branch || type.kind == Kind::begin || type.kind == Kind::end;
  return is_plain ? "event" : name_of(type.kind);
}

std::vector<std::string> keys_in(const std::vector<Field>& fields) {
  std::vector<std::string> keys;
  keys.reserve(fields.size());
  for (const Field& field : fields) keys.push_back(field.key);
  return keys;
}

// The keys are those of Timeline::text_of().
JsonObject item_type_json(const report::Tables::Type& entry) {
  const EventType summary{.name = "summary"};
  const EventType& type = entry.type != nullptr ? *entry.type : summary;
  std::vector<std::string> keys = keys_in(type.fields);
  if (type.kind == Kind::log) keys = {"message"};
  if (type.pairing == Pairing::id) keys.insert(keys.begin(), "span_id");
  JsonObject object;
  object.add("name", type.name)
      .add("kind", entry.type != nullptr ? item_kind(type) : "summary")
      .add("variant", entry.variant)
      .add("level", name_of(type.level))
      .add("site", type.file.empty() ? "" : fmt::format("{}:{}", type.file, type.line))
      .add("keys", keys)
      .add("context", keys_in(type.context));
  return object;
}

void add_item_tables(JsonObject& whole, const report::Tables& tables) {
  std::vector<JsonObject> types;
  for (const report::Tables::Type& type : tables.types()) types.push_back(item_type_json(type));

  std::vector<JsonObject> threads;
  for (const report::Tables::Thread& thread : tables.threads()) {
    threads.emplace_back().add_thread(thread.origin, thread.source).add("group", thread.process);
  }

  std::vector<JsonObject> frames;
  std::unordered_map<const Frame*, std::size_t> frame_numbers;
  std::vector<std::size_t> calls;
  for (const auto& [frame, caller] : tables.calls()) {
    const auto [entry, is_new] = frame_numbers.try_emplace(frame, frames.size());
    if (is_new) {
      frames.emplace_back()
          .add("function", frame->function)
          .add("library", analysis::is_runtime(*frame))
          .add("site", frame->file.empty() ? std::string(frame->module)
                                           : fmt::format("{}:{}", frame->file, frame->line));
    }
    calls.insert(calls.end(), {entry->second, caller});
  }
  whole.add("types", types).add("threads", threads).add("frames", frames);
  whole.raw("calls", fmt::format("[{}]", fmt::join(calls, ",")));
}

std::vector<JsonObject> highlights_json(const ReportFacts& facts) {
  std::vector<JsonObject> objects;
  for (std::size_t index = 0; index < facts.highlights.size(); ++index) {
    JsonObject& object = objects.emplace_back().add("item", facts.places[index]);
    if (const auto& explanation = facts.highlights[index].explanation) {
      object.raw("explanation", explanation_json(*explanation, caveats_of(*explanation)));
    }
  }
  return objects;
}

}  // namespace

std::string report_json(const ReportFacts& facts) {
  const Time origin = facts.extent.first;
  JsonObject whole;
  whole.add("sources", facts.sources)
      .add("arguments", facts.arguments)
      .add("origin_ns", std::to_string(origin.time_since_epoch().count()))
      .add("duration_ns", model::between(origin, facts.extent.last))
      .add("damage", facts.damage)
      .add("notes", facts.notes)
      .raw("stats", stats_json(facts.stats, {}))
      .add("highlights", highlights_json(facts));
  if (const report::Detail& detail = facts.timeline.detail(); !detail.is_complete) {
    std::vector<JsonObject> windows;
    for (const auto& [from, until] : detail.windows) {
      windows.emplace_back()
          .add("from", model::between(origin, from))
          .add("until", model::between(origin, until));
    }
    whole.add("windows", windows);
  }
  add_item_tables(whole, facts.timeline.tables());
  return whole.json();
}

}  // namespace lookback::cli
