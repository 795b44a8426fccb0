#include "analysis/activity.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <unordered_map>
#include <utility>

#include "analysis/functions.hpp"
#include "analysis/span_path.hpp"
#include "model/durations.hpp"
#include "model/profiling.hpp"

namespace lookback::analysis {
namespace {

constexpr std::size_t kMaxOtherSpans = 5;
constexpr std::size_t kMaxNamedThreads = std::size_t{1} << 17;
// Waits for further locks count in State::lock, and are not listed.
constexpr std::size_t kMaxLocks = 4096;

using StackWeights = std::unordered_map<const Stack*, std::uint64_t>;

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
    std::vector<std::string> names;
    for (const Stack* at = stack; at != nullptr; at = at->caller) {
      names.emplace_back(at->frame->function);
    }
    stacks[names] += weight;
    functions[{std::string(own_function(stack))}] += weight;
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

// Follows one thread from the start of the source, and keeps accounts inside the stretch.
class Follower {
 public:
  explicit Follower(const Stretch& stretch)
      : activity_{stretch},
        pid_(stretch.thread.origin.pid),
        tid_(stretch.thread.origin.tid),
        now_(stretch.from),
        locks_([this](std::uint32_t waiter, const LockTracker::Wait& wait, Time until) {
          take_hold(waiter, wait, until);
        }) {}
  Follower(const Follower&) = delete;
  Follower& operator=(const Follower&) = delete;

  // False once no later record can matter.
  bool take(const Record& record) {
    const Stretch& stretch = activity_.stretch;
    if (record.source != stretch.thread.source) return true;
    const bool in_process = record.origin->pid == pid_;
    if (record.time > stretch.until) {
      close();
      // Only the end of a wait tells how long its lock was really held.
      if (!locks_.is_pending(tid_, stretch.until)) return false;
    } else {
      advance(record.time);
      if (model::is_from_kernel(record)) {
        take_from_kernel(record);
      } else if (in_process) {
        take_from_program(record);
      }
    }
    if (in_process) {
      note_name(*record.origin);
      locks_.observe(record);
    }
    return true;
  }

  Activity finish() {
    close();
    locks_.finish(activity_.stretch.until);
    path_.summarise(activity_);
    for (auto& [key, wait] : waits_) {
      for (Hold& hold : wait.holds) name(hold.longest.thread);
      std::ranges::stable_sort(wait.holds, std::greater(), &Hold::total);
    }
    for (auto& [key, victim] : victims_) name(victim.thread);
    activity_.waits = longest_first(waits_);
    activity_.victims = longest_first(victims_);
    activity_.rivals = longest_first(rivals_);
    activity_.samples = hotspots_of(samples_);
    activity_.page_faults = hotspots_of(page_faults_);
    return std::move(activity_);
  }

 private:
  [[nodiscard]] bool is_inside(const Record& record) const {
    return record.time >= activity_.stretch.from;
  }
  [[nodiscard]] bool is_own(const Record& record) const {
    return record.origin->tid == tid_ && record.origin->pid == pid_;
  }

  [[nodiscard]] State state() const {
    const LockTracker::Wait* const wait = locks_.wait_of(tid_);
    if (wait == nullptr) return scheduled_;
    return wait->lock.is_condition() ? State::condition : State::lock;
  }

  // Books the time since the record before.
  void advance(Time time) {
    if (time <= now_) return;
    const Duration passed = model::between(std::exchange(now_, time), time);
    path_.account().time[state()] += passed;
    if (const LockTracker::Wait* wait = locks_.wait_of(tid_)) {
      if (LockWait* entry = entry_for(*wait)) entry->total += passed;
    } else if (scheduled_ == State::preempted) {
      if (const auto rival = on_cpu_.find(cpu_); rival != on_cpu_.end()) {
        const Thread thread{rival->second, activity_.stretch.thread.source};
        rivals_.try_emplace(rival->second.tid, Rival{thread}).first->second.total += passed;
      }
    }
  }

  void close() {
    if (std::exchange(is_closed_, true)) return;
    advance(activity_.stretch.until);
    activity_.last_state = state();
    activity_.last_path = path_.names();
    if (const LockTracker::Wait* wait = locks_.wait_of(tid_)) {
      activity_.last_lock = wait->lock;
      entry_for(*wait);
    }
  }

  void take_from_kernel(const Record& record) {
    if (record.type->kind == Kind::lost) {
      // Such a loss belongs to a CPU, so any thread's switches may be among it.
      blind_until_ = std::max(blind_until_, loss_of(record).until);
      if (blind_until_ >= activity_.stretch.from) activity_.has_losses = true;
      scheduled_ = State::unknown;
      on_cpu_.clear();
    } else if (record.type->kind == Kind::sched && record.time >= blind_until_) {
      take_switch(record);
    } else if (record.type->kind == Kind::sample && is_own(record) && is_inside(record)) {
      take_sample(record);
    } else if (record.type->name == model::kExitName) {
      std::erase_if(on_cpu_, [&](const auto& cpu) { return cpu.second.tid == record.origin->tid; });
      if (is_own(record)) scheduled_ = State::unknown;
    }
  }

  void take_switch(const Record& record) {
    const std::string_view label = model::text_in(record, "state");
    const std::uint64_t cpu = model::number_in(record, "cpu");
    const State next = label == "running"     ? State::running
                       : label == "preempted" ? State::preempted
                                              : State::blocked;
    if (next == State::running) {
      on_cpu_[cpu] = *record.origin;
    } else if (const auto last = on_cpu_.find(cpu);
               last != on_cpu_.end() && last->second.tid == record.origin->tid) {
      on_cpu_.erase(last);
    }
    if (!is_own(record)) return;
    scheduled_ = next;
    cpu_ = cpu;
  }

  void take_sample(const Record& record) {
    const std::string_view event = model::text_in(record, "on");
    const std::uint64_t period = model::number_in(record, "period");
    if (event == "page-faults") page_faults_[record.stack] += period;
    if (event == model::kCpuClock || event == "cycles") ++samples_[record.stack];
    if (event == model::kCpuClock && state() == State::unknown) {
      Duration& sampled = path_.account().sampled;
      const auto room = static_cast<std::uint64_t>((activity_.stretch.length() - sampled).count());
      sampled += Duration(std::min(period, room));
    }
  }

  void take_from_program(const Record& record) {
    const EventType& type = *record.type;
    const Stretch& stretch = activity_.stretch;
    if (type.kind == Kind::lost) {
      if (record.origin->tid != 0 && !is_own(record)) return;
      const bool matters = loss_of(record).until > stretch.from;
      activity_.has_losses = activity_.has_losses || matters;
      matters ? path_.lose_track() : path_.restart();
    } else if (type.pairing != Pairing::thread || type.name == model::kLockName) {
      return;
    } else if (!is_own(record)) {
      consider_other_span(record);
    } else if (type.kind == Kind::begin && record.time == stretch.from &&
               record.span == stretch.span) {
      path_.restart();
    } else {
      path_.observe(record);
    }
  }

  void consider_other_span(const Record& end) {
    const Stretch& stretch = activity_.stretch;
    if (!end.duration || !is_inside(end) || activity_.meanwhile.size() == kMaxOtherSpans) return;
    if (std::min(*end.duration, model::between(stretch.from, end.time)) <= stretch.length() / 2)
      return;
    activity_.meanwhile.push_back(
        {{*end.origin, end.source}, end.type->name, *end.duration, end.time});
  }

  void take_hold(std::uint32_t waiter, const LockTracker::Wait& wait, Time until) {
    const Stretch& stretch = activity_.stretch;
    const Stretch held{thread_with(wait.holder_tid), std::max(wait.held_since, stretch.from),
                       std::min(until, stretch.until)};
    if (held.length() < Duration{}) return;
    if (waiter == tid_) {
      if (LockWait* entry = entry_for(wait)) add_hold(*entry, held, wait.holder_function);
    } else if (wait.holder_tid == tid_ && held.length() > Duration{} &&
               victims_.size() < kMaxNamedThreads) {
      const Victim fresh{thread_with(waiter), wait.lock};
      victims_.try_emplace({waiter, wait.lock.address}, fresh).first->second.total += held.length();
    }
  }

  static void add_hold(LockWait& wait, const Stretch& held, const std::string& function) {
    auto hold = std::ranges::find_if(wait.holds, [&](const Hold& each) {
      return each.longest.thread.origin.tid == held.thread.origin.tid && each.function == function;
    });
    if (hold == wait.holds.end()) hold = wait.holds.insert(hold, {held, function});
    hold->total += held.length();
    if (held.length() > hold->longest.length()) hold->longest = held;
  }

  LockWait* entry_for(const LockTracker::Wait& wait) {
    const std::pair key(wait.lock.address, wait.function);
    if (const auto found = waits_.find(key); found != waits_.end()) return &found->second;
    if (waits_.size() >= kMaxLocks) return nullptr;
    return &waits_.emplace(key, LockWait{wait.lock, wait.function}).first->second;
  }

  [[nodiscard]] Thread thread_with(std::uint32_t tid) const {
    const Thread& own = activity_.stretch.thread;
    return {{.pid = pid_, .tid = tid, .process = own.origin.process}, own.source};
  }

  void note_name(const Origin& origin) {
    if (origin.thread.empty()) return;
    if (names_.size() >= kMaxNamedThreads) names_.clear();
    std::string& known = names_[origin.tid];
    if (known != origin.thread) known = origin.thread;
  }

  void name(Thread& thread) { thread.origin.thread = names_[thread.origin.tid]; }

  Activity activity_;
  std::uint32_t pid_;
  std::uint32_t tid_;
  Time now_;  // time up to here is booked
  bool is_closed_ = false;

  SpanPath path_;
  LockTracker locks_;
  State scheduled_ = State::unknown;
  std::uint64_t cpu_ = 0;
  Time blind_until_ = Time::min();
  std::map<std::uint64_t, Origin> on_cpu_;
  std::unordered_map<std::uint32_t, std::string> names_;  // by tid

  std::map<std::pair<std::uint64_t, std::string>, LockWait> waits_;    // by lock and function
  std::map<std::pair<std::uint32_t, std::uint64_t>, Victim> victims_;  // by tid and lock
  std::map<std::uint32_t, Rival> rivals_;                              // by tid
  StackWeights samples_;
  StackWeights page_faults_;
};

}  // namespace

std::vector<Activity> find_activities(Source& source, const std::vector<Stretch>& stretches) {
  std::deque<Follower> followers;
  std::vector<Follower*> reading;
  reading.reserve(stretches.size());
  for (const Stretch& stretch : stretches) reading.push_back(&followers.emplace_back(stretch));
  while (!reading.empty()) {
    const Record* const record = source.next();
    if (record == nullptr) break;
    std::erase_if(reading, [record](Follower* follower) { return !follower->take(*record); });
  }
  std::vector<Activity> activities;
  activities.reserve(followers.size());
  for (Follower& follower : followers) activities.push_back(follower.finish());
  return activities;
}

}  // namespace lookback::analysis
