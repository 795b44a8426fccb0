#include <fmt/format.h>

#include "cli/console.hpp"
#include "cli/explain_output.hpp"
#include "cli/input.hpp"
#include "cli/phrases.hpp"
#include "filter/mistake.hpp"

namespace lookback::cli {
namespace {

class ExplainCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    input_.declare(parser, "SPAN_NAME", name_,
                   "The slowest selected span of this name is explained");
    parser.flag("--open", open_, "Explain the longest that has not ended, as in a hang");
    parser.flag("--json", json_, "One JSON object");
  }

  int run() override {
    analysis::SpanSurvey survey(name_);
    const auto records =
        input_.whole_spans({.tap = [&survey](const Record& record) { survey.observe(record); }});
    while (const Record* record = records->next()) survey.consider(*record);

    const auto open = survey.longest_open();
    const auto& span = open_ || !survey.slowest() ? open : survey.slowest();
    if (!span) {
      const int status = input_.conclude(*records);
      say(why_none(survey));
      return status == kDone ? kFailed : status;
    }
    const analysis::Explanation explanation =
        analysis::explain(survey, *span, [this] { return input_.everything(); });
    std::vector<std::string> notes = caveats_of(explanation);
    if (open && open->duration > span->duration) {
      notes.push_back(fmt::format("Another {} had not ended after {}. --open explains that one.",
                                  name_, brief(open->duration)));
    }
    write_out(json_ ? explanation_json(explanation, notes) : explanation_text(explanation, notes));
    return input_.conclude(*records);
  }

 private:
  [[nodiscard]] std::string why_none(const analysis::SpanSurvey& survey) const {
    const std::set<std::string> names = survey.names();
    if (names.empty()) return fmt::format("there is no span named '{}', nor any other", name_);
    if (!names.contains(name_)) {
      return fmt::format(
          "there is no span named '{}': the nearest name is '{}', and 'lookback stats {}' lists "
          "them all",
          name_, *filter::nearest(name_, names), input_.as_arguments());
    }
    if (open_) return fmt::format("no selected span named '{}' is known to be open", name_);
    if (survey.count() == 0) {
      return fmt::format("no span named '{}' has both its begin and its end here", name_);
    }
    return fmt::format("the selection leaves out every span named '{}'", name_);
  }

  Input input_;
  std::string name_;
  bool open_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> explain_command() { return std::make_unique<ExplainCommand>(); }

}  // namespace lookback::cli
