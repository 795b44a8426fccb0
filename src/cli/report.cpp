#include <fmt/format.h>

#include "cli/input.hpp"
#include "output/report/report.hpp"

namespace lookback::cli {
namespace {

constexpr std::uint64_t kUsualItemLimit = 3'000'000;
constexpr std::uint64_t kLeastItemLimit = 1000;
constexpr std::uint64_t kGreatestItemLimit = 20'000'000;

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
    const output::report::Request request{required("-o FILE.html", output_), force_, limit,
                                          input_.names(), input_.as_arguments()};
    output::report::check_output(request);
    return input_.conclude(
        output::report::write_report(input_.trace(), input_.selection(), request));
  }

 private:
  [[nodiscard]] std::uint64_t item_limit() const {
    if (!limit_) return kUsualItemLimit;
    const std::uint64_t limit = count_value("--limit", *limit_, kLeastItemLimit);
    if (limit <= kGreatestItemLimit) return limit;
    throw UsageError(fmt::format("--limit: {} is more than a browser can hold: the most is {}",
                                 limit, kGreatestItemLimit));
  }

  Input input_;
  Option output_;
  Option limit_;
  bool force_ = false;
};

}  // namespace

std::unique_ptr<Command> report_command() { return std::make_unique<ReportCommand>(); }

}  // namespace lookback::cli
