// The first reading finds the slowest spans and where the records lie, which decides what the page
// has room to show in full. The second makes its items, and further ones explain those spans. The
// JSON here is Facts in viewer/src/data/format.ts.
#include "output/report/report.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include <fmt/format.h>

#include "analysis/highlights.hpp"
#include "base/error.hpp"
#include "base/json.hpp"
#include "base/units.hpp"
#include "model/views.hpp"
#include "output/explain_output.hpp"
#include "output/export_file.hpp"
#include "output/json_value.hpp"
#include "output/report/findings.hpp"
#include "output/report/page.hpp"
#include "output/stats_output.hpp"
#include "state/functions.hpp"
#include "state/intervals.hpp"

namespace lookback::output::report {
namespace {

constexpr const char* kTextIsCut =
    "The values and messages of later records are left out: there is too much text for a page.";

std::string_view item_kind(const EventType& type) {
  const model::Role role = model::role_of(type);
  if (type.pairing == Pairing::id) return "async";
  if (type.pairing == Pairing::thread) return role == model::Role::wait ? "wait" : "span";
  if (role == model::Role::alloc) return "alloc";
  const bool has_own_look = type.kind == Kind::mark || type.kind == Kind::counter ||
                            type.kind == Kind::log || role == model::Role::loss ||
                            role == model::Role::sample || role == model::Role::sched;
  return has_own_look ? name_of(type.kind) : "event";
}

std::vector<std::string> keys_in(const std::vector<Field>& fields) {
  std::vector<std::string> keys;
  keys.reserve(fields.size());
  for (const Field& field : fields) keys.push_back(field.key);
  return keys;
}

// The keys are those of Items::text_of().
void fill_type(base::JsonWriter& json, const Tables::Type& entry) {
  const EventType summary{.name = "summary"};
  const EventType& type = entry.type != nullptr ? *entry.type : summary;
  std::vector<std::string> keys = keys_in(type.fields);
  if (type.kind == Kind::log) keys = {"message"};
  if (type.pairing == Pairing::id) keys.insert(keys.begin(), "span_id");
  json.add("name", type.name)
      .add("kind", entry.type != nullptr ? item_kind(type) : "summary")
      .add("variant", entry.variant)
      .add("level", name_of(type.level))
      .add("site", type.file.empty() ? "" : fmt::format("{}:{}", type.file, type.line))
      .add("keys", keys)
      .add("context", keys_in(type.context));
}

void add_tables(base::JsonWriter& json, const Tables& tables) {
  json.add_objects("types", tables.types(), fill_type);
  json.add_objects("threads", tables.threads(),
                   [](base::JsonWriter& each, const Tables::Thread& thread) {
                     add_thread(each, thread.origin, thread.source);
                     each.add("group", thread.process);
                   });
  std::vector<const Frame*> frames;
  std::unordered_map<const Frame*, std::size_t> numbers;
  std::vector<std::size_t> calls;
  for (const auto& [frame, caller] : tables.calls()) {
    const auto [entry, is_new] = numbers.try_emplace(frame, frames.size());
    if (is_new) frames.push_back(frame);
    calls.insert(calls.end(), {entry->second, caller});
  }
  json.add_objects("frames", frames, [](base::JsonWriter& each, const Frame* frame) {
    each.add("function", frame->function).add("library", state::is_runtime(*frame));
    each.add("site", frame->file.empty() ? std::string(frame->module)
                                         : fmt::format("{}:{}", frame->file, frame->line));
  });
  json.add("calls", calls);
}

void add_highlights(base::JsonWriter& json, const std::vector<analysis::Highlight>& highlights,
                    const std::vector<std::size_t>& places) {
  json.add_objects(
      "highlights", highlights,
      [place = places.begin()](base::JsonWriter& each,
                               const analysis::Highlight& highlight) mutable {
        each.add("item", *place++);
        if (const analysis::Explanation* const explanation = highlight.explanation.get())
          each.key("explanation").raw(explanation_json(*explanation, caveats_of(*explanation)));
      });
}

// Gives the place of each highlight among the items.
std::vector<std::size_t> finish_items(Items& items,
                                      const std::vector<analysis::Highlight>& highlights) {
  std::vector<Record> records;
  std::vector<state::Interval> spans;
  records.reserve(highlights.size());
  for (const auto& [span, explanation] : highlights) {
    const Record& record = records.emplace_back(span.record.view());
    const Time from = model::start_of(record);
    spans.push_back({.record = &record, .from = from, .until = base::plus(from, span.duration)});
  }
  return items.finish(spans);
}

// A span that hangs lasts beyond the last record.
Source::Extent extent_of_page(const analysis::Stats& stats, const std::vector<Item>& items) {
  if (items.empty()) return stats.extent.value_or(Source::Extent{});
  Source::Extent extent =
      stats.extent.value_or(Source::Extent{items.front().start, items.back().end});
  for (const Item& item : items) {
    if (item.flags & Item::no_end) extent.last = std::max(extent.last, item.end);
  }
  return extent;
}

bool is_empty_or_a_report(const std::string& path) {
  std::string start(256, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(start.data(), static_cast<std::streamsize>(start.size()));
  return file.is_open() && (file.gcount() == 0 || is_page(start));
}

}  // namespace

void check_output(const Request& request) {
  namespace fs = std::filesystem;
  const std::string& path = request.path;
  if (path == "-") return;
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  if (is_directory(status) || path.ends_with('/')) {
    throw UsageError(fmt::format("-o: '{}' is a folder: name a file, such as report.html", path));
  }
  refuse_to_change_sources(path, request.sources);
  if (is_regular_file(status) && !request.force && !is_empty_or_a_report(path)) {
    throw Error(fmt::format("'{}' exists and is not a report: --force replaces it", path));
  }
  if (!exists(status) && ::access(fs::absolute(path, ignored).parent_path().c_str(), W_OK) != 0)
    base::fail("cannot write " + path);
}

stream::Remarks write_report(const stream::Trace& trace, const stream::Selection& selection,
                             const Request& request) {
  Census census;
  analysis::StatsCollector collector({.slowest = analysis::Highlights::kForEachName});
  state::read_intervals(trace, selection, [&](const state::Interval& interval) {
    census.take(*interval.record);
    collector.take(interval);
  });
  analysis::Stats stats = collector.finish();
  analysis::Highlights highlights(stats);
  Items items(census.plan(request.limit, highlights.windows()));
  const Source::Extent recorded = stats.extent.value_or(Source::Extent{});
  CpuUse cpu(recorded);
  analysis::LastState last;
  const auto take = [&](const state::Interval& interval) {
    items.take(interval);
    cpu.take(interval);
    last.consider_error(*interval.record);
    highlights.consider(interval);
  };
  const auto tap = [&](const state::Interval& interval) {
    highlights.observe(interval);
    // The last states end with their source, which says nothing of when their thread was seen.
    if (interval.of != state::Interval::Of::scheduling) last.observe(interval);
  };
  stream::Remarks remarks =
      state::read_intervals(trace, selection, take, {.scheduling = true, .tap = tap});
  const std::vector<analysis::Highlight> listed = highlights.explain(trace);
  const std::vector<std::size_t> places = finish_items(items, listed);
  if (items.text_is_cut()) remarks.warnings.emplace_back(kTextIsCut);

  const Source::Extent extent = extent_of_page(stats, items.items());
  const Duration length = base::between(extent.first, extent.last);
  const std::string facts = base::json_object([&](base::JsonWriter& json) {
    json.add("sources", request.sources).add("arguments", request.arguments);
    json.add("origin_ns", std::to_string(base::nanoseconds_of(extent.first)))
        .add("duration_ns", length);
    json.add("damage", remarks.damage).add("notes", remarks.warnings);
    add_highlights(json.key("stats").raw(base::json_object(
                       [&](base::JsonWriter& each) { add_stats(each, stats, {}); })),
                   listed, places);
    if (!items.detail().is_complete) {
      json.add_objects("windows", items.detail().windows,
                       [&](base::JsonWriter& each, const Window& window) {
                         each.add("from", base::between(extent.first, window.first))
                             .add("until", base::between(extent.first, window.last));
                       });
    }
    add_findings(json, last.finish(remarks.fates), cpu, extent.first);
    json.add("cpus_busy", cpu.busy())
        .add("cpus_exact", cpu.is_exact())
        .add("recorded_ns", base::between(recorded.first, recorded.last));
    add_tables(json, items.tables());
  });
  ExportFile file(request.path);
  write_page(file.fd(), facts, items, extent.first);
  file.finish();

  std::vector<std::string> said{
      fmt::format("wrote {}: {} over {}", request.path == "-" ? "the report" : request.path,
                  base::count_text(stats.records, "record"), base::duration_text(length))};
  if (!items.detail().is_complete) {
    said.emplace_back(
        "that is too much for one page, so it is summarised, except around the slowest spans and "
        "at the end. --since and --until pick a part, and --limit allows more");
  }
  stream::append(said, std::move(remarks.warnings));
  return {said, remarks.damage};
}

}  // namespace lookback::output::report
