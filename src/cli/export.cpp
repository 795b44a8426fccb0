#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "analysis/profile.hpp"
#include "capture/wording.hpp"
#include "cli/console.hpp"
#include "cli/export_file.hpp"
#include "cli/input.hpp"
#include "export/chrome.hpp"
#include "export/csv.hpp"
#include "export/parquet.hpp"
#include "export/perfetto.hpp"
#include "export/pprof.hpp"
#include "model/keys.hpp"

namespace lookback::cli {
namespace {

enum class Format : std::uint8_t { perfetto, chrome, pprof, csv, parquet };

// By Format.
constexpr std::array<std::string_view, 5> kFormats{"perfetto", "chrome", "pprof", "csv", "parquet"};

// The names that pprof knows from Go's profiles.
exporting::PprofWriter::Measure measure_of(const analysis::Profile& profile) {
  if (profile.view == analysis::View::blocked) return {"contentions", "delay", "nanoseconds"};
  if (profile.view == analysis::View::alloc) return {"samples", "alloc_space", "bytes"};
  if (profile.view == analysis::View::live) return {"samples", "inuse_space", "bytes"};
  if (profile.unit == analysis::Unit::events) return {"samples", profile.event, "count"};
  return {"samples", "cpu", "nanoseconds"};
}

class ExportCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.option("--format", "FORMAT", format_, "perfetto, chrome, pprof, csv or parquet");
    parser.option("-o,--output", "PATH", output_,
                  "The file, or - for standard output; for parquet, a folder");
    input_.declare(parser);
    parser.option("--view", "VIEW", view_, "pprof: samples (the default), blocked, alloc or live");
    parser.option("--span", "NAME", span_, "pprof: only what happens inside spans of this name");
    parser.option("--host", "NAME", host_, "parquet: the host, in place of what the sources say");
    parser.flag("--force", force_, "parquet: replace the tables that are in the folder");
  }

  int run() override {
    const auto format = static_cast<Format>(choice_value(
        "--format", required("--format perfetto|chrome|pprof|csv|parquet", format_), kFormats));
    const std::string& path = required("-o PATH", output_);
    check_usage(format, path);
    if (format == Format::parquet) {
      write_tables(path);
    } else {
      write_file(format, path);
    }
    if (path != "-") say(fmt::format("exported {} to {}", summary_, path));
    return input_.conclude(*records_);
  }

 private:
  void check_usage(Format format, const std::string& path) const {
    if ((view_ || span_) && format != Format::pprof) {
      throw UsageError("--view and --span go only with --format pprof");
    }
    if (host_ && format != Format::parquet)
      throw UsageError("--host goes only with --format parquet");
    if (host_ && host_->empty()) throw UsageError("--host has an empty value");
    if (path == "-") {
      if (format == Format::parquet) throw UsageError("--format parquet writes a folder: name one");
      if (format != Format::chrome && format != Format::csv && isatty(STDOUT_FILENO) != 0) {
        throw UsageError("this format is not text, so it is not for a terminal: name a file");
      }
      return;
    }
    refuse_to_change_sources(path, input_.names());
  }

  void write_file(Format format, const std::string& path) {
    const auto view = static_cast<analysis::View>(
        choice_value("--view", view_.value_or("samples"), analysis::kViewNames));
    const std::optional<Source::Extent> extent = input_.everything()->extent();
    ExportFile file(path);
    if (format == Format::pprof) {
      write_profile(view, file.fd());
    } else if (format == Format::csv) {
      records_ = input_.whole_spans({.begins = model::Begins::all});
      exporting::CsvWriter writer(file.fd(), *input_.whole_spans({.begins = model::Begins::all}));
      copy_to(writer, /*has_begins=*/true);
    } else {
      const auto make =
          format == Format::chrome ? exporting::chrome_timeline : exporting::perfetto_timeline;
      const auto timeline = make(file.fd(), extent ? extent->first : Time{});
      records_ = input_.whole_spans(
          {.on_begin = [&timeline](const Record& begin) { timeline->foresee(begin); }});
      copy_to(*timeline);
    }
    file.finish();
  }

  void write_tables(const std::string& folder) {
    records_ = input_.whole_spans();
    exporting::ParquetOptions options{.sources = {}, .force = force_};
    for (const std::string& name : input_.names()) {
      std::string host = host_.value_or(input_.hosts()[options.sources.size()]);
      if (host.empty()) {
        host = "unknown";
        say(fmt::format("{} does not say which host it is from: --host NAME does", name));
      }
      options.sources.push_back({name, host});
    }
    copy_to(*exporting::parquet_tables(folder, std::move(options)));
  }

  void write_profile(analysis::View view, int fd) {
    const std::optional<Source::Extent> extent = input_.records()->extent();
    records_ = input_.records();
    const analysis::Profile profile =
        analysis::collect_profile([this] { return records_->next(); }, view, span_.value_or(""));
    const std::vector<std::string> sources = input_.names();
    exporting::PprofWriter writer(measure_of(profile), extent);
    for (const auto& [key, thread] : profile.threads) {
      const Origin origin{.pid = thread.pid, .tid = thread.tid, .thread = thread.name};
      const std::size_t source = ((key >> 32) ^ thread.pid) >> model::kPidBits;
      for (const auto& [stack, weight] : thread.stacks) {
        writer.add(*stack, weight.count, weight.value, origin,
                   sources.size() > 1 ? sources.at(source) : "");
      }
    }
    writer.finish(fd);
    summary_ = capture::count_text(profile.total.count, "sample");
    if (!profile.has_records) {
      say("the profile is empty: it comes from 'lookback record' with --sample 999, or for other "
          "views with --locks, --sched or --alloc");
    } else if (span_ && profile.spans == 0) {
      say(fmt::format("there is no span named '{}'", *span_));
    }
    if (profile.lost != 0) {
      say(fmt::format("{} lost, so the figures may be off",
                      capture::count_text(profile.lost, "record")));
    }
  }

  void copy_to(Sink& sink, bool has_begins = false) {
    std::uint64_t spans = 0;
    std::uint64_t others = 0;
    while (const Record* record = records_->next()) {
      sink.write(*record);
      ++(has_begins || record->type->pairing == Pairing::none ? others : spans);
    }
    sink.finish();
    summary_ = has_begins ? capture::count_text(others, "record")
                          : fmt::format("{} and {}", capture::count_text(spans, "span"),
                                        capture::count_text(others, "other record"));
  }

  Input input_;
  Option format_;
  Option output_;
  Option view_;
  Option span_;
  Option host_;
  bool force_ = false;
  std::unique_ptr<model::SelectedSource> records_;
  std::string summary_;
};

}  // namespace

std::unique_ptr<Command> export_command() { return std::make_unique<ExportCommand>(); }

}  // namespace lookback::cli
