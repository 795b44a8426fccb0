#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/durations.hpp"
#include "base/escape.hpp"
#include "base/units.hpp"
#include "output/explain_output.hpp"
#include "output/table.hpp"
#include "output/text_value.hpp"

namespace lookback::output {
namespace {

using Rows = std::vector<std::vector<std::string>>;

constexpr std::size_t kPartsShown = 10;
constexpr std::size_t kItemsShown = 5;
constexpr std::size_t kLongestFunctionShown = 60;

std::string section(const Rows& rows) { return rows.size() > 1 ? '\n' + table(rows) : ""; }

std::string percent(double part, double whole) {
  return whole > 0 ? fmt::format("{:.1f}%", 100 * part / whole) : "-";
}

bool is_tiny(Duration part, Duration whole) { return part <= whole / 200; }

// Parts that add up to an activity, beside the same parts of a typical one.
class PartsTable {
 public:
  PartsTable(const char* heading, const analysis::Activity& activity, bool has_typical)
      : whole_(activity.stretch.length()), rows_{{heading, "TIME", "SHARE"}} {
    if (has_typical) rows_.front().emplace_back("TYPICAL");
  }

  void add(const std::string& title, Duration time, Duration typical) {
    if (is_tiny(std::max(time, typical), whole_)) return;
    rows_.push_back(
        {title, base::duration_text(time),
         percent(static_cast<double>(time.count()), static_cast<double>(whole_.count())),
         base::duration_text(typical)});
    rows_.back().resize(rows_.front().size());
  }

  [[nodiscard]] std::string text() const { return section(rows_); }

 private:
  Duration whole_;
  Rows rows_;
};

const char* title_of(analysis::State state) {
  static constexpr std::array<const char*, analysis::kStates.size()> kTitles{
      "running",
      "pre-empted",
      "waiting for a lock",
      "waiting on a condition",
      "asleep or blocked",
      "page faults",
      "queued",
      "unknown"};
  return kTitles.at(static_cast<std::size_t>(state));
}

std::string states_section(const analysis::Activity& activity, const analysis::Activity* typical) {
  // A short span has no usage, which doesn't mean that it never ran.
  if (activity.usage && typical != nullptr && !typical->usage) typical = nullptr;
  PartsTable parts("STATE", activity, typical != nullptr);
  for (const analysis::State state : analysis::kStates) {
    parts.add(title_of(state), activity.time[state],
              typical != nullptr ? typical->time[state] : Duration{});
  }
  return parts.text();
}

// `root` names the span that the paths start in, if any.
std::string spans_section(const analysis::Activity& activity, const analysis::Activity* typical,
                          const std::string& root) {
  const auto name_of = [&root](const analysis::SpanPart& part) -> std::string {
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
    if (is_tiny(std::max(part.time.sum(), usual), activity.stretch.length())) continue;
    parts.add(name_of(part), part.time.sum(), usual);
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

void add_wait_rows(Rows& rows, const analysis::WaitTotal& wait) {
  const Duration total = wait.total + wait.on_cpu;
  rows.push_back({analysis::awaited_text(wait.object), base::duration_text(total), wait.function});
  const bool is_lock = wait.object.is_lock();
  Duration rest = wait.total;
  for (std::size_t index = 0; index < std::min(wait.holds.size(), kItemsShown); ++index) {
    const analysis::Hold& hold = wait.holds[index];
    rows.push_back(
        {(is_lock ? "  held by " : "  ended by ") + analysis::thread_text(hold.longest.thread),
         base::duration_text(hold.total), hold.function});
    rest -= hold.total;
  }
  if (is_lock && !is_tiny(rest, total))
    rows.push_back({"  waking up, or held by another", base::duration_text(rest)});
}

std::string hotspots_section(const char* unit, const analysis::Hotspots& spots) {
  const auto add = [&spots](Rows& rows, const analysis::Hotspots::Spot& spot) {
    rows.push_back({base::count_text(spot.weight),
                    percent(static_cast<double>(spot.weight), static_cast<double>(spots.total)),
                    stack_line(spot.functions)});
  };
  return list_section({{unit, "SHARE", "FUNCTION, WITH THE LIBRARY CODE IT CALLED"}},
                      spots.functions, add) +
         list_section({{unit, "SHARE", "STACK"}}, spots.stacks, add);
}

std::string evidence(const analysis::Activity& activity, const analysis::Activity* typical,
                     const std::string& root) {
  std::vector<analysis::WaitTotal> waits = activity.waits;
  std::erase_if(waits, [&activity](const analysis::WaitTotal& wait) {
    return wait.object != activity.last_awaited &&
           is_tiny(wait.total + wait.on_cpu, activity.stretch.length());
  });
  Rows stacks{{"STACK OF THE LONGEST WAIT"}};
  if (!waits.empty() && !waits.front().object.call.empty())
    stacks.push_back({stack_line(waits.front().stack)});
  return states_section(activity, typical) + spans_section(activity, typical, root) +
         list_section({{"WAITED FOR", "TIME", "IN"}}, waits, add_wait_rows) + section(stacks) +
         list_section({{"HAD ITS CPU", "TIME"}}, activity.rivals,
                      [](Rows& rows, const analysis::Rival& rival) {
                        rows.push_back({analysis::thread_text(rival.thread),
                                        base::duration_text(rival.total)});
                      }) +
         list_section({{"KEPT WAITING", "TIME", "FOR"}}, activity.victims,
                      [](Rows& rows, const analysis::Victim& victim) {
                        rows.push_back({analysis::thread_text(victim.thread),
                                        base::duration_text(victim.total),
                                        analysis::awaited_text(victim.object)});
                      }) +
         hotspots_section("SAMPLES", activity.samples) +
         hotspots_section("PAGE FAULTS", activity.page_faults);
}

// Only a coincidence in time, and so shown only where nothing better is known.
std::string meanwhile_section(const analysis::Link& link) {
  const analysis::State state = link.finding.state;
  if (state == analysis::State::running || state == analysis::State::queued ||
      state == analysis::State::faulting || state == analysis::State::lock ||
      (link.finding.wait && !link.finding.wait->holds.empty())) {
    return "";
  }
  return list_section(
      {{"MEANWHILE", "TOOK", "THREAD", "ENDED"}}, link.activity.meanwhile,
      [&link](Rows& rows, const analysis::OtherSpan& span) {
        const auto [first, second] = std::minmax(span.end, link.activity.stretch.until);
        rows.push_back({span.name, base::duration_text(span.duration),
                        analysis::thread_text(span.thread),
                        base::duration_text(base::between(first, second)) +
                            (span.end > link.activity.stretch.until ? " later" : " earlier")});
      });
}

std::string step_text(const analysis::Step& step) {
  if (step.is_transit) return "on its way";
  std::string what = step.awaited ? analysis::awaited_text(*step.awaited) : title_of(step.state);
  if (step.is_mixed && step.state != analysis::State::queued) what.insert(0, "mainly ");
  if (step.state == analysis::State::queued) {
    if (!step.others.empty()) return "queued behind " + step.others;
    if (!step.awaited && !step.function.empty()) return "queued behind " + step.function;
    if (step.awaited) what = "queued behind " + what;
  }
  if (!step.function.empty()) what += " in " + step.function;
  return step.span.empty() ? what : fmt::format("{}, inside {}", what, step.span);
}

std::string link_text(const analysis::Step& step) {
  if (step.via == analysis::Via::own) return step.is_inferred ? "inferred" : "";
  return fmt::format("{}{}", analysis::via_name(step.via), step.is_inferred ? ", inferred" : "");
}

// On one thread, the other tables say it all.
std::string path_section(const analysis::Explanation& explanation) {
  const std::vector<analysis::Step>& path = explanation.path;
  const auto is_elsewhere = [&path](const analysis::Step& step) {
    const auto& first = path.front().thread;
    return !step.thread || !first || step.thread->origin.tid != first->origin.tid ||
           step.thread->source != first->source || step.state == analysis::State::queued;
  };
  if (std::ranges::none_of(path, is_elsewhere)) return "";
  constexpr std::size_t kStepsShown = 20;
  std::vector<Duration> lengths;
  lengths.reserve(path.size());
  for (const analysis::Step& step : path) lengths.push_back(step.period.length());
  std::ranges::sort(lengths, std::greater());
  const Duration least = lengths.size() > kStepsShown ? lengths[kStepsShown] : Duration{};
  Rows rows{{"CRITICAL PATH", "TIME", "FROM", "THREAD", "LINK"}};
  Duration rest{};
  for (const analysis::Step& step : path) {
    const Duration length = step.period.length();
    if (length <= least || is_tiny(length, explanation.span.duration)) {
      rest += length;
      continue;
    }
    rows.push_back({step_text(step), base::duration_text(length),
                    base::duration_text(base::between(path.front().period.from, step.period.from)),
                    step.thread ? analysis::thread_text(*step.thread) : "-", link_text(step)});
  }
  if (rest > Duration{}) rows.push_back({"(shorter steps)", base::duration_text(rest)});
  return section(rows);
}

std::string comparison_section(const analysis::Comparison& comparison) {
  Rows rows{{fmt::format("THE {} SLOWEST, FROM {}", comparison.count,
                         base::duration_text(comparison.least)),
             "OF THEM", "OF TYPICAL ONES"}};
  const auto add = [&rows](const analysis::Comparison::Trait& trait) {
    rows.push_back({trait.text, base::count_text(trait.count),
                    fmt::format("{} of {}", trait.typical_count, trait.typical_total)});
  };
  for (const auto& cause : comparison.causes) add(cause.trait);
  for (const auto& field : comparison.fields) add(field.trait);
  return section(rows);
}

const char* role_of(const analysis::Link& link) {
  if (link.is_meanwhile) return "worker";
  if (link.via >= analysis::Via::connection) return "peer";
  return link.via == analysis::Via::holder ? "holder" : "waker";
}

std::vector<std::string> span_row(std::string title, const analysis::SpanSurvey::Span& span,
                                  const analysis::Activity& activity) {
  return {std::move(title), base::duration_text(span.duration) + (span.is_open ? "+" : ""),
          base::local_time_text(activity.stretch.from),
          analysis::thread_text(activity.stretch.thread), fields_text(span.record.view())};
}

}  // namespace

// The arguments of templates can fill a screen. JSON has the whole names.
std::string stack_line(const std::vector<std::string>& functions, std::size_t most) {
  std::string line;
  for (std::size_t index = 0; index < functions.size(); ++index) {
    if (index != 0) line += " < ";
    if (index == most) return line + "...";
    const std::string& name = functions[index];
    const std::size_t bracket = name.find('<');
    const bool is_cut = name.size() > kLongestFunctionShown && bracket != std::string::npos;
    line += is_cut ? name.substr(0, bracket) + "<...>" : name;
  }
  return line;
}

std::string explanation_text(const analysis::Explanation& explanation,
                             const std::vector<std::string>& notes) {
  const analysis::Link& own = explanation.chain.links.front();
  const EventType& type = *explanation.span.record.view().type;
  Rows spans{{"", "TOOK", "BEGAN", "THREAD", "FIELDS"},
             span_row("this " + type.name, explanation.span, own.activity)};
  const analysis::Activity* const typical = explanation.typical ? &*explanation.typical : nullptr;
  if (typical != nullptr && explanation.typical_span) {
    spans.push_back(span_row("median of " + base::count_text(explanation.count),
                             *explanation.typical_span, *typical));
  }
  std::string text = base::escape_for_terminal(verdict_of(explanation)) + '\n';
  if (explanation.comparison)
    text += base::escape_for_terminal(comparison_text(*explanation.comparison)) + '\n';
  text += section(spans) + path_section(explanation);
  text += evidence(own.activity, typical, type.pairing == Pairing::thread ? type.name : "");
  if (explanation.chain.links.size() == 1) text += meanwhile_section(own);
  for (const analysis::Link& link : std::span(explanation.chain.links).subspan(1)) {
    if (!link.actor || link.finding.state == analysis::State::queued) continue;
    const analysis::Stretch& held = link.activity.stretch;
    text += fmt::format("\n-- The {}, {}, for {} from {} --\n", role_of(link),
                        base::escape_for_terminal(analysis::thread_text(*link.actor)),
                        base::duration_text(held.length()), base::local_time_text(held.from));
    text += evidence(link.activity, nullptr, "");
  }
  if (explanation.comparison) text += comparison_section(*explanation.comparison);
  if (!notes.empty()) text += '\n';
  for (const std::string& note : notes) text += base::escape_for_terminal(note) + '\n';
  return text;
}

}  // namespace lookback::output
