#include "output/exports.hpp"

#include <fmt/format.h>

#include "base/units.hpp"
#include "output/chrome.hpp"
#include "output/csv.hpp"
#include "output/export_file.hpp"
#include "output/perfetto.hpp"
#include "output/pprof.hpp"
#include "state/intervals.hpp"

namespace lookback::output {
namespace {

template <typename Write>
Exported copy_intervals(const ExportRequest& request, const state::IntervalOptions& options,
                        Write write) {
  std::uint64_t spans = 0;
  std::uint64_t others = 0;
  const auto visit = [&](const state::Interval& interval) {
    write(interval);
    ++(options.begins || interval.record->type->pairing == Pairing::none ? others : spans);
  };
  stream::Remarks remarks = state::read_intervals(request.trace, request.selection, visit, options);
  return {options.begins ? base::count_text(others, "record")
                         : fmt::format("{} and {}", base::count_text(spans, "span"),
                                       base::count_text(others, "other record")),
          std::move(remarks)};
}

template <auto make_writer>
Exported export_tracks(const ExportRequest& request) {
  const Time start = request.trace.extent().value_or(Source::Extent{}).first;
  ExportFile file(request.path);
  const std::unique_ptr<TrackWriter> writer = make_writer(file.fd(), start);
  Exported exported = copy_intervals(
      request,
      {.scheduling = true,
       .kinship = true,
       .tap_begin = [&](const Record& begin, const state::Kin*) { writer->foresee(begin); }},
      [&](const state::Interval& interval) { writer->write(interval); });
  writer->finish();
  file.finish();
  return exported;
}

Exported export_csv(const ExportRequest& request) {
  ExportFile file(request.path);
  std::vector<const EventType*> types;
  TypeCache<bool> seen;
  copy_intervals(request, {.begins = true, .needs_stacks = false},
                 [&](const state::Interval& interval) {
                   seen.get(*interval.record->type,
                            [&] { return types.emplace_back(interval.record->type) != nullptr; });
                 });
  CsvWriter writer(file.fd(), types);
  Exported exported =
      copy_intervals(request, {.begins = true},
                     [&](const state::Interval& interval) { writer.write(*interval.record); });
  writer.finish();
  file.finish();
  return exported;
}

Exported export_parquet(const ExportRequest& request) {
  const std::unique_ptr<TableWriter> tables = parquet_tables(request.path, request.parquet);
  Exported exported = copy_intervals(
      request, {.kinship = true},
      [&](const state::Interval& interval) { tables->write(*interval.record, interval.kin); });
  tables->finish();
  return exported;
}

// The names that pprof knows from Go's profiles.
PprofWriter::Measure measure_of(const analysis::Profile& profile) {
  if (profile.view == analysis::View::blocked) return {"contentions", "delay", "nanoseconds"};
  if (profile.view == analysis::View::alloc) return {"samples", "alloc_space", "bytes"};
  if (profile.view == analysis::View::live) return {"samples", "inuse_space", "bytes"};
  if (profile.unit == analysis::Unit::events) return {"samples", profile.event, "count"};
  return {"samples", "cpu", "nanoseconds"};
}

Exported export_pprof(const ExportRequest& request) {
  ExportFile file(request.path);
  analysis::Profile profile =
      analysis::collect_profile(request.trace, request.selection, request.view, request.span);
  PprofWriter writer(
      measure_of(profile),
      stream::select(request.trace.read({.needs_stacks = false}), request.selection)->extent());
  for (const auto& [key, thread] : profile.threads) {
    const Origin origin{.pid = thread.pid, .tid = thread.tid, .thread = thread.name};
    for (const auto& [stack, weight] : thread.stacks) {
      writer.add(*stack, weight.count, weight.value, origin,
                 thread.source != nullptr ? thread.source->name : "");
    }
  }
  writer.finish(file.fd());
  file.finish();
  stream::append(profile.remarks.warnings, caveats_of(profile, request.arguments, request.span));
  return {base::count_text(profile.total.count, "sample"), std::move(profile.remarks)};
}

}  // namespace

std::span<const ExportFormat> export_formats() {
  using Makes = ExportFormat::Makes;
  static constexpr ExportFormat kFormats[] = {
      {"perfetto", Makes::binary, export_tracks<perfetto_tracks>},
      {"chrome", Makes::text, export_tracks<chrome_tracks>},
      {"pprof", Makes::binary, export_pprof},
      {"csv", Makes::text, export_csv},
      {"parquet", Makes::folder, export_parquet},
  };
  return kFormats;
}

}  // namespace lookback::output
