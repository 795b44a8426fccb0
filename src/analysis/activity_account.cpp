#include "analysis/activity_account.hpp"

#include <algorithm>
#include <utility>

#include "model/keys.hpp"
#include "state/functions.hpp"

namespace lookback::analysis {
namespace {

using StackWeights = ActivityAccount::StackWeights;

constexpr std::size_t kMaxOtherSpans = 5;
// Past these, time counts for the spans further out, and waits and victims are not listed.
constexpr std::size_t kDeepestPath = 32;
constexpr std::size_t kMaxPaths = 4096;
constexpr std::size_t kMaxLocks = 4096;
constexpr std::size_t kMaxVictims = std::size_t{1} << 17;
// Usage comes at least every 50ms. Past this many slices, it leaves the earlier ones unknown.
constexpr std::size_t kMaxUnsplit = std::size_t{1} << 18;

std::vector<Hotspots::Spot> heaviest_first(
    const std::map<std::vector<std::string>, std::uint64_t>& weights) {
  std::vector<Hotspots::Spot> spots;
  spots.reserve(weights.size());
  for (const auto& [functions, weight] : weights) spots.push_back({functions, weight});
  std::ranges::stable_sort(spots, std::greater(), &Hotspots::Spot::weight);
  return spots;
}

// Stacks that differ only in their lines are one.
Hotspots hotspots_of(const StackWeights& weights) {
  std::map<std::vector<std::string>, std::uint64_t> stacks;
  std::map<std::vector<std::string>, std::uint64_t> functions;
  std::uint64_t total = 0;
  for (const auto& [stack, weight] : weights) {
    total += weight;
    if (stack == nullptr) continue;
    stacks[state::functions_in(stack)] += weight;
    functions[{std::string(state::own_function(stack))}] += weight;
  }
  return {total, heaviest_first(stacks), heaviest_first(functions)};
}

template <typename Map>
auto longest_first(const Map& map) {
  using Item = typename Map::mapped_type;
  std::vector<Item> items;
  items.reserve(map.size());
  for (const auto& [key, item] : map) items.push_back(item);
  std::ranges::stable_sort(items, std::greater(), &Item::total);
  return items;
}

}  // namespace

ActivityAccount::ActivityAccount(const Stretch& stretch, const state::Tracker& tracker)
    : activity_{stretch},
      tracker_(tracker),
      key_(model::thread_key(model::process_key(stretch.thread.origin.pid, stretch.thread.source),
                             stretch.thread.origin.tid)),
      booked_until_(stretch.from) {}

bool ActivityAccount::close_at(Time time) {
  // Only the end of a wait tells how long its lock was really held.
  if (time <= base::plus(stretch().until, stretch().length()) ||
      tracker_.locks().has_untold_hold(key_, stretch().until)) {
    return false;
  }
  if (const state::Thread* const own = tracker_.find(key_); own != nullptr && own->since) {
    on_slice(*own, *own->since, time);
  }
  return true;
}

Duration ActivityAccount::overlap(Time from, Time until) const {
  return base::between(std::max(from, stretch().from), std::min(until, stretch().until));
}

void ActivityAccount::on_slice(const state::Thread& thread, Time from, Time until) {
  if (thread.key != key_ || until < stretch().from) return;
  if (unsplit_.size() == kMaxUnsplit) unsplit_.pop_front();
  // What the scheduler says is exact, and needs no usage.
  if (!thread.scheduled && until > from)
    unsplit_.push_back({from, until, thread.state(), nullptr, nullptr});
  if (from > stretch().until) return;
  add_unknown_until(from);
  const Duration length = overlap(from, until);
  const bool is_last = until >= stretch().until;
  booked_until_ = std::min(until, stretch().until);
  if (length == Duration{} && !is_last) return;

  const Path path = present_path();
  PathTime& path_time = time_in(path);
  path_time.time[thread.state()] += length;
  WaitTotal* const entry = thread.wait ? add_to_wait(*thread.wait, length) : nullptr;
  if (!thread.scheduled && until > from)
    unsplit_.back() = {from, until, thread.state(), &path_time, entry};
  if (thread.state() == State::preempted && thread.scheduled && thread.scheduled->cpu) {
    if (const auto* rival = tracker_.running_beside(key_, *thread.scheduled->cpu))
      add_rival(*rival, from, until);
  }
  if (!is_last) return;
  activity_.last_state = thread.state();
  activity_.last_path.assign(path.begin(), path.end());
  activity_.last_awaited = thread.wait ? std::optional(thread.wait->object) : std::nullopt;
}

void ActivityAccount::add_unknown_until(Time time) {
  time = std::min(time, stretch().until);
  if (time <= booked_until_) return;
  time_in({}).time[State::unknown] += base::between(std::exchange(booked_until_, time), time);
}

ActivityAccount::Path ActivityAccount::present_path() {
  stream::SpanPath spans = tracker_.spans().path_of(key_);
  const auto is_root = [this](const stream::OpenSpan& span) {
    return span.number == stretch().span && span.from == stretch().from;
  };
  if (stretch().span && (root_depth_ >= spans.size() || !is_root(spans[root_depth_]))) {
    root_depth_ = static_cast<std::size_t>(std::ranges::find_if(spans, is_root) - spans.begin());
  }
  if (stretch().span && root_depth_ < spans.size()) {
    spans = spans.subspan(root_depth_ + 1);
  } else if (stretch().span) {
    // The stretch's span has ended or is yet to begin, or a loss took it off the path.
    while (!spans.empty() && spans.front().from < stretch().from) spans = spans.subspan(1);
  }
  Path path;
  bool is_at_work = stretch().span.has_value();
  for (const stream::OpenSpan& span : spans) {
    const model::Role role = model::role_of(*span.type);
    // What is around a resume belongs to the thread, and not to the request. One that begins in the
    // middle of the work is a step of it, like any inner span.
    if (role == model::Role::resume &&
        !(std::exchange(is_at_work, true) && span.from > stretch().from)) {
      path.clear();
      continue;
    }
    if (role == model::Role::wait || role == model::Role::trace) continue;
    if (path.size() == kDeepestPath) {
      activity_.is_shortened = true;
      break;
    }
    path.emplace_back(model::span_name_of(*span.type));
  }
  return path;
}

ActivityAccount::PathTime& ActivityAccount::time_in(Path path) {
  if (is_lost_ && path.empty()) return lost_;
  for (; paths_.size() >= kMaxPaths && !path.empty() && !paths_.contains(path); path.pop_back()) {
    activity_.is_shortened = true;
  }
  return paths_[std::move(path)];
}

void ActivityAccount::on_interval(const state::Interval& interval) {
  const Record& record = *interval.record;
  if (interval.of == state::Interval::Of::span) return consider_other_span(interval);
  if (interval.of != state::Interval::Of::instant) return;
  const bool is_own = model::thread_key(record) == key_;
  if (const auto usage = is_own ? model::usage_of(record) : std::nullopt) return take_usage(*usage);
  if (record.time > stretch().until) return;
  if (record.type->kind == Kind::lost) return take_loss(record);
  if (const auto outlier = is_own ? model::outlier_of(record) : std::nullopt) {
    const bool covers = outlier->until > stretch().from && record.time <= stretch().from;
    activity_.is_cut_outlier |= covers && outlier->is_cut;
  }
  if (!is_own || record.time < stretch().from) return;
  if (const auto sample = model::sample_of(record)) take_sample(record, *sample);
}

void ActivityAccount::take_loss(const Record& lost) {
  const auto [first, last] = model::keys_hit_by(lost);
  if (key_ < first || key_ > last || loss_of(lost).until <= stretch().from) return;
  if (model::is_from_profile_library(lost)) {
    activity_.lacks_evidence = true;
    return;
  }
  // A gap is dated by the record before it, which may be the stretch's own last.
  if (lost.time >= stretch().until) return;
  activity_.has_losses = true;
  // Paths start afresh at the begin of the stretch's span.
  if (!model::may_hide_edge(lost) || (stretch().span && lost.time < stretch().from)) return;
  add_unknown_until(lost.time);
  is_lost_ = true;
}

void ActivityAccount::take_usage(const model::Usage& usage) {
  std::vector<UsageSlice> splits;
  std::vector<Unsplit> covered;
  Duration unseen = base::between(usage.from, usage.until);
  Duration inside{};
  for (const Unsplit& slice : unsplit_) {
    Unsplit part = slice;
    part.from = std::max(slice.from, usage.from);
    part.until = std::min(slice.until, usage.until);
    if (part.until <= part.from) continue;
    splits.push_back({base::between(part.from, part.until), slice.state != State::unknown});
    unseen -= splits.back().length;
    inside += std::max(overlap(part.from, part.until), {});
    covered.push_back(part);
  }
  while (!unsplit_.empty() && unsplit_.front().until <= usage.until) unsplit_.pop_front();
  if (!unsplit_.empty()) unsplit_.front().from = std::max(unsplit_.front().from, usage.until);
  // A reading that is mostly about other time would be a guess.
  if (inside < base::between(usage.from, usage.until) / 4 || inside == Duration{}) return;
  splits.push_back({std::max(unseen, {}), false});
  split_usage(usage, splits);
  for (std::size_t at = 0; at < covered.size(); ++at) {
    const Duration length = overlap(covered[at].from, covered[at].until);
    if (covered[at].path != nullptr && length > Duration{}) apply(covered[at], splits[at], length);
  }
  UsageCounts& counts = activity_.usage ? *activity_.usage : activity_.usage.emplace();
  counts.voluntary_switches += usage.voluntary_switches;
  counts.minor_faults += usage.minor_faults;
  counts.major_faults += usage.major_faults;
}

// Moves the time of a slice, of which `inside` is in the stretch, to the states that usage gave it.
void ActivityAccount::apply(const Unsplit& slice, const UsageSlice& split, Duration inside) {
  Duration left = inside;
  for (const State state : kStates) {
    const Duration time = std::min(share_of(split.time[state], inside, split.length), left);
    left -= time;
    slice.path->time[slice.state] -= time;
    slice.path->time[state] += time;
    if (slice.wait == nullptr) continue;
    slice.wait->total -= time;
    if (state == State::running) slice.wait->on_cpu += time;
  }
  if (split.is_wait) return;
  // Rounding leaves a few nanoseconds.
  slice.path->time[State::unknown] -= left;
  slice.path->time[State::running] += left;
  slice.path->explained += split.time[State::running] + split.time[State::faulting];
}

void ActivityAccount::take_sample(const Record& record, const model::Sample& sample) {
  if (sample.is_page_fault()) page_faults_[record.stack] += sample.period;
  if (sample.shows_cpu_use()) ++samples_[record.stack];
  const state::Thread* const thread = tracker_.find(key_);
  if (!sample.is_in_nanoseconds() || thread == nullptr || thread->state() != State::unknown) return;
  Duration& sampled = time_in(present_path()).sampled;
  const auto room = static_cast<std::uint64_t>((stretch().length() - sampled).count());
  sampled += Duration(std::min(sample.period, room));
}

// A culprit lets its victim go before its own span ends, so that may end a little later.
void ActivityAccount::consider_other_span(const state::Interval& span) {
  const Record& record = *span.record;
  if (overlap(span.from, span.until) <= stretch().length() / 2 ||
      span.until > base::plus(stretch().until, stretch().length()) ||
      activity_.meanwhile.size() == kMaxOtherSpans || record.type->pairing != Pairing::thread ||
      model::role_of(record) == model::Role::wait || model::role_of(record) == model::Role::trace ||
      model::process_key(record) != model::process_of(key_) || model::thread_key(record) == key_) {
    return;
  }
  activity_.meanwhile.push_back({{*record.origin, record.source},
                                 record.type->name,
                                 base::between(span.from, span.until),
                                 span.until});
}

void ActivityAccount::on_cpu_left(const state::Thread& thread, std::uint32_t cpu, Time until) {
  const state::Thread* const own = tracker_.find(key_);
  if (own == nullptr || !own->since || !own->scheduled || own->scheduled->cpu != cpu) return;
  if (own->state() == State::preempted) add_rival(thread, *own->since, until);
}

void ActivityAccount::add_rival(const state::Thread& rival, Time from, Time until) {
  const Duration length = overlap(std::max(from, rival.last_switch.time()), until);
  if (length <= Duration{}) return;
  const Rival fresh{{*rival.last_switch.view().origin, rival.source}};
  rivals_.try_emplace(rival.origin.tid, fresh).first->second.total += length;
}

void ActivityAccount::on_hold(const state::Thread& waiter, const state::Wait& wait, Time until) {
  const Duration length = overlap(wait.held_since, until);
  if (!wait.holder || length < Duration{} ||
      model::process_of(waiter.key) != model::process_of(key_))
    return;
  const state::Holder& holder = *wait.holder;
  if (WaitTotal* const entry = waiter.key == key_ ? add_to_wait(wait, {}) : nullptr) {
    const Time from = std::max(wait.held_since, stretch().from);
    const Stretch held{thread_with(holder.tid, holder.pid), from, from + length};
    auto hold = std::ranges::find_if(entry->holds, [&](const Hold& each) {
      return each.longest.thread.origin.tid == holder.tid && each.function == holder.function;
    });
    if (hold == entry->holds.end()) hold = entry->holds.insert(hold, {held, holder.function});
    hold->total += length;
    if (length > hold->longest.length()) hold->longest = held;
  } else if (waiter.key != key_ && holder.tid == stretch().thread.origin.tid &&
             length > Duration{} && wait.object.is_lock()) {
    activity_.is_shortened |= victims_.size() == kMaxVictims;
    if (victims_.size() == kMaxVictims) return;
    const Victim fresh{thread_with(waiter.origin.tid), wait.object};
    victims_.try_emplace({waiter.origin.tid, wait.object.address}, fresh).first->second.total +=
        length;
  }
}

WaitTotal* ActivityAccount::add_to_wait(const state::Wait& wait, Duration length) {
  std::pair key(wait.object, wait.function);
  auto found = waits_.find(key);
  if (found == waits_.end()) {
    activity_.is_shortened |= waits_.size() == kMaxLocks;
    if (waits_.size() == kMaxLocks) return nullptr;
    const WaitTotal fresh{.object = wait.object, .function = std::string(wait.function)};
    found = waits_.emplace(std::move(key), WaitEntry{fresh}).first;
  }
  WaitEntry& entry = found->second;
  if (std::exchange(entry.latest, wait.begin.time()) != wait.begin.time()) {
    ++entry.total.count;
    entry.latest_length = {};
  }
  entry.total.total += length;
  entry.latest_length += length;
  if (entry.latest_length > entry.longest) {
    entry.longest = entry.latest_length;
    const Stack* const stack = wait.begin.view().stack;
    entry.total.through = state::library_entry(stack);
    entry.total.stack = state::functions_in(stack);
  }
  return &entry.total;
}

ThreadName ActivityAccount::thread_with(std::uint32_t tid, std::uint32_t pid) const {
  const ThreadName& own = stretch().thread;
  if (pid == 0) pid = own.origin.pid;
  ThreadName name{{pid, tid, pid == own.origin.pid ? own.origin.process : ""}, own.source};
  if (const state::Thread* const known =
          tracker_.find(model::thread_key(model::process_key(pid, own.source), tid))) {
    name.origin.thread = known->origin.thread;
    if (pid != own.origin.pid) name.origin.process = known->origin.process;
  }
  return name;
}

// Samples show that the thread ran, where nothing else tells its state.
void ActivityAccount::add_part(SpanPart part, const PathTime& time) {
  part.time = time.time;
  const Duration ran = std::clamp(time.sampled - time.explained, {}, part.time[State::unknown]);
  part.time[State::unknown] -= ran;
  part.time[State::running] += ran;
  if (ran > (activity_.usage ? stretch().length() / 10 : Duration{}))
    activity_.running_is_estimated = true;
  activity_.time += part.time;
  if (part.time.sum() > Duration{}) activity_.parts.push_back(std::move(part));
}

Activity ActivityAccount::finish() {
  add_unknown_until(stretch().until);
  for (const auto& [path, time] : paths_) add_part({.path = {path.begin(), path.end()}}, time);
  add_part({.path = {}, .is_lost = true}, lost_);
  std::ranges::stable_sort(activity_.parts, std::greater(),
                           [](const SpanPart& part) { return part.time.sum(); });
  for (auto& [key, entry] : waits_) {
    WaitTotal& wait = activity_.waits.emplace_back(std::move(entry.total));
    for (Hold& hold : wait.holds) {
      hold.total = std::min(hold.total, wait.total);
      // The holder's first record may come after its hold.
      ThreadName& holder = hold.longest.thread;
      if (holder.origin.thread.empty()) holder = thread_with(holder.origin.tid, holder.origin.pid);
    }
    std::ranges::stable_sort(wait.holds, std::greater(), &Hold::total);
  }
  // A thread that this one kept waiting is no suspect.
  std::erase_if(activity_.meanwhile, [this](const OtherSpan& span) {
    const auto victim = victims_.lower_bound({span.thread.origin.tid, 0});
    return victim != victims_.end() && victim->first.first == span.thread.origin.tid;
  });
  std::ranges::stable_sort(activity_.waits, std::greater(),
                           [](const WaitTotal& wait) { return wait.total + wait.on_cpu; });
  activity_.victims = longest_first(victims_);
  activity_.rivals = longest_first(rivals_);
  activity_.samples = hotspots_of(samples_);
  activity_.page_faults = hotspots_of(page_faults_);
  return std::move(activity_);
}

}  // namespace lookback::analysis
