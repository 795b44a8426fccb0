#include "sources/waits/polled_waits.hpp"

#include "sources/perf/system.hpp"

namespace lookback::sources {

void PolledWaits::follow(int pid) {
  tasks_.keep_mappings();
  tasks_.learn_of(pid);
  {
    const std::scoped_lock lock(mutex_);
    processes_.try_emplace(static_cast<std::uint32_t>(pid));
  }
  if (!pump_) pump_.emplace([this] { look(); }, kPeriod);
}

void PolledWaits::look() {
  const std::scoped_lock lock(mutex_);
  for (auto at = processes_.begin(); at != processes_.end();) {
    at = look_at(at->first, at->second) ? std::next(at) : processes_.erase(at);
  }
}

// Returns false once the process has gone.
bool PolledWaits::look_at(std::uint32_t pid, Process& process) {
  std::map<std::uint32_t, Seen> before = std::exchange(process.threads, {});
  const std::vector<int> tids = threads_of(static_cast<int>(pid));
  for (const int each : tids) {
    const auto tid = static_cast<std::uint32_t>(each);
    const std::int64_t start = monotonic_now();
    const std::optional<std::uint64_t> switches = switches_if_blocked(pid, tid);
    if (!switches) continue;
    const auto known = before.find(tid);
    if (known == before.end() || known->second.switches != switches) {
      process.threads.emplace(tid,
                              Seen{*switches, {pid, tid, monotonic_now()}, start, process.is_new});
      continue;
    }
    Seen& seen = process.threads.insert(before.extract(known)).position->second;
    seen.last = start;
    if (!seen.blocked) seen.blocked = BlockedThread::read(seen.first, *switches);
  }
  for (auto& [tid, seen] : before) {
    if (seen.blocked) ended_.push_back(std::move(seen));
  }
  process.is_new = false;
  return !tids.empty();
}

OutsideWait PolledWaits::wait_of(const Seen& seen) {
  const BlockedThread& blocked = seen.blocked.value();
  lacks_calls_ |= !blocked.call;
  OutsideWait wait = blocked.wait(tasks_);
  wait.began_earlier = seen.began_earlier;
  wait.is_polled = true;
  wait.end = seen.last;
  return wait;
}

void PolledWaits::drain(Sink& sink) {
  std::unique_lock lock(mutex_);
  const std::vector<Seen> ended = std::exchange(ended_, {});
  lock.unlock();
  std::uint32_t pid = 0;
  for (const Seen& seen : ended) {
    // Nothing tells of a library that is loaded.
    if (std::exchange(pid, seen.first.pid) != seen.first.pid) tasks_.read_mappings_again(pid);
    writer_.write(wait_of(seen), 0, sink);
  }
}

void PolledWaits::show_unfinished(Sink& sink) {
  std::unique_lock lock(mutex_);
  const std::map<std::uint32_t, Process> processes = processes_;
  lock.unlock();
  for (const auto& [pid, process] : processes) {
    tasks_.read_mappings_again(pid);
    std::optional<ThreadMoment> latest;
    for (const auto& [tid, seen] : process.threads) {
      if (!seen.blocked) continue;
      writer_.show(wait_of(seen), sink);
      latest = {pid, tid, seen.last};
    }
    if (latest) writer_.show_still_waiting(*latest, sink);
  }
  tasks_.release_held(sink);
}

void PolledWaits::finish(Sink& sink) {
  pump_.reset();
  drain(sink);
  show_unfinished(sink);
}

}  // namespace lookback::sources
