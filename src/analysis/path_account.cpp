#include "analysis/path_account.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.hpp"

namespace lookback::analysis {
namespace {

using state::Leg;
using state::PastThread;
using state::PastWait;
using stream::Period;

// A part of a path that is on one thread, and is either one wait or has no long one.
struct Leaf {
  const Leg* leg;
  Period period;
  const PastWait* wait;
  bool is_inferred;  // it, or any link that leads to it
};

void add_own_leaves(const Leg& leg, Period period, Duration least, bool is_inferred,
                    std::vector<Leaf>& leaves) {
  const auto add = [&](Time until, const PastWait* wait) {
    if (until > period.from) leaves.push_back({&leg, {period.from, until}, wait, is_inferred});
    period.from = std::max(period.from, until);
  };
  if (period.is_empty()) return;
  for (const PastWait& wait : leg.thread->waits_in(period)) {
    const Period part = wait.period.within(period);
    if (part.length() < least && part.length() < period.length()) continue;
    add(part.from, nullptr);
    add(part.until, &wait);
  }
  add(period.until, nullptr);
}

void add_leaves(const Leg& leg, Duration least, bool is_inferred, std::vector<Leaf>& leaves) {
  is_inferred |= leg.is_inferred;
  if (leg.is != Leg::Is::work) return leaves.push_back({&leg, leg.period, nullptr, is_inferred});
  Time done = leg.period.from;
  for (const Leg& inner : leg.inner) {
    add_own_leaves(leg, {done, inner.period.from}, least, is_inferred, leaves);
    add_leaves(inner, least, is_inferred, leaves);
    done = inner.period.until;
  }
  add_own_leaves(leg, {done, leg.period.until}, least, is_inferred, leaves);
}

std::vector<Leaf> leaves_of(const PathAccount::Path& path) {
  std::vector<Leaf> leaves;
  for (const Leg& leg : path.legs) add_leaves(leg, path.least.value_or(Duration{}), false, leaves);
  return leaves;
}

// "request 17", or with the longest first, "request 17 and 4 others".
std::string others_in(const Leg& queued) {
  if (queued.thread == nullptr) return "";
  std::map<std::pair<std::string_view, std::uint64_t>, Duration> times;
  for (const state::Turn& turn : queued.thread->turns_in(queued.period))
    times[{turn.name, turn.id}] += turn.period.within(queued.period).length();
  if (times.empty()) {
    Time from = queued.period.from;
    for (const PastThread::Edge& edge : queued.thread->edges_in(queued.period)) {
      if (edge.is_end && edge.request != queued.request)
        times[{edge.request->name, edge.request->id}] +=
            base::between(std::exchange(from, edge.time), edge.time);
    }
  }
  std::erase_if(times, [](const auto& each) { return each.second <= Duration{}; });
  if (times.empty()) return "";
  const auto& [longest, time] =
      *std::ranges::max_element(times, {}, [](const auto& each) { return each.second; });
  std::string name = fmt::format("{} {}", longest.first, longest.second);
  if (times.size() == 1 || time >= queued.period.length() - queued.period.length() / 5) return name;
  return fmt::format("{} and {}", name, base::count_text(times.size() - 1, "other"));
}

bool is_of(const PastWait* wait, const Finding& finding) {
  if (wait == nullptr) return !finding.wait && finding.state == State::unknown;
  return finding.wait && finding.state != State::running && wait->object == finding.wait->object &&
         wait->function == finding.wait->function;
}

// The legs that stand for the longest of the waits that the finding is about.
std::vector<const Leg*> group_behind(const std::vector<const Leg*>& group, const Finding& finding,
                                     bool is_meanwhile) {
  const Hold* const hold = main_hold(finding);
  const bool is_lock = finding.wait && finding.wait->object.is_lock();
  std::vector<const Leg*> best;
  Duration longest{};
  for (const Leg* const leg : group) {
    if (leg->is != Leg::Is::work && !is_meanwhile) continue;
    std::vector<const Leg*> run;
    for (const Leg& inner : leg->inner) {
      if (!is_of(inner.ends, finding) ||
          (is_lock && (hold == nullptr || inner.thread == nullptr ||
                       inner.thread->name.origin.tid != hold->longest.thread.origin.tid)))
        continue;
      if (!run.empty() && (is_lock || run.back()->ends != inner.ends ||
                           run.back()->period.until != inner.period.from))
        run.clear();
      run.push_back(&inner);
      if (const Duration length = base::between(run.front()->period.from, inner.period.until);
          length > longest) {
        longest = length;
        best = run;
      }
    }
  }
  // One wait of many like it stands for them all, but one short call doesn't for a long span.
  const Duration whole =
      finding.wait ? finding.wait->total /
                         static_cast<Duration::rep>(std::max<std::uint64_t>(finding.wait->count, 1))
                   : finding.time;
  return is_lock || longest >= whole / 4 ? best : std::vector<const Leg*>();
}

// Threads that wake each other in turn make a circle too, and that is no deadlock.
bool ends_in_deadlock(const std::vector<Link>& links) {
  const Hold* const hold = main_hold(links.back().finding);
  if (hold == nullptr) return false;
  const ThreadName& holder = hold->longest.thread;
  const auto circle = std::ranges::find_if(links, [&holder](const Link& link) {
    return link.actor && link.actor->origin.tid == holder.origin.tid &&
           link.actor->origin.pid == holder.origin.pid && link.actor->source == holder.source;
  });
  return circle != links.end() && std::all_of(circle, links.end(), [](const Link& link) {
           return link.finding.wait && link.finding.wait->object.needs_its_holder();
         });
}

void describe(Step& step, const Activity& activity) {
  const Finding finding = finding_for(activity, {}, false);
  step.state = finding.state;
  const Duration found = finding.wait ? finding.wait->total + finding.wait->on_cpu : finding.time;
  step.is_mixed = found < step.period.length() - step.period.length() / 10;
  if (!finding.path.empty()) step.span = finding.path.back();
  if (finding.wait && !step.awaited) {
    step.awaited = finding.wait->object;
    step.function = finding.wait->function;
  } else if (!step.awaited && finding.state == State::running &&
             !activity.samples.functions.empty()) {
    step.function = activity.samples.functions.front().functions.front();
  }
}

}  // namespace

void PathAccount::expect(const PastThread& thread, const Period& period,
                         std::optional<std::uint64_t> span) {
  const auto [place, is_new] =
      places_.try_emplace({thread.key, period.from, period.until}, stretches_.size());
  if (is_new) stretches_.push_back({thread.name, period.from, period.until});
  if (span) stretches_[place->second].span = span;
}

void PathAccount::expect(const Leg& leg) {
  if (leg.thread != nullptr && leg.is != Leg::Is::unknown) expect(*leg.thread, leg.period);
  for (const Leg& inner : leg.inner) expect(inner);
}

void PathAccount::expect(const Path& path) {
  for (const Leg& leg : path.legs) {
    if (path.least || leg.is == Leg::Is::work) expect(leg);
  }
  if (path.span) expect(*path.legs.front().thread, path.legs.front().period, path.span);
  if (!path.least) return;
  for (const Leaf& leaf : leaves_of(path)) {
    if (leaf.leg->is == Leg::Is::work && leaf.period.length() >= *path.least)
      expect(*leaf.leg->thread, leaf.period);
  }
}

void PathAccount::read(const stream::Trace& trace) {
  activities_ = find_activities(trace, stretches_);
}

const Activity* PathAccount::find(const PastThread& thread, const Period& period) const {
  const auto place = places_.find({thread.key, period.from, period.until});
  return place != places_.end() ? &activities_[place->second] : nullptr;
}

Activity PathAccount::activity_of(const Leg& leg, bool is_meanwhile) const {
  if (leg.is == Leg::Is::work || is_meanwhile) return *find(*leg.thread, leg.period);
  Activity activity{{{}, leg.period.from, leg.period.until}};
  activity.last_state = leg.is == Leg::Is::queued ? State::queued : State::unknown;
  activity.time[activity.last_state] = leg.period.length();
  activity.parts.push_back({{}, false, activity.time});
  return activity;
}

Link PathAccount::link_for(const Group& group, bool is_meanwhile, const Activity& base,
                           bool is_open, const Leg*& main) const {
  std::vector<Activity> each;
  each.reserve(group.size());
  for (const Leg* const leg : group) each.push_back(activity_of(*leg, is_meanwhile));
  Link link{each.front(), {}};
  if (group.size() > 1) {
    link.activity = {{{}, group.front()->period.from, group.back()->period.until}};
    for (const Activity& activity : each) add_activity(link.activity, activity);
  }
  const Finding& finding = link.finding = finding_for(link.activity, base, is_open);
  const auto share = [&finding](const Activity& activity) {
    if (!finding.wait) return activity.time[finding.state];
    const auto same = std::ranges::find(activity.waits, finding.wait->object, &WaitTotal::object);
    return same != activity.waits.end() ? same->total + same->on_cpu : Duration{};
  };
  main = group[static_cast<std::size_t>(std::ranges::max_element(each, {}, share) - each.begin())];
  if (main->thread != nullptr && main->is != Leg::Is::unknown)
    link.activity.stretch.thread = link.actor.emplace(main->thread->name);
  link.via = main->via;
  link.is_inferred = main->is_inferred && !is_meanwhile;
  link.is_meanwhile = is_meanwhile;
  if (is_meanwhile) link.others = others_in(*main);
  return link;
}

Chain PathAccount::chain_of(const Path& path, const Activity& base,
                            const Recordings& recorded) const {
  Chain chain;
  Group group;
  for (const Leg& leg : path.legs) {
    group.push_back(&leg);
    chain.has_suspension |= leg.is == Leg::Is::unknown && leg.via == Via::resume;
  }
  for (bool is_meanwhile = false; !group.empty();) {
    const Leg* main = nullptr;
    Link link =
        link_for(group, is_meanwhile, chain.links.empty() ? base : Activity{}, path.is_open, main);
    if (!chain.links.empty() && !link.actor && link.finding.state != State::queued) {
      if (main->is == Leg::Is::transit) chain.in_transit = link.finding.time;
      break;
    }
    if (chain.links.empty()) link.activity.stretch.thread = path.owner;
    link.recorded = recorded.in(link.actor.value_or(path.owner).source);
    const bool is_queued = link.finding.state == State::queued;
    group = !is_queued   ? group_behind(group, link.finding, is_meanwhile)
            : link.actor ? Group{main}
                         : Group{};
    is_meanwhile = is_queued;
    chain.links.push_back(std::move(link));
    if (!path.least) break;
  }
  chain.is_deadlock = ends_in_deadlock(chain.links);
  return chain;
}

std::vector<Step> PathAccount::steps_of(const Path& path) const {
  std::vector<Step> steps;
  for (const Leaf& leaf : leaves_of(path)) {
    const Leg& leg = *leaf.leg;
    Step& step = steps.emplace_back(Step{.period = leaf.period,
                                         .is_transit = leg.is == Leg::Is::transit,
                                         .via = leg.via,
                                         .is_inferred = leaf.is_inferred});
    if (leg.thread == nullptr || leg.is == Leg::Is::unknown) {
      step.state = leg.is == Leg::Is::queued ? State::queued : State::unknown;
      continue;
    }
    step.thread = leg.thread->name;
    if (leaf.wait != nullptr) {
      step.awaited = leaf.wait->object;
      step.function = leaf.wait->function;
      step.state = leaf.wait->object.state();
    }
    if (const Activity* const activity = find(*leg.thread, leaf.period)) describe(step, *activity);
    if (leg.is != Leg::Is::queued) continue;
    step.state = State::queued;
    step.others = others_in(leg);
  }
  return steps;
}

}  // namespace lookback::analysis
