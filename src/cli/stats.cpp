#include <fmt/format.h>

#include <algorithm>

#include "cli/console.hpp"
#include "cli/input.hpp"
#include "output/stats_output.hpp"

namespace lookback::cli {
namespace {

class StatsCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.option("--by", "KEY", by_,
                  "Group by a field, a context, pid, tid, process, thread, channel or source");
    parser.option("--top", "N", top_, "The groups shown for each name (10); JSON has all");
    parser.option("--slowest", "N", slowest_, "The slowest spans shown for each name (3)");
    input_.declare(parser);
    parser.flag("--json", json_, "One JSON object");
  }

  int run() override {
    if (by_ && by_->empty()) throw UsageError("--by has an empty value");
    const analysis::StatsOptions options{
        .by = by_.value_or(""), .slowest = slowest_ ? count_value("--slowest", *slowest_) : 3};
    const std::size_t top = top_ ? count_value("--top", *top_, 1) : 10;
    stream::Remarks remarks;
    const analysis::Stats stats =
        analysis::collect_stats(input_.trace(), input_.selection(), options, remarks);
    write_out(json_ ? output::stats_json(stats, options) + '\n'
                    : output::stats_text(stats, options, top));
    stream::append(remarks.warnings, analysis::caveats_of(stats, options.by));
    return input_.conclude(remarks);
  }

 private:
  Input input_;
  Option by_;
  Option top_;
  Option slowest_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> stats_command() { return std::make_unique<StatsCommand>(); }

}  // namespace lookback::cli
