#include <fmt/format.h>

#include <algorithm>

#include "capture/wording.hpp"
#include "cli/explain_output.hpp"
#include "cli/phrases.hpp"

namespace lookback::cli {
namespace {

using analysis::State;

// Fewer could all be chance.
constexpr std::uint64_t kFewestSamples = 3;

bool is_notable(Duration part, const analysis::Activity& activity) {
  return part > Duration{} && part >= activity.stretch.length() / 10;
}

std::string in_function(const std::string& function) {
  return function.empty() ? "" : " in " + function;
}

std::string hottest_clause(const analysis::Hotspots& spots) {
  if (spots.total < kFewestSamples || spots.functions.empty()) return "";
  const analysis::Hotspots::Spot& top = spots.functions.front();
  const char* const how = top.weight * 2 > spots.total ? "mostly" : "more than anywhere else";
  return fmt::format(", {} in {}", how, top.functions.front());
}

std::string rival_clause(const analysis::Activity& activity) {
  if (activity.rivals.empty()) return "";
  const analysis::Rival& rival = activity.rivals.front();
  if (rival.total < activity.time[State::preempted] / 4) return "";
  return fmt::format(", and {} had its CPU for {}", thread_text(rival.thread), brief(rival.total));
}

bool is_nearly_all(Duration part, Duration whole) { return part >= whole - whole / 20; }

std::string where_clause(const analysis::Finding& finding) {
  if (finding.path.empty()) return "";
  if (is_nearly_all(finding.time_in_path, finding.time)) return " inside " + finding.path.back();
  return fmt::format(" ({} of it inside {})", brief(finding.time_in_path), finding.path.back());
}

// What a thread did, to follow "it" or the thread's name.
std::string doing_clause(const analysis::Link& link) {
  const analysis::Finding& finding = link.finding;
  const std::string time = brief(finding.time);
  const std::string where = where_clause(finding);
  if (finding.by_page_faults) {
    return fmt::format("took {} in {}{}{}",
                       capture::count_text(link.activity.page_faults.total, "page fault"), time,
                       where, hottest_clause(link.activity.page_faults));
  }
  if (finding.wait) {
    return fmt::format("waited {}{} for {}", brief(finding.wait->total),
                       where.empty() ? in_function(finding.wait->function) : where,
                       lock_text(finding.wait->lock));
  }
  switch (finding.state) {
    case State::running:
      return fmt::format("ran for {}{}{}{}", link.activity.running_is_estimated ? "about " : "",
                         time, where, hottest_clause(link.activity.samples));
    case State::preempted:
      return fmt::format("was pre-empted for {}{}{}", time, where, rival_clause(link.activity));
    case State::lock:
    case State::condition:
      return fmt::format("waited {}{} for locks", time, where);
    case State::blocked:
      return fmt::format("was asleep or blocked for {}{}", time, where);
    case State::unknown:
      break;
  }
  return fmt::format("spent {}{}, and whether it ran or waited is unknown", time, where);
}

std::string holder_clause(const analysis::LockWait& wait) {
  const analysis::Hold& hold = wait.holds.front();
  const bool is_all = hold.total >= wait.total - wait.total / 10;
  return fmt::format(", which {} held{}{}", thread_text(hold.longest.thread),
                     in_function(hold.function),
                     is_all ? "" : fmt::format(" for {} of that", brief(hold.total)));
}

std::string victims_clause(const analysis::Activity& activity) {
  const auto count = std::ranges::count_if(activity.victims, [&](const analysis::Victim& victim) {
    return victim.lock.address == activity.victims.front().lock.address &&
           is_notable(victim.total, activity);
  });
  if (count == 0) return "";
  return fmt::format("; it held {} and so kept {} waiting",
                     lock_text(activity.victims.front().lock),
                     capture::count_text(static_cast<std::uint64_t>(count), "other thread"));
}

std::string opening_clause(const analysis::Explanation& explanation) {
  const analysis::SpanSurvey::Span& span = explanation.span;
  std::string text =
      fmt::format("This {} {} {}", span.record.view().type->name,
                  span.is_open ? "had not ended after" : "took", brief(span.duration));
  if (explanation.typical_span) {
    text +=
        fmt::format(", against {} for a typical one", brief(explanation.typical_span->duration));
  }
  return text;
}

void add_unknowns(const analysis::Link& link, const analysis::Recorded& recorded,
                  std::vector<std::string>& notes) {
  const analysis::Activity& activity = link.activity;
  const auto add = [&notes](bool applies, const char* note) {
    if (applies && std::ranges::find(notes, note) == notes.end()) notes.emplace_back(note);
  };
  const bool is_unknown = is_notable(activity.time[State::unknown], activity);
  const bool runs = is_notable(activity.time[State::running], activity);
  add(activity.has_losses, "Records were lost in this time; what they would have told is unknown.");
  add(is_unknown && !recorded.sched,
      "To tell running from pre-empted and blocked, use 'lookback record --sched'.");
  add(is_unknown && recorded.sched && !activity.has_losses,
      "The unknown time lies outside the recording of this thread's switches.");
  add(activity.running_is_estimated, "The time running is estimated from samples.");
  add((is_unknown || is_notable(activity.time[State::blocked], activity)) && !recorded.locks,
      "The trace has no waits for locks. 'lookback record --locks' records them, with the holder.");
  add((is_unknown || runs) && !recorded.samples && !link.finding.by_page_faults,
      "To see which functions ran, use 'lookback record --sample 999'.");

  std::uint64_t in_kernel = 0;
  for (const analysis::Hotspots::Spot& spot : activity.samples.stacks) {
    if (spot.functions.front() == "[kernel]") in_kernel += spot.weight;
  }
  add(runs && in_kernel >= kFewestSamples && in_kernel * 2 > activity.samples.total,
      "Most samples are in the kernel. 'lookback record --sample-on page-faults' tells whether "
      "page faults are why.");

  Duration unseen = activity.time[State::preempted];
  for (const analysis::Rival& rival : activity.rivals) unseen -= rival.total;
  add(is_notable(unseen, activity),
      "Something outside the trace had the CPU, or a quota held the thread back. 'lookback record "
      "--sched --all-cpus' sees every program.");
}

}  // namespace

std::string_view state_name(State state) {
  static constexpr std::array<std::string_view, analysis::kStates.size()> kNames{
      "running", "preempted", "lock", "condition", "blocked", "unknown"};
  return kNames.at(static_cast<std::size_t>(state));
}

std::string lock_text(const analysis::Lock& lock) {
  const char* const noun = lock.kind == "read" || lock.kind == "write" ? " lock" : "";
  return fmt::format("{}{} {}", lock.kind, noun,
                     lock.name.empty() ? fmt::format("{:#x}", lock.address) : lock.name);
}

std::string thread_text(const analysis::Thread& thread) {
  return thread_text(thread.origin, thread.source);
}

std::string verdict_of(const analysis::Explanation& explanation) {
  const std::vector<analysis::Link>& chain = explanation.chain;
  const bool crosses = explanation.span.record.view().type->pairing == Pairing::id;
  std::string text = opening_clause(explanation) + ": ";
  text += !crosses                   ? "it"
          : explanation.span.is_open ? "the thread that began it"
                                     : "the thread that ended it";
  for (const analysis::Link& link : chain) {
    text += ' ' + doing_clause(link);
    const bool is_last = &link == &chain.back();
    if (!link.finding.wait || (is_last && !explanation.is_deadlock)) break;
    text += holder_clause(*link.finding.wait) + (is_last ? ": a deadlock" : " while it");
  }
  return text + (chain.size() == 1 ? victims_clause(chain.front().activity) : "") + '.';
}

std::vector<std::string> caveats_of(const analysis::Explanation& explanation) {
  std::vector<std::string> notes;
  if (explanation.span.record.view().type->pairing == Pairing::id) {
    notes.emplace_back(
        "This span may cross threads, so the thread shown may have been at other work meanwhile.");
  }
  for (const analysis::Link& link : explanation.chain) {
    add_unknowns(link, explanation.recorded, notes);
  }
  return notes;
}

}  // namespace lookback::cli
