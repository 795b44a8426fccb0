#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "capture/wording.hpp"
#include "cli/console.hpp"
#include "cli/explain_output.hpp"
#include "cli/phrases.hpp"
#include "export/escape.hpp"
#include "model/durations.hpp"

namespace lookback::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

constexpr std::size_t kPartsShown = 10;
constexpr std::size_t kItemsShown = 5;
constexpr std::size_t kCallersShown = 8;
constexpr std::size_t kLongestFunctionShown = 60;

std::string section(const Rows& rows) { return rows.size() > 1 ? '\n' + table(rows) : ""; }

std::string percent(double part, double whole) {
  return whole > 0 ? fmt::format("{:.1f}%", 100 * part / whole) : "-";
}

// Parts that add up to an activity, beside the same parts of a typical one.
class PartsTable {
 public:
  PartsTable(const char* heading, const analysis::Activity& activity, bool has_typical)
      : whole_(activity.stretch.length()), rows_{{heading, "TIME", "SHARE"}} {
    if (has_typical) rows_.front().emplace_back("TYPICAL");
  }

  void add(const std::string& title, Duration time, Duration typical) {
    if (time == Duration{} && typical == Duration{}) return;
    rows_.push_back(
        {title, brief(time),
         percent(static_cast<double>(time.count()), static_cast<double>(whole_.count())),
         brief(typical)});
    rows_.back().resize(rows_.front().size());
  }

  [[nodiscard]] std::string text() const { return section(rows_); }

 private:
  Duration whole_;
  Rows rows_;
};

std::string states_section(const analysis::Activity& activity, const analysis::Activity* typical) {
  static constexpr std::array<const char*, analysis::kStates.size()> kTitles{
      "running",           "pre-empted", "waiting for a lock", "waiting on a condition",
      "asleep or blocked", "unknown"};
  PartsTable parts("STATE", activity, typical != nullptr);
  for (const analysis::State state : analysis::kStates) {
    parts.add(kTitles.at(static_cast<std::size_t>(state)), activity.time[state],
              typical != nullptr ? typical->time[state] : Duration{});
  }
  return parts.text();
}

// `root` names the span that the paths start in, if any.
std::string spans_section(const analysis::Activity& activity, const analysis::Activity* typical,
                          const std::string& root) {
  const auto title_of = [&root](const analysis::SpanPart& part) -> std::string {
    if (part.is_lost) return "(unknown: records were lost)";
    if (part.path.empty()) return root.empty() ? "(no span)" : root + " itself";
    return fmt::format("{}", fmt::join(part.path, " > "));
  };
  PartsTable parts("SPAN", activity, typical != nullptr);
  Duration rest = activity.stretch.length();
  Duration typical_rest = typical != nullptr ? typical->stretch.length() : Duration{};
  for (std::size_t index = 0; index < std::min(activity.parts.size(), kPartsShown); ++index) {
    const analysis::SpanPart& part = activity.parts[index];
    Duration usual{};
    for (std::size_t at = 0; typical != nullptr && at < typical->parts.size(); ++at) {
      const analysis::SpanPart& other = typical->parts[at];
      if (other.path == part.path && other.is_lost == part.is_lost) usual = other.time.sum();
    }
    parts.add(title_of(part), part.time.sum(), usual);
    rest -= part.time.sum();
    typical_rest -= usual;
  }
  parts.add("(other spans)", rest, typical_rest);
  return parts.text();
}

// Calls `add` for the first few, and says how many more there are.
template <typename Item, typename Add>
std::string list_section(Rows rows, const std::vector<Item>& items, Add add) {
  for (std::size_t index = 0; index < std::min(items.size(), kItemsShown); ++index) {
    add(rows, items[index]);
  }
  if (items.size() > kItemsShown) {
    rows.push_back({fmt::format("({} more)", items.size() - kItemsShown)});
  }
  return section(rows);
}

void add_wait_rows(Rows& rows, const analysis::LockWait& wait) {
  rows.push_back({lock_text(wait.lock), brief(wait.total), wait.function});
  if (wait.lock.is_condition()) return;
  Duration rest = wait.total;
  for (std::size_t index = 0; index < std::min(wait.holds.size(), kItemsShown); ++index) {
    const analysis::Hold& hold = wait.holds[index];
    rows.push_back(
        {"  held by " + thread_text(hold.longest.thread), brief(hold.total), hold.function});
    rest -= hold.total;
  }
  if (rest > Duration{}) rows.push_back({"  waking up, or held by another", brief(rest)});
}

// The arguments of templates can fill a screen. JSON has the whole names.
std::string stack_line(const std::vector<std::string>& functions) {
  std::string line;
  for (std::size_t index = 0; index < functions.size(); ++index) {
    if (index != 0) line += " < ";
    if (index == kCallersShown) return line + "...";
    const std::string& name = functions[index];
    const std::size_t bracket = name.find('<');
    const bool is_cut = name.size() > kLongestFunctionShown && bracket != std::string::npos;
    line += is_cut ? name.substr(0, bracket) + "<...>" : name;
  }
  return line;
}

std::string hotspots_section(const char* unit, const analysis::Hotspots& spots) {
  const auto add = [&spots](Rows& rows, const analysis::Hotspots::Spot& spot) {
    rows.push_back({capture::count_text(spot.weight),
                    percent(static_cast<double>(spot.weight), static_cast<double>(spots.total)),
                    stack_line(spot.functions)});
  };
  return list_section({{unit, "SHARE", "FUNCTION, WITH THE LIBRARY CODE IT CALLED"}},
                      spots.functions, add) +
         list_section({{unit, "SHARE", "STACK"}}, spots.stacks, add);
}

std::string evidence(const analysis::Activity& activity, const analysis::Activity* typical,
                     const std::string& root) {
  return states_section(activity, typical) + spans_section(activity, typical, root) +
         list_section({{"WAITED FOR", "TIME", "IN"}}, activity.waits, add_wait_rows) +
         list_section({{"HAD ITS CPU", "TIME"}}, activity.rivals,
                      [](Rows& rows, const analysis::Rival& rival) {
                        rows.push_back({thread_text(rival.thread), brief(rival.total)});
                      }) +
         list_section({{"KEPT WAITING", "TIME", "FOR"}}, activity.victims,
                      [](Rows& rows, const analysis::Victim& victim) {
                        rows.push_back({thread_text(victim.thread), brief(victim.total),
                                        lock_text(victim.lock)});
                      }) +
         hotspots_section("SAMPLES", activity.samples) +
         hotspots_section("PAGE FAULTS", activity.page_faults);
}

// Only a coincidence in time, and so shown only where nothing better is known.
std::string meanwhile_section(const analysis::Link& link) {
  const analysis::State state = link.finding.state;
  if (state == analysis::State::running || state == analysis::State::lock) return "";
  return list_section(
      {{"MEANWHILE", "TOOK", "THREAD", "ENDED"}}, link.activity.meanwhile,
      [&link](Rows& rows, const analysis::OtherSpan& span) {
        rows.push_back({span.name, brief(span.duration), thread_text(span.thread),
                        brief(model::between(span.end, link.activity.stretch.until)) + " earlier"});
      });
}

std::vector<std::string> span_row(std::string title, const analysis::SpanSurvey::Span& span,
                                  const analysis::Activity& activity) {
  return {std::move(title), brief(span.duration) + (span.is_open ? "+" : ""),
          time_of_day(activity.stretch.from), thread_text(activity.stretch.thread),
          fields_text(span.record.view())};
}

}  // namespace

std::string explanation_text(const analysis::Explanation& explanation,
                             const std::vector<std::string>& notes) {
  const analysis::Link& own = explanation.chain.front();
  const EventType& type = *explanation.span.record.view().type;
  Rows spans{{"", "TOOK", "BEGAN", "THREAD", "FIELDS"},
             span_row("this " + type.name, explanation.span, own.activity)};
  const analysis::Activity* const typical = explanation.typical ? &*explanation.typical : nullptr;
  if (typical != nullptr && explanation.typical_span) {
    spans.push_back(span_row("median of " + capture::count_text(explanation.count),
                             *explanation.typical_span, *typical));
  }
  std::string text =
      exporting::escape_for_terminal(verdict_of(explanation)) + '\n' + section(spans);
  text += evidence(own.activity, typical, type.pairing == Pairing::thread ? type.name : "");
  text += meanwhile_section(own);
  for (std::size_t index = 1; index < explanation.chain.size(); ++index) {
    const analysis::Stretch& held = explanation.chain[index].activity.stretch;
    text += fmt::format("\n-- The holder, {}, for {} from {} --\n",
                        exporting::escape_for_terminal(thread_text(held.thread)),
                        brief(held.length()), time_of_day(held.from));
    text += evidence(explanation.chain[index].activity, nullptr, "");
  }
  if (!notes.empty()) text += '\n';
  for (const std::string& note : notes) text += exporting::escape_for_terminal(note) + '\n';
  return text;
}

}  // namespace lookback::cli
