#include <thread>

#include "cli/console.hpp"
#include "cli/options.hpp"
#include "recorder/signals.hpp"
#include "top/screen.hpp"

namespace lookback::cli {
namespace {

class TopCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.argument("PID", first_, kProcessHelp);
    parser.arguments("PID", more_, "More of them, shown together");
    parser.option("--interval", "T", interval_, "The time that each view covers (1s)");
    parser.option("--count", "N", count_, "Write this many views one after another, and stop");
    selection_.declare(parser, SelectionOptions::Times::left_out);
    parser.flag("--json", json_, "One JSON object a line, for each interval");
  }

  int run() override {
    const Duration interval =
        interval_ ? duration_value("--interval", *interval_) : std::chrono::seconds(1);
    if (interval < std::chrono::milliseconds(10)) throw UsageError("--interval is at least 10ms");
    const std::uint64_t count = count_ ? count_value("--count", *count_, 1) : UINT64_MAX;
    more_.insert(more_.begin(), first_);
    top::Watched watched(more_, stream::parse_selection(selection_.selection()), interval);
    recorder::catch_stop_signals();
    if (const auto terminal = json_ || count_ ? nullptr : top::Terminal::open()) {
      top::Screen screen(*terminal, watched);
      while (!recorder::is_asked_to_stop() && screen.take(terminal->wait_for_key(watched.rest()))) {
        if (std::optional<output::TopFrame> frame = watched.step()) screen.show(std::move(*frame));
      }
    } else {
      write_blocks(watched, count);
    }
    const stream::Remarks remarks = watched.remarks();
    for (const std::string& warning : remarks.warnings) say(warning);
    return report_damage(remarks.damage);
  }

 private:
  void write_blocks(top::Watched& watched, std::uint64_t count) const {
    constexpr std::size_t kMostRows = 10;
    const recorder::StopDeadline deadline;
    while (count != 0 && !watched.at_end() && !recorder::is_asked_to_stop() &&
           !output_is_closed()) {
      std::this_thread::sleep_for(watched.rest());
      const std::optional<output::TopFrame> frame = watched.step();
      if (!frame) continue;
      write_out(json_ ? output::top_json(*frame) + '\n' : output::top_block(*frame, kMostRows));
      --count;
    }
  }

  std::string first_;
  std::vector<std::string> more_;
  Option interval_;
  Option count_;
  SelectionOptions selection_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> top_command() { return std::make_unique<TopCommand>(); }

}  // namespace lookback::cli
