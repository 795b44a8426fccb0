#include "analysis/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.hpp"

namespace lookback::analysis {
namespace {

// Fewer could all be chance.
constexpr std::uint64_t kFewestSamples = 3;

bool is_notable(Duration part, const Activity& activity) {
  return part > Duration{} && part >= activity.stretch.length() / 10;
}

std::string in_function(const std::string& function) {
  return function.empty() ? "" : " in " + function;
}

std::string hottest_clause(const Hotspots& spots, bool names_few = false) {
  if (spots.functions.empty()) return "";
  const Hotspots::Spot& top = spots.functions.front();
  if (spots.total < kFewestSamples) {
    if (!names_few || top.weight != spots.total) return "";
    return fmt::format(", and its {} in {}", spots.total == 1 ? "one sample is" : "two samples are",
                       top.functions.front());
  }
  const char* const how = top.weight * 2 > spots.total ? "mostly" : "more than anywhere else";
  return fmt::format(", {} in {}", how, top.functions.front());
}

std::string rival_clause(const Activity& activity) {
  if (activity.rivals.empty()) return "";
  const Rival& rival = activity.rivals.front();
  if (rival.total < activity.time[State::preempted] / 4) return "";
  return fmt::format(", and {} had its CPU for {}", thread_text(rival.thread),
                     base::duration_text(rival.total));
}

bool is_nearly_all(Duration part, Duration whole) { return part >= whole - whole / 20; }

std::string where_clause(const Finding& finding) {
  if (finding.path.empty()) return "";
  if (is_nearly_all(finding.time_in_path, finding.time)) return " inside " + finding.path.back();
  return fmt::format(" ({} of it inside {})", base::duration_text(finding.time_in_path),
                     finding.path.back());
}

// "std::future<int>::get" gives "std::future::get".
std::string without_arguments(const std::string& function) {
  std::string name;
  int depth = 0;
  for (const char letter : function) {
    depth += letter == '<' ? 1 : 0;
    if (depth == 0) name += letter;
    depth -= letter == '>' && depth != 0 ? 1 : 0;
  }
  return depth == 0 ? name : function;
}

// The function that a library was entered by says more than any of those inside it.
std::string callers_clause(const WaitTotal& wait) {
  if (wait.function.empty()) return "";
  const bool is_telling = !wait.through.empty() && wait.through.find("+0x") == std::string::npos &&
                          !wait.through.starts_with("__") && wait.through != wait.object.call;
  return fmt::format(", called from {}{}", wait.function,
                     is_telling ? " through " + without_arguments(wait.through) : "");
}

std::string waited_clause(const Finding& finding, const WaitTotal& wait) {
  const std::string where = where_clause(finding);
  const std::string time = base::duration_text(wait.total);
  const Awaited& object = wait.object;
  if (object.call.empty()) {
    return fmt::format("waited {}{} {}", time, where.empty() ? in_function(wait.function) : where,
                       wait_clause(object));
  }
  const std::string times =
      wait.count > 1 ? fmt::format(" ({} times)", base::count_text(wait.count)) : "";
  if (object.is_lock())
    return fmt::format("waited {}{}{} {}", time, times, in_function(wait.function),
                       wait_clause(object));
  if (finding.state == State::running) {
    return fmt::format("ran for {} in {}{}{}", base::duration_text(wait.on_cpu),
                       awaited_text(object), times, callers_clause(wait));
  }
  std::string text =
      fmt::format("waited {} {}{}{}", time, wait_clause(object), times, callers_clause(wait));
  if (object.holder_pid != 0)
    text += fmt::format(", while process {} had that lock", object.holder_pid);
  if (!object.outside_waker.empty())
    text += fmt::format(", until {}, which was not recorded, woke it", object.outside_waker);
  if (wait.holds.empty() && wait.total < finding.time - finding.time / 4)
    text += fmt::format(", and {} elsewhere", base::duration_text(finding.time - wait.total));
  return text;
}

std::string faults_clause(const Link& link) {
  const Activity& activity = link.activity;
  const UsageCounts counts = activity.usage.value_or(UsageCounts{});
  const bool is_by_usage = link.finding.state == State::faulting;
  const std::uint64_t count =
      is_by_usage ? counts.minor_faults + counts.major_faults : activity.page_faults.total;
  return fmt::format(
      "took {}{} in {}{}{}{}", base::count_text(count, "page fault"),
      is_by_usage && counts.major_faults != 0
          ? fmt::format(" ({} read from disk)", base::count_text(counts.major_faults))
          : "",
      is_by_usage ? "about " : "", base::duration_text(link.finding.time),
      where_clause(link.finding),
      is_by_usage ? hottest_clause(activity.samples, true) : hottest_clause(activity.page_faults));
}

// Waits below the threshold have no records, but usage counts them.
std::string short_waits_clause(const Activity& activity) {
  constexpr std::uint64_t kMany = 10;
  if (!activity.usage || activity.usage->voluntary_switches < kMany) return "";
  return fmt::format(", in {}", base::count_text(activity.usage->voluntary_switches, "short wait"));
}

// What a thread did, to follow "it" or the thread's name.
std::string doing_clause(const Link& link, bool is_last) {
  const Finding& finding = link.finding;
  const std::string time = base::duration_text(finding.time);
  const std::string where = where_clause(finding);
  if (finding.by_page_faults) return faults_clause(link);
  if (finding.wait) return waited_clause(finding, *finding.wait);
  switch (finding.state) {
    case State::running:
      return fmt::format("ran for {}{}{}{}", link.activity.running_is_estimated ? "about " : "",
                         time, where,
                         hottest_clause(link.activity.samples, link.activity.usage.has_value()));
    case State::preempted:
      return fmt::format("was pre-empted for {}{}{}", time, where, rival_clause(link.activity));
    case State::lock:
    case State::condition:
      return fmt::format("waited {}{} for locks", time, where);
    case State::blocked:
      return fmt::format("was asleep or blocked for {}{}{}", time, where,
                         short_waits_clause(link.activity));
    case State::queued:
      return fmt::format("was queued for {}", time);
    case State::faulting:
    case State::unknown:
      break;
  }
  if (!link.actor) return fmt::format("spent {} where no record shows which thread had it", time);
  return fmt::format("spent {}{}{}", time, where,
                     is_last ? ", and whether it ran or waited is unknown" : "");
}

std::string holder_clause(const WaitTotal& wait) {
  const Hold& hold = wait.holds.front();
  if (wait.object.kind == model::WaitKind::join)
    return fmt::format(", for {} to end", thread_text(hold.longest.thread));
  if (!wait.object.is_lock())
    return fmt::format(", until {} woke it", thread_text(hold.longest.thread));
  const bool is_all = hold.total >= wait.total - wait.total / 10;
  return fmt::format(", which {} held{}{}", thread_text(hold.longest.thread),
                     in_function(hold.function),
                     is_all ? "" : fmt::format(" for {} of that", base::duration_text(hold.total)));
}

std::string actor_text(const Link& link) {
  return (link.actor ? thread_text(*link.actor) : "another thread") +
         (link.is_inferred ? " (inferred)" : "");
}

// Leads from what one link did to the subject of the next one's doing_clause().
std::string joining_clause(const Link& link, const Link& next) {
  if (next.is_meanwhile) {
    return fmt::format(", while {}{}", actor_text(next),
                       next.others.empty() ? "" : fmt::format(" worked on {} and", next.others));
  }
  const Hold* const hold = main_hold(link.finding);
  if (next.finding.state == State::queued) {
    const bool is_peer = next.via >= Via::connection && next.actor;
    return fmt::format(", for {}{} that",
                       is_peer ? "a call to " + next.actor->origin.process : "work",
                       next.is_inferred ? " (inferred)" : "");
  }
  if (link.finding.wait && hold != nullptr && next.actor &&
      hold->longest.thread.origin.tid == next.actor->origin.tid)
    return holder_clause(*link.finding.wait) +
           (link.finding.wait->object.is_lock() ? " while it" : "; meanwhile that thread");
  return fmt::format(", {} {}, which", link.finding.wait ? "for" : "calling", actor_text(next));
}

std::string victims_clause(const Activity& activity) {
  const auto count = std::ranges::count_if(activity.victims, [&](const Victim& victim) {
    return victim.object.address == activity.victims.front().object.address &&
           is_notable(victim.total, activity);
  });
  if (count == 0) return "";
  return fmt::format("; it held {} and so kept {} waiting",
                     awaited_text(activity.victims.front().object),
                     base::count_text(static_cast<std::uint64_t>(count), "other thread"));
}

std::string opening_clause(const Explanation& explanation) {
  const SpanSurvey::Span& span = explanation.span;
  std::string text = fmt::format("This {} {} {}", span.record.view().type->name,
                                 span.is_open ? "had not ended after" : "took",
                                 base::duration_text(span.duration));
  if (explanation.typical_span) {
    text += fmt::format(", against {} for a typical one",
                        base::duration_text(explanation.typical_span->duration));
  }
  return text;
}

template <class Add>
void add_gaps_in_evidence(const Link& link, Add add) {
  const Activity& activity = link.activity;
  const bool is_unknown = is_notable(activity.time[State::unknown], activity);
  Duration unnamed = activity.time[State::blocked];
  for (const WaitTotal& wait : activity.waits)
    unnamed -= wait.object.state() == State::blocked ? wait.total : Duration{};
  const bool is_unnamed = is_notable(unnamed, activity);
  const bool may_lack = activity.lacks_evidence || activity.is_cut_outlier;
  add(activity.is_cut_outlier,
      "This span was kept as an outlier, and not all of its records had room.");
  add(may_lack && (is_unknown || is_unnamed), "The ring has overwritten evidence from this time.");
  add(is_unnamed,
      "Some of the blocked time has no recorded wait. Those waits were shorter than the threshold, "
      "or were calls that no wrapper sees, such as those inside libc.");
  add(is_unknown && !activity.has_losses,
      "Usage is recorded only when a thread writes its next record inside a span, so some of the "
      "time is unknown.");
  add(activity.running_is_estimated, "The time running is estimated from samples.");
  add(link.finding.state == State::preempted && activity.rivals.empty(),
      "Other threads or programs had the CPU, or a quota held the thread back.");
}

void add_unknowns(const Link& link, std::vector<std::string>& notes) {
  const Recorded& recorded = link.recorded;
  const Activity& activity = link.activity;
  const auto add = [&notes](bool applies, const char* note) {
    if (applies && std::ranges::find(notes, note) == notes.end()) notes.emplace_back(note);
  };
  const bool is_unknown = is_notable(activity.time[State::unknown], activity);
  const bool runs = is_notable(activity.time[State::running], activity);
  add(activity.has_losses, "Records were lost in this time; what they would have told is unknown.");
  add(activity.is_shortened,
      "Spans nest too deeply, or there are too many paths or locks, to list them all. The totals "
      "are exact, and the time of inner spans counts for those around them.");
  if (recorded.evidence) return add_gaps_in_evidence(link, add);
  add(is_unknown && !recorded.sched,
      "To tell running from pre-empted and blocked, start the program with 'lookback run', or use "
      "'lookback record --sched'.");
  add(is_unknown && recorded.sched && !activity.has_losses,
      "The unknown time lies outside the recording of this thread's switches.");
  add(activity.running_is_estimated, "The time running is estimated from samples.");
  add((is_unknown || is_notable(activity.time[State::blocked], activity)) && !recorded.locks,
      "Lock waits were not recorded, or there were none. 'lookback record --locks' records them, "
      "with the holder.");
  add((is_unknown || runs) && !recorded.samples && !link.finding.by_page_faults,
      "To see which functions ran, use 'lookback record --sample 999'.");

  std::uint64_t in_kernel = 0;
  for (const Hotspots::Spot& spot : activity.samples.stacks) {
    if (spot.functions.front() == "[kernel]") in_kernel += spot.weight;
  }
  add(runs && in_kernel >= kFewestSamples && in_kernel * 2 > activity.samples.total,
      "Most samples are in the kernel. 'lookback record --sample-on page-faults' tells whether "
      "page faults are why.");

  Duration unseen = activity.time[State::preempted];
  for (const Rival& rival : activity.rivals) unseen -= rival.total;
  add(is_notable(unseen, activity),
      "Something outside the trace had the CPU, or a quota held the thread back. 'lookback record "
      "--sched --all-cpus' sees every program.");
}

}  // namespace

std::string_view state_name(State state) {
  static constexpr std::array<std::string_view, kStates.size()> kNames{
      "running", "preempted", "lock", "condition", "blocked", "faulting", "queued", "unknown"};
  return kNames.at(static_cast<std::size_t>(state));
}

std::string wait_title(const Awaited& object) {
  if (!model::is_at_address(object.kind)) return object.call;
  const bool is_shared =
      object.kind == model::WaitKind::read || object.kind == model::WaitKind::write;
  return fmt::format("{}{}{}{}", model::name_of_wait(object.kind), is_shared ? " lock" : "",
                     object.name.empty() ? "" : " ", object.name);
}

std::string awaited_text(const Awaited& object) {
  const std::string title = wait_title(object);
  if (model::is_at_address(object.kind))
    return object.name.empty() ? fmt::format("{} {:#x}", title, object.address) : title;
  return object.name.empty() ? title : fmt::format("{}({})", title, object.name);
}

std::string wait_clause(const Awaited& object) {
  return (model::is_at_address(object.kind) ? "for " : "in ") + awaited_text(object);
}

std::string thread_text(const Origin& origin, const SourceLabel* source) {
  const std::string& name = origin.thread.empty() ? origin.process : origin.thread;
  return fmt::format("{} ({}/{}{})", name.empty() ? "a thread" : name, origin.pid, origin.tid,
                     source != nullptr && !source->name.empty() ? " in " + source->name : "");
}

std::string thread_text(const ThreadName& thread) {
  return thread_text(thread.origin, thread.source);
}

std::string verdict_of(const Explanation& explanation) {
  const std::vector<Link>& links = explanation.chain.links;
  const Link& own = links.front();
  const bool crosses = explanation.span.record.view().type->pairing == Pairing::id;
  const bool is_threads = crosses && own.actor && own.finding.state != State::queued;
  std::string text = opening_clause(explanation) + ": " + (is_threads ? actor_text(own) : "it");
  for (std::size_t at = 0; at < links.size(); ++at) {
    const bool is_last = at + 1 == links.size();
    text += ' ' + doing_clause(links[at], is_last);
    if (at == 0 && !is_threads && own.is_inferred && own.actor) text += " (inferred)";
    if (!is_last) text += joining_clause(links[at], links[at + 1]);
  }
  if (const auto& wait = links.back().finding.wait; wait && explanation.chain.is_deadlock)
    text += holder_clause(*wait) + ": a deadlock";
  if (links.back().finding.state == State::queued) text += ", in which no thread worked on it";
  return text + (links.size() == 1 ? victims_clause(own.activity) : "") + '.';
}

std::vector<std::string> caveats_of(const Explanation& explanation) {
  const Chain& chain = explanation.chain;
  std::vector<std::string> notes;
  const Link& own = chain.links.front();
  if (own.is_inferred ||
      (!own.actor && own.finding.state == State::unknown && !chain.has_suspension)) {
    notes.emplace_back(
        "This span may cross threads, and only LOOKBACK_RESUME tells for sure which one works on "
        "it.");
  }
  if (chain.has_suspension) {
    notes.emplace_back(
        "A coroutine or a fiber was suspended inside a LOOKBACK_RESUME, so that time is unknown. "
        "Put "
        "the macro where it is resumed.");
  }
  if (chain.in_transit > Duration{}) {
    notes.push_back(fmt::format(
        "For {} of that wait, the peer had not taken the call up yet or had answered it.",
        base::duration_text(chain.in_transit)));
  }
  for (const Link& link : chain.links) {
    if (link.actor) add_unknowns(link, notes);
  }
  return notes;
}

std::string_view via_name(Via via) {
  static constexpr std::array<std::string_view, 7> kNames{
      "own", "resume", "holder", "waker", "connection", "traceparent", "key"};
  return kNames.at(static_cast<std::size_t>(via));
}

}  // namespace lookback::analysis
