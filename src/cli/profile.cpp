#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "analysis/tables.hpp"
#include "capture/wording.hpp"
#include "cli/console.hpp"
#include "cli/input.hpp"
#include "cli/profile_text.hpp"

namespace lookback::cli {
namespace {

// By analysis::Grouping and analysis::View.
constexpr std::array<std::string_view, 4> kGroupings{"function", "line", "module", "thread"};
constexpr std::array<std::string_view, 4> kRecordedWith{"--sample 999", "--locks or --sched",
                                                        "--alloc", "--alloc"};

// Nothing for the view of calls, which is no profile of stacks.
std::optional<analysis::View> view_value(std::string_view text) {
  std::vector<std::string_view> names(analysis::kViewNames.begin(), analysis::kViewNames.end());
  names.emplace_back("calls");
  const std::size_t choice = choice_value("--view", text, names);
  if (choice == analysis::kViewNames.size()) return std::nullopt;
  return static_cast<analysis::View>(choice);
}

std::string the_function_named(const analysis::Profile& profile, const std::string& name) {
  constexpr std::size_t kMostListed = 5;
  std::vector<std::string> found = analysis::functions_named(profile, name);
  if (found.size() == 1) return found.front();
  if (found.empty()) throw Error(fmt::format("no stack has a function named '{}'", name));
  const std::size_t count = found.size();
  found.resize(std::min(count, kMostListed));
  throw Error(fmt::format("{} functions are named '{}'; give one in full, such as '{}'", count,
                          name, fmt::join(found, "' or '")));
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
    std::optional<analysis::Flow> flow;
    if (wants_calls || (is_plain && !view_)) flow.emplace();
    const analysis::Profile profile = read(input_, view, flow ? &*flow : nullptr);
    if (wants_calls || (flow && !profile.has_records && !flow->is_empty())) {
      return show_calls(*flow, profile.lost, top);
    }
    say_what_is_missing(input_.as_arguments(), profile);
    std::optional<analysis::Profile> base;
    if (base_) {
      Input earlier(input_, *base_);
      base = read(earlier, view, nullptr);
      say_what_is_missing(earlier.as_arguments(), *base);
    }
    if (base && base->has_records && profile.has_records && base->event != profile.event) {
      throw Error(fmt::format("{} has samples on {} and {} on {}, which don't compare", *base_,
                              base->event, input_.as_arguments(), profile.event));
    }
    if (folded_) {
      write_out(folded_text(base ? &*base : nullptr, profile, grouping));
    } else if (base) {
      write_out(fmt::format("before: {}\nafter:  {}\n\n{}", profile_heading(*base),
                            profile_heading(profile), changes_text(*base, profile, grouping, top)));
    } else if (profile.has_records) {
      write_out(profile_heading(profile) + '\n' + tables_of(profile, grouping, top));
    }
    return status_;
  }

 private:
  analysis::Profile read(Input& input, analysis::View view, analysis::Flow* flow) {
    const auto records = input.records();
    const auto next = [&] {
      const Record* const record = records->next();
      if (record != nullptr && flow != nullptr) flow->add(*record);
      return record;
    };
    analysis::Profile profile = analysis::collect_profile(next, view, span_.value_or(""));
    status_ = std::max(status_, input.conclude(*records));
    return profile;
  }

  [[nodiscard]] int show_calls(const analysis::Flow& flow, std::uint64_t lost,
                               std::size_t top) const {
    if (flow.is_empty()) {
      say(
          fmt::format("{} has nothing for the view 'calls', which comes from 'lookback record "
                      "--functions' or '--branches'",
                      input_.as_arguments()));
    } else if (lost != 0) {
      say(fmt::format("{} lost {}, so its counts are too low", input_.as_arguments(),
                      capture::count_text(lost, "record")));
    }
    write_out(flow_text(flow, top));
    return status_;
  }

  void say_what_is_missing(const std::string& source, const analysis::Profile& profile) const {
    const auto view = static_cast<std::size_t>(profile.view);
    if (!profile.has_records) {
      return say(
          fmt::format("{} has nothing for the view '{}', which comes from 'lookback record {}'",
                      source, analysis::kViewNames.at(view), kRecordedWith.at(view)));
    }
    if (span_ && profile.spans == 0) say(fmt::format("{} has no span named '{}'", source, *span_));
    if (profile.lost != 0) {
      say(fmt::format("{} lost {}, so its figures may be off", source,
                      capture::count_text(profile.lost, "record")));
    }
    if (profile.unfollowed != 0) {
      say(
          fmt::format("{} has {} whose end was not followed, so its figures may be too low: record "
                      "with a larger --alloc-every",
                      source, capture::count_text(profile.unfollowed, "allocation")));
    }
    if (profile.throttled != 0) {
      say(fmt::format("the kernel throttled the sampling of {}: use a lower rate", source));
    }
    // A few always are, at the start of each process.
    if (profile.truncated * 20 > profile.total.count) {
      say(fmt::format("{} of the {} stacks are truncated, so outer functions' totals are too low",
                      capture::count_text(profile.truncated),
                      capture::count_text(profile.total.count)));
    }
  }

  [[nodiscard]] std::string tables_of(const analysis::Profile& profile, analysis::Grouping grouping,
                                      std::size_t top) const {
    if (profile.total.count == 0) return {};
    std::string text;
    const auto add = [&](auto rows_of, const char* role, const std::string& name) {
      const std::string function = the_function_named(profile, name);
      text += '\n' + neighbours_text(profile, rows_of(profile, function),
                                     fmt::format("{} OF {}", role, function), top);
    };
    if (callers_) add(analysis::callers_of, "CALLERS", *callers_);
    if (callees_) add(analysis::callees_of, "CALLEES", *callees_);
    if (!text.empty()) return text;
    if (!profile.locks.empty()) text += '\n' + locks_text(profile, top);
    return text + '\n' + ranking_text(profile, grouping, top);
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
