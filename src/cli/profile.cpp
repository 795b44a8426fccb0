#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "analysis/tables.hpp"
#include "cli/console.hpp"
#include "cli/input.hpp"
#include "output/profile_text.hpp"

namespace lookback::cli {
namespace {

// By analysis::Grouping.
constexpr std::array<std::string_view, 4> kGroupings{"function", "line", "module", "thread"};

// Nothing for the view of calls, which is no profile of stacks.
std::optional<analysis::View> view_value(std::string_view text) {
  std::vector<std::string_view> names(analysis::kViewNames.begin(), analysis::kViewNames.end());
  names.emplace_back("calls");
  const std::size_t choice = choice_value("--view", text, names);
  if (choice == analysis::kViewNames.size()) return std::nullopt;
  return static_cast<analysis::View>(choice);
}

class ProfileCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.option("--view", "VIEW", view_, "samples (the default), blocked, alloc, live or calls");
    parser.option("--by", "KEY", grouping_, "function (the default), line, module or thread");
    parser.option("--callers", "FUNCTION", callers_, "Show who calls this function");
    parser.option("--callees", "FUNCTION", callees_, "Show what this function calls");
    parser.option("--span", "NAME", span_, "Only what happens inside spans of this name");
    parser.option("--diff", "SOURCE", base_, "Show the change since this earlier trace");
    parser.flag("--folded", folded_, "One line a stack, for flame graph tools");
    parser.option("--top", "N", top_, "The number of rows (25)");
    input_.declare(parser);
  }

  int run() override {
    const std::optional<analysis::View> chosen = view_value(view_.value_or("samples"));
    const bool wants_calls = !chosen;
    const analysis::View view = chosen.value_or(analysis::View::samples);
    const auto grouping = static_cast<analysis::Grouping>(
        choice_value("--by", grouping_.value_or("function"), kGroupings));
    const std::size_t top = top_ ? count_value("--top", *top_, 1) : 25;
    if ((callers_ || callees_) && (folded_ || base_ || grouping != analysis::Grouping::function)) {
      throw UsageError("--callers and --callees don't go with --folded, --diff or --by");
    }
    const bool is_plain = !(callers_ || callees_ || folded_ || base_ || span_ || grouping_);
    if (wants_calls && !is_plain) {
      throw UsageError("--view calls goes only with --top and a selection");
    }
    if (wants_calls) return show_calls(analysis::Flow(input_.trace(), input_.selection()), top);
    const analysis::Profile profile = collect(input_, view);
    if (is_plain && !view_ && !profile.has_records && profile.has_calls) {
      return show_calls(analysis::Flow(input_.trace(), input_.selection()), top);
    }
    conclude(input_, profile);
    std::optional<Input> earlier;
    std::optional<analysis::Profile> base;
    if (base_) {
      base = collect(earlier.emplace(input_, *base_), view);
      conclude(*earlier, *base);
    }
    if (base && base->has_records && profile.has_records && base->event != profile.event) {
      throw Error(fmt::format("{} has samples on {} and {} on {}, which don't compare", *base_,
                              base->event, input_.as_arguments(), profile.event));
    }
    if (folded_) {
      write_out(output::folded_text(base ? &*base : nullptr, profile, grouping));
    } else if (base) {
      write_out(fmt::format("before: {}\nafter:  {}\n\n{}", output::profile_heading(*base),
                            output::profile_heading(profile),
                            output::changes_text(*base, profile, grouping, top)));
    } else if (profile.has_selected_records) {
      write_out(output::profile_heading(profile) + '\n' +
                output::tables_text(profile, {grouping, top, callers_, callees_}));
    }
    return status_;
  }

 private:
  analysis::Profile collect(Input& input, analysis::View view) const {
    return analysis::collect_profile(input.trace(), input.selection(), view, span_.value_or(""));
  }

  void conclude(Input& input, const analysis::Profile& profile) {
    status_ = std::max(status_, input.conclude(profile.remarks));
    for (const std::string& note : caveats_of(profile, input.as_arguments(), span_.value_or("")))
      say(note);
  }

  int show_calls(const analysis::Flow& flow, std::size_t top) {
    const int status = input_.conclude(flow.remarks());
    for (const std::string& note : caveats_of(flow, input_.as_arguments())) say(note);
    write_out(output::flow_text(flow, top));
    return status;
  }

  Input input_;
  Option view_;
  Option grouping_;
  Option callers_;
  Option callees_;
  Option span_;
  Option base_;
  Option top_;
  bool folded_ = false;
  int status_ = kDone;
};

}  // namespace

std::unique_ptr<Command> profile_command() { return std::make_unique<ProfileCommand>(); }

}  // namespace lookback::cli
