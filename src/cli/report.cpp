#include <fmt/format.h>

#include <fstream>

#include "capture/wording.hpp"
#include "cli/console.hpp"
#include "cli/export_file.hpp"
#include "cli/input.hpp"
#include "cli/report_json.hpp"
#include "model/durations.hpp"
#include "os/error.hpp"
#include "report/page.hpp"

namespace lookback::cli {
namespace {

constexpr std::uint64_t kUsualItemLimit = 3'000'000;
constexpr std::uint64_t kLeastItemLimit = 1000;
constexpr std::uint64_t kGreatestItemLimit = 20'000'000;

// Shows a census each record on its way to another reader.
class Counted final : public Source {
 public:
  Counted(Source& source, report::Census& census) : source_(source), census_(census) {}

  const Record* next() override {
    const Record* const record = source_.next();
    if (record != nullptr) census_.take(*record);
    return record;
  }
  [[nodiscard]] std::vector<std::string> damage() const override { return source_.damage(); }
  std::optional<Extent> extent() override { return source_.extent(); }

 private:
  Source& source_;
  report::Census& census_;
};

Source::Extent extent_of_page(const analysis::Stats& stats, const report::Timeline& timeline) {
  if (stats.extent) return *stats.extent;
  if (timeline.items().empty()) return {};
  return {timeline.items().front().start, timeline.items().back().end};  // only losses
}

bool is_empty_or_a_report(const std::string& path) {
  std::string start(256, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(start.data(), static_cast<std::streamsize>(start.size()));
  return file.is_open() && (file.gcount() == 0 || report::is_page(start));
}

class ReportCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.option("-o,--output", "FILE", output_, "The page to write, or - for standard output");
    parser.flag("--force", force_, "Replace a file that is not a report");
    parser.option("--limit", "N", limit_,
                  "Summarise a trace with more spans and other records than this (3000000)");
    input_.declare(parser);
  }

  int run() override {
    const std::uint64_t limit = item_limit();
    const std::string& path = required("-o FILE.html", output_);
    if (path != "-") check_output(path);

    report::Census census;
    analysis::Stats stats = read_stats(census);
    Highlights highlights(stats);

    report::Timeline timeline(census.plan(limit, highlights.windows()));
    const auto records = input_.whole_spans(
        {.tap = [&highlights](const Record& record) { highlights.observe(record); }});
    while (const Record* record = records->next()) {
      timeline.take(*record);
      highlights.consider(*record);
    }
    const std::vector<Highlight> listed =
        highlights.explain([this] { return input_.everything(); });
    std::vector<Record> spans;
    spans.reserve(listed.size());
    for (const Highlight& highlight : listed) spans.push_back(highlight.span.record.view());
    std::vector<std::size_t> places = timeline.finish(spans);

    const ReportFacts facts{.sources = input_.names(),
                            .arguments = input_.as_arguments(),
                            .extent = extent_of_page(stats, timeline),
                            .damage = records->damage(),
                            .notes = notes_on(timeline, *records),
                            .stats = stats,
                            .timeline = timeline,
                            .highlights = listed,
                            .places = std::move(places)};
    ExportFile file(path);
    report::write_page(file.fd(), report_json(facts), timeline, facts.extent.first);
    file.finish();
    say_what_it_holds(facts);
    return input_.conclude(*records);
  }

 private:
  static constexpr const char* kTextIsCut =
      "The values and messages of later records are left out: there is too much text for a page.";

  [[nodiscard]] std::uint64_t item_limit() const {
    if (!limit_) return kUsualItemLimit;
    const std::uint64_t limit = count_value("--limit", *limit_, kLeastItemLimit);
    if (limit <= kGreatestItemLimit) return limit;
    throw UsageError(fmt::format("--limit: {} is more than a browser can hold: the most is {}",
                                 limit, kGreatestItemLimit));
  }

  // Before the reading, which may take minutes.
  void check_output(const std::string& path) const {
    namespace fs = std::filesystem;
    std::error_code ignored;
    const fs::file_status status = fs::status(path, ignored);
    if (is_directory(status) || path.ends_with('/')) {
      throw UsageError(fmt::format("-o: '{}' is a folder: name a file, such as report.html", path));
    }
    refuse_to_change_sources(path, input_.names());
    if (is_regular_file(status) && !force_ && !is_empty_or_a_report(path)) {
      throw Error(fmt::format("'{}' exists and is not a report: --force replaces it", path));
    }
    if (!exists(status) && ::access(fs::absolute(path, ignored).parent_path().c_str(), W_OK) != 0) {
      os::fail("cannot write " + path);
    }
  }

  analysis::Stats read_stats(report::Census& census) {
    const auto records = input_.whole_spans();
    Counted counted(*records, census);
    return analysis::collect_stats(counted, {.slowest = Highlights::kForEachName});
  }

  static std::vector<std::string> notes_on(const report::Timeline& timeline,
                                           const model::SelectedSource& records) {
    std::vector<std::string> notes = records.warnings();
    if (timeline.text_is_cut()) notes.emplace_back(kTextIsCut);
    return notes;
  }

  void say_what_it_holds(const ReportFacts& facts) const {
    say(fmt::format("wrote {}: {} over {}", output_ == "-" ? "the report" : output_.value_or(""),
                    capture::count_text(facts.stats.records, "record"),
                    capture::duration_text(model::between(facts.extent.first, facts.extent.last))));
    if (facts.timeline.text_is_cut()) say(kTextIsCut);
    if (facts.timeline.detail().is_complete) return;
    say("that is too much for one page, so it is summarised, except around the slowest spans and "
        "at the end. --since and --until pick a part, and --limit allows more");
  }

  Input input_;
  Option output_;
  Option limit_;
  bool force_ = false;
};

}  // namespace

std::unique_ptr<Command> report_command() { return std::make_unique<ReportCommand>(); }

}  // namespace lookback::cli
