#include <fmt/format.h>

#include <algorithm>

#include "cli/console.hpp"
#include "cli/input.hpp"
#include "output/output.hpp"
#include "output/stats_output.hpp"

namespace lookback::cli {
namespace {

// With `| head`, a failed gate must still give its status.
void write_unless_closed(std::string_view text) {
  try {
    write_out(text);
  } catch (const output::OutputClosed&) {
    return;
  }
}

class StatsCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.option("--by", "KEY", by_,
                  "Group by a field, a context, pid, tid, process, thread, channel or source");
    parser.option("--top", "N", top_, "The groups shown for each name (10); JSON has all");
    parser.option("--slowest", "N", slowest_, "The slowest spans shown for each name (3)");
    parser.option("--every", "T", every_, "One row for each interval of this length");
    parser.option("--diff", "EARLIER", earlier_,
                  "Compare with this source, and say what has changed");
    parser.repeated_option("--fail-if", "EXPR", conditions_,
                           "Exit with status 4 if it holds: 'job.p99 > +10%', 'job.max > 50ms'");
    input_.declare(parser);
    parser.flag("--json", json_, "One JSON object");
  }

  int run() override {
    if (by_ && by_->empty()) throw UsageError("--by has an empty value");
    if (earlier_ && earlier_->empty()) throw UsageError("--diff has an empty value");
    if (every_ && (earlier_ || !conditions_.empty()))
      throw UsageError("--every does not go with --diff or --fail-if");
    if (by_ && earlier_)
      throw UsageError("--by does not go with --diff: choose one group with --filter");
    options_ = {.by = by_.value_or(""),
                .slowest = slowest_ ? count_value("--slowest", *slowest_) : 3};
    top_groups_ = top_ ? count_value("--top", *top_, 1) : 10;
    for (const std::string& text : conditions_)
      stream::append(condition_, analysis::parse_condition(text));
    analysis::check_condition(condition_, earlier_.has_value());
    if (every_) return show_series();
    stream::Remarks remarks;
    if (!earlier_) {
      const analysis::RunFigures run{
          analysis::collect_stats(input_.trace(), input_.selection(), options_, remarks)};
      return show(run, nullptr, remarks);
    }
    Input earlier_input(input_, *earlier_);
    const stream::Trace& trace = input_.trace();
    stream::Remarks earlier_remarks;
    const analysis::RunFigures earlier =
        analysis::read_run(earlier_input.trace(), input_.selection(), {}, earlier_remarks);
    for (std::string& warning : earlier_remarks.warnings)
      warning.insert(0, "in the earlier source, ");
    const int earlier_status = earlier_input.conclude(earlier_remarks);
    const analysis::RunFigures run =
        analysis::read_run(trace, input_.selection(), options_, remarks);
    return std::max(earlier_status, show(run, &earlier, remarks));
  }

 private:
  int show(const analysis::RunFigures& run, const analysis::RunFigures* earlier,
           stream::Remarks& remarks) {
    const auto difference =
        earlier != nullptr ? std::optional(difference_of(*earlier, run)) : std::nullopt;
    if (!json_) {
      write_unless_closed(difference ? output::difference_text(*difference)
                                     : output::stats_text(run.stats, options_, top_groups_));
    }
    stream::append(remarks.warnings, analysis::caveats_of(run.stats, options_.by));
    if (difference) stream::append(remarks.warnings, difference->caveats);
    const int status = input_.conclude(remarks);
    const analysis::Judgement judgement = analysis::judge(condition_, run, earlier);
    if (json_) {
      write_unless_closed(base::json_object([&](base::JsonWriter& json) {
                            output::add_stats(json, run.stats, options_);
                            if (difference) output::add_difference(json, *difference);
                            if (!condition_.empty()) output::add_judgement(json, judgement);
                          }) +
                          '\n');
    }
    for (const std::string& warning : judgement.warnings) say(warning);
    for (const analysis::Check& check : judgement.checks) {
      if (check.is_noise) say(fmt::format("'{}' is not counted: {}", check.condition, check.text));
      if (check.holds && judgement.fails)
        say(fmt::format("failed on '{}': {}", check.condition, check.text));
    }
    return judgement.fails ? kConditionHolds : status;
  }

  int show_series() {
    const Duration length = duration_value("--every", every_.value());
    if (length == Duration{}) throw UsageError("--every needs a time above 0");
    if (!slowest_) options_.slowest = json_ ? 1 : 0;
    output::SeriesText text(options_.by, top_groups_, length);
    base::ByteBuffer steps;
    base::JsonWriter json(steps);
    json.open().add("every_ns", length).key("intervals").open_array();
    const stream::Remarks remarks = analysis::collect_series(
        input_.trace(), input_.selection(), options_, length,
        [&](const analysis::SeriesStep& step) {
          if (!json_) return text.add(step);
          json.open().add("from_ns", step.from).add("has_loss", step.has_loss);
          output::add_stats(json, step.stats, options_);
          json.close();
        });
    json.close_array().close();
    steps.put('\n');
    write_out(json_ ? steps.text() : text.text());
    return input_.conclude(remarks);
  }

  Input input_;
  Option by_;
  Option top_;
  Option slowest_;
  Option every_;
  Option earlier_;
  std::vector<std::string> conditions_;
  bool json_ = false;

  analysis::StatsOptions options_;
  std::size_t top_groups_ = 0;
  analysis::Condition condition_;
};

}  // namespace

std::unique_ptr<Command> stats_command() { return std::make_unique<StatsCommand>(); }

}  // namespace lookback::cli
