#include "cli/console.hpp"
#include "cli/input.hpp"
#include "output/summary_output.hpp"

namespace lookback::cli {
namespace {

class SummaryCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    input_.declare(parser);
    parser.option("--over", "T", over_,
                  "An unusual span took this much longer than a typical one (10ms)");
    parser.flag("--json", json_, "One JSON object");
  }

  int run() override {
    const Duration over = over_ ? duration_value("--over", *over_) : std::chrono::milliseconds(10);
    const analysis::Summary summary = analysis::summarise(input_.trace(), input_.selection(), over);
    write_out(json_ ? output::summary_json(summary) + '\n'
                    : output::summary_text(summary, input_.as_arguments()));
    return input_.conclude(summary.remarks);
  }

 private:
  Input input_;
  Option over_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> summary_command() { return std::make_unique<SummaryCommand>(); }

}  // namespace lookback::cli
