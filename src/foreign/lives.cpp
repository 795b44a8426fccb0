#include "foreign/lives.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

namespace lookback::foreign {

using Phase = Life::Phase;

LifeTracker::Step LifeTracker::take(const ThreadEvent& event, Time time) {
  ++record_;
  has_namespace_ = has_namespace_ || event.is_in_namespace;
  ThreadIds ids = event.own;
  if (event.owner == Owner::on_cpu) {
    const auto found = running_.find(event.cpu);
    ids.tid = found != running_.end() ? found->second : 0;
  }
  // A program's own events have the ids of its namespace, and a tid from the CPU is only inferred.
  ids.is_pid_uncertain = ids.is_pid_uncertain || !event.is_kernel || event.owner == Owner::on_cpu;
  const bool is_running =
      !event.is_kernel || event.role == Role::switches || event.role == Role::execs;
  Life* const own = event.owner == Owner::subject
                        ? nullptr
                        : meet(ids, is_running ? Sight::running : Sight::in_kernel);
  Life* const subject = meet(event.subject, sight_of_subject(event.role));

  if (event.role == Role::switches) {
    take_switch(event, time, own);
    return {own, subject};
  }
  if (subject != nullptr && subject->phase != Phase::ended) {
    if (event.role == Role::exits) subject->phase = Phase::exiting;
    if (event.role == Role::execs) subject->phase = Phase::ended;
  }
  if (event.role == Role::execs && running_.contains(event.cpu)) running_[event.cpu] = ids.tid;
  return {event.owner == Owner::subject ? subject : own};
}

void LifeTracker::take_kernel_loss(const Loss& loss) {
  running_.clear();
  record_before_loss_ = record_;
  blind_until_ = std::max(blind_until_, loss.until);
}

const Life* LifeTracker::find(std::uint32_t tid) const {
  const auto found = latest_.find(tid);
  return found != latest_.end() ? found->second : nullptr;
}

LifeTracker::Sight LifeTracker::sight_of_subject(Role role) {
  if (role == Role::forks) return Sight::born;
  if (role == Role::describes) return Sight::listed;
  return role == Role::switches ? Sight::running : Sight::in_kernel;
}

bool LifeTracker::is_another(const Life& life, const ThreadIds& ids, Sight sight) const {
  if (life.is_pid_certain && !ids.is_pid_uncertain && ids.pid != 0 && ids.pid != life.pid)
    return true;
  const bool is_before_loss = life.last <= record_before_loss_;
  // perf has up to three events for one fork, so a fork alone doesn't show that a tid is reused.
  if (sight == Sight::born) return life.phase != Phase::alive || is_before_loss;
  return life.phase == Phase::ended &&
         (sight == Sight::running || (sight == Sight::in_kernel && is_before_loss));
}

Life* LifeTracker::meet(const ThreadIds& ids, Sight sight) {
  if (ids.tid == 0) return nullptr;
  Life*& life = latest_[ids.tid];
  if (life == nullptr || is_another(*life, ids, sight)) {
    // Where the exit is not in the trace, this is the first record that shows it.
    if (life != nullptr && life->phase == Phase::alive) life->last = record_;
    if (life != nullptr) life->phase = Phase::ended;
    life = &lives_.emplace_back(Life{.number = lives_.size(), .tid = ids.tid, .last = record_});
  }
  if (!ids.name.empty()) life->name = ids.name;
  if (ids.pid != 0 && !life->is_pid_certain) {
    life->pid = ids.pid;
    life->is_pid_certain = !ids.is_pid_uncertain;
  }
  if (life->phase == Phase::doubtful && sight == Sight::running) life->phase = Phase::alive;
  if (sight != Sight::listed && (life->phase == Phase::alive || life->phase == Phase::exiting)) {
    life->last = record_;
  }
  return life;
}

void LifeTracker::take_switch(const ThreadEvent& event, Time time, Life* previous) {
  ++switches_;
  if (const auto found = running_.find(event.cpu);
      found != running_.end() && found->second != event.own.tid) {
    ++unexpected_switches_;
  }
  if (time >= blind_until_) running_[event.cpu] = event.subject.tid;

  states_.see(event.state);
  if (previous == nullptr) return;
  previous->state = event.state;
  if (states_.is_dead(event.state)) {
    previous->phase = Phase::ended;
  } else if (states_.may_be_dead(event.state)) {
    previous->phase = previous->phase == Phase::exiting ? Phase::ended : Phase::doubtful;
  }
}

Survey LifeTracker::finish() && {
  Survey survey;
  for (const Life& life : lives_) {
    // A thread's last switch is missing where perf follows only some threads, since it lets go of
    // one that exits. Such a thread ends with its last record.
    if (life.phase == Phase::doubtful ? states_.was_dead(life.state) : life.phase != Phase::alive) {
      survey.ends.push_back({life.last, life.number});
    }
  }
  std::ranges::sort(survey.ends);
  survey.lives = std::move(lives_);

  // A stray gap changes little, and must not make a whole trace look unusable.
  constexpr std::uint64_t kStrays = 2;
  if (unexpected_switches_ > kStrays + switches_ / 100) {
    survey.notes.push_back(fmt::format(
        "switches are missing before {} of the trace's {}, so the times that threads ran and were "
        "blocked are wrong: record sched_switch for all threads, as with 'perf record -a'",
        unexpected_switches_, switches_));
  }
  if (has_namespace_) {
    survey.notes.emplace_back(
        "the trace has threads in a pid namespace: their states have the kernel's own tids, and "
        "don't meet the events that have only the namespace's");
  }
  return survey;
}

}  // namespace lookback::foreign
