#include <fmt/format.h>

#include <algorithm>

#include "capture/wording.hpp"
#include "cli/console.hpp"
#include "cli/input.hpp"
#include "cli/stats_output.hpp"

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
    const auto records = input_.whole_spans();
    const analysis::Stats stats = analysis::collect_stats(*records, options);
    write_out(json_ ? stats_json(stats, options) : stats_text(stats, options, top));
    if (by_) say_how_grouping_went(stats, *by_);
    return input_.conclude(*records);
  }

 private:
  static void say_how_grouping_went(const analysis::Stats& stats, const std::string& key) {
    std::size_t groups = 0;
    bool overflowed = false;
    for (const auto& [title, name] : stats.names) {
      groups += name.groups.size();
      overflowed = overflowed || name.other_groups;
    }
    if (groups == 0 && stats.records != 0) {
      say(fmt::format("--by: no record has a field or a context named '{}'", key));
    } else if (overflowed) {
      say(
          fmt::format("--by: '{}' makes more than {} groups, so later values are counted together. "
                      "--events or --filter leaves room for those that matter",
                      key, capture::count_text(analysis::kMaxGroups)));
    }
  }

  Input input_;
  Option by_;
  Option top_;
  Option slowest_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> stats_command() { return std::make_unique<StatsCommand>(); }

}  // namespace lookback::cli
