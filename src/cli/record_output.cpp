#include "cli/record_output.hpp"

#include <fmt/format.h>

#include <ctime>

#include "capture/wording.hpp"
#include "cli/console.hpp"
#include "cli/options.hpp"
#include "ctf/folder.hpp"
#include "filter/quantity.hpp"

namespace lookback::cli {
namespace {

std::filesystem::path dated_folder() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  char name[64];
  std::strftime(name, sizeof name, "lookback-%Y%m%d-%H%M%S", localtime_r(&now, &local));
  std::filesystem::path folder = name;
  for (int copy = 2; std::filesystem::exists(folder); ++copy)
    folder = fmt::format("{}-{}", name, copy);
  return folder;
}

}  // namespace

void RecordOutputOptions::declare(Parser& parser) {
  parser.option("-o,--output", "DIR", folder, "The trace folder to write (lookback-DATE-TIME)");
  parser.flag("--force", force, "Replace a trace that is in the folder");
  parser.option("--rotate", "SIZE|T", rotate,
                "Start a new piece after this much, such as 100M or 10min");
  parser.option("--keep", "N", keep, "Keep only the newest N pieces");
}

ctf::Rotation RecordOutputOptions::rotation() const {
  ctf::Rotation rotation;
  if (keep && !rotate) throw UsageError("--keep needs --rotate");
  if (!rotate) return rotation;
  if (keep) rotation.keep = count_value("--keep", *keep, 1);
  if (const auto size = filter::parse_size(*rotate); size && *size >= ring::kKiB) {
    rotation.size = size;
  } else if (filter::parse_duration_ns(*rotate).value_or(0) >= 1'000'000) {
    rotation.period = duration_value("--rotate", *rotate);
  } else {
    throw UsageError(
        fmt::format("--rotate: '{}' is neither a size from 1k up, such as 100M, nor a duration "
                    "from 1ms up, such as 10min",
                    *rotate));
  }
  return rotation;
}

RecordOutput::RecordOutput(const RecordOutputOptions& options, RecordTracers& tracers)
    : tracers_(tracers),
      folder_(options.folder ? std::filesystem::path(required("a value for -o", options.folder))
                             : dated_folder()),
      writer_(tracers.with_names(open(options))),
      tally_(*writer_) {}

std::unique_ptr<Sink> RecordOutput::open(const RecordOutputOptions& options) {
  const ctf::Rotation rotation = options.rotation();
  ctf::prepare_output(folder_, options.force);
  if (options.rotate) {
    auto writer = std::make_unique<ctf::RotatingWriter>(folder_, rotation);
    pieces_ = writer.get();
    bytes_written_ = [this] { return pieces_->bytes_written(); };
    return writer;
  }
  auto writer = std::make_unique<ctf::TraceWriter>(folder_);
  bytes_written_ = [trace = writer.get()] { return trace->bytes_written(); };
  return writer;
}

void RecordOutput::update_progress() {
  if (elapsed() - last_progress_ < std::chrono::milliseconds(250)) return;
  last_progress_ = elapsed();
  show_progress(fmt::format("recording {}: {}, {}, {} lost", capture::duration_text(last_progress_),
                            capture::count_text(tally_.events(), "event"),
                            capture::size_text(bytes_written_()),
                            capture::count_text(tally_.lost())));
}

void RecordOutput::finish(capture::Recorder& recorder) {
  recorder.finish(tally_);
  writer_->finish();
  const std::size_t processes = std::max(recorder.process_count(), tracers_.process_count());
  std::string summary = fmt::format(
      "recorded {} from {} in {}\n  trace    {} ({})",
      capture::count_text(tally_.events(), "event"), capture::count_text(processes, "process"),
      capture::duration_text(elapsed()), folder_.string(), capture::size_text(bytes_written_()));
  if (pieces_ != nullptr) {
    summary += fmt::format(", {}, of which the oldest {} removed",
                           capture::count_text(pieces_->pieces_written(), "piece"),
                           pieces_->pieces_removed());
  }
  summary += tracers_.summary();
  summary += fmt::format(
      "\n  losses   {}\n  blocked  {}\n  next     lookback {} {}", losses_text(tally_.losses()),
      recorder.blocked() == Duration(0)
          ? "writers never waited"
          : "writers waited " + capture::duration_text(recorder.blocked()) + " in all",
      tracers_.next_step(), shell_word(folder_.string()));
  say(summary);
  const std::vector<std::string> problems = recorder.problems();
  for (const std::string& problem : problems) say(problem);
  if (tally_.events() != 0 || processes != 0 || !problems.empty()) return;
  say(tracers_.uses_addons()
          ? "nothing waited or was sampled. A static or set-uid program can't be preloaded into"
          : "no process made a buffer: is the program linked with Lookback, and does it reach a "
            "call site?");
}

}  // namespace lookback::cli
