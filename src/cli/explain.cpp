#include "cli/console.hpp"
#include "cli/input.hpp"
#include "output/explain_output.hpp"
#include "reader/peers.hpp"

namespace lookback::cli {
namespace {

class ExplainCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    input_.declare(parser, "SPAN_NAME", name_,
                   "The slowest selected span of this name is explained");
    parser.flag("--open", open_, "Explain the longest that has not ended, as in a hang");
    parser.option("--follow", "KEY", follow_,
                  "Also join spans that have the same value in this field or context");
    parser.flag("--read-all", reads_all_,
                "Compare it with every span of a large packed trace, and not with a sample");
    parser.flag("--json", json_, "One JSON object");
  }

  int run() override {
    if (follow_ && follow_->empty()) throw UsageError("--follow has an empty value");
    const analysis::Question question{
        name_, open_, follow_.value_or(""),
        [this] { return reader::possible_peers(input_.names(), input_.selection().pairs); },
        reads_all_};
    const analysis::Answer answer =
        analysis::explain(input_.trace(), input_.selection(), question, input_.as_arguments());
    if (const auto& explanation = answer.explanation) {
      write_out(json_ ? output::explanation_json(*explanation, answer.notes) + '\n'
                      : output::explanation_text(*explanation, answer.notes));
      return input_.conclude(answer.remarks);
    }
    const int status = input_.conclude(answer.remarks);
    for (const std::string& reason : answer.notes) say(reason);
    return status == kDone ? kFailed : status;
  }

 private:
  Input input_;
  std::string name_;
  Option follow_;
  bool open_ = false;
  bool reads_all_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> explain_command() { return std::make_unique<ExplainCommand>(); }

}  // namespace lookback::cli
