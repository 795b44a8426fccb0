#include "sources/perf/kernel_tracer.hpp"

#include <sys/ioctl.h>

#include <algorithm>
#include <bit>
#include <csignal>
#include <iterator>
#include <map>

#include "sources/perf/perf_attributes.hpp"
#include "sources/perf/system.hpp"

namespace lookback::sources {
namespace {

constexpr std::size_t kMegabyte = std::size_t{1} << 20;
constexpr std::size_t kSmallestRing = std::size_t{64} << 10;
constexpr std::size_t kQueueWake = 4 * kMegabyte;
// Beyond this the rings are left to fill, and the kernel counts what it drops.
constexpr std::size_t kQueueLimit = 256 * kMegabyte;
// A message reaches its ring a little after its time is taken. Those this recent wait for the next
// round, so that a sample on one CPU never overtakes the mapping that it needs from another.
constexpr std::int64_t kSettleNanoseconds = 10'000'000;

// The numbers of the tracer's own feeds, which have no tap. Mappings have rings of their own, so
// that no flood of samples or switches can cost one.
constexpr int kProcesses = 0;
constexpr int kSwitches = 1;
constexpr double kProcessesShare = 1.0 / 32;
constexpr double kSwitchesShare = 1.0 / 4;

std::size_t share_of(std::size_t size, double share) {
  return std::max(static_cast<std::size_t>(static_cast<double>(size) * share), kSmallestRing);
}

// An ordinary user may lock little memory, which must do for samples as well as switches.
std::size_t usual_ring_size(const std::vector<int>& cpus) {
  std::size_t size =
      std::clamp(std::bit_floor(64 * kMegabyte / cpus.size()), kMegabyte, 4 * kMegabyte);
  for (; size > kSmallestRing; size /= 2) {
    try {
      std::vector<PerfEvents> trial;
      for (const double share : {1.0, kSwitchesShare, kProcessesShare})
        trial.emplace_back(process_attributes(), PerfScope{{0}, cpus}, share_of(size, share));
      break;
    } catch (const RingsTooLarge&) {  // NOLINT(bugprone-empty-catch): half may fit.
    }
  }
  return size;
}

std::size_t size_of(const PerfMessage& message) {
  if (const auto* const trace = std::get_if<PerfTrace>(&message.what))
    return sizeof message + trace->raw().size();
  const auto* const sample = std::get_if<PerfSample>(&message.what);
  return sizeof message +
         (sample != nullptr
              ? sample->stack.size() + sample->return_addresses.size() * sizeof(std::uint64_t)
              : 0);
}

}  // namespace

KernelTracer::KernelTracer(Recording& recording) : recording_(recording) {
  pump_.emplace([this] { copy_rings(); });
}

Tracefs& KernelTracer::tracefs() { return tracefs_ ? *tracefs_ : tracefs_.emplace(); }

bool KernelTracer::follow(const Target& target, const Feed& feed, bool is_loaded) {
  // The target may be a child that has inherited the feeds.
  catch_up();
  const OpenFeed* const processes = find({nullptr, kProcesses, {}});
  open(target,
       {.tap = nullptr,
        .number = kProcesses,
        .attributes = [](std::size_t /*ring_size*/) { return process_attributes(); },
        .ring_share = kProcessesShare,
        .is_of_whole_machine =
            processes != nullptr ? processes->feed.is_of_whole_machine : feed.is_of_whole_machine},
       is_loaded);
  if (!open(target, feed, is_loaded)) return false;
  if (!target.program || is_loaded) tasks_.learn_of(target.pid);
  return true;
}

void KernelTracer::follow_switches(const Target& target, bool is_of_whole_machine, bool is_loaded) {
  tasks_.record_switches();
  follow(target,
         {.tap = nullptr,
          .number = kSwitches,
          .attributes = [](std::size_t /*ring_size*/) { return switch_attributes(); },
          .ring_share = kSwitchesShare,
          .is_of_whole_machine = is_of_whole_machine},
         is_loaded);
}

bool KernelTracer::open(const Target& target, const Feed& feed, bool is_loaded) {
  const auto pid = static_cast<std::uint32_t>(target.pid);
  OpenFeed* known = find(feed);
  if (known != nullptr && (known->feed.is_of_whole_machine || known->pids.contains(pid)))
    return false;
  const bool is_inherited = !feed.is_of_whole_machine;
  const bool from_exec = is_inherited && target.program && !is_loaded;
  const PerfScope scope{is_inherited ? threads_of(target.pid) : std::vector{PerfScope::kAny}, cpus_,
                        feed.tracepoints};
  if (known == nullptr) {
    known = &create(feed, scope, is_inherited, from_exec);
  } else {
    const std::scoped_lock lock(mutex_);
    const auto added = known->events.value().add(scope);
    pump_.value().watch(added);
    for (const base::Descriptor& event : added) ::ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0);
  }
  known->pids.insert(pid);
  return true;
}

void KernelTracer::open_on_cpus(const Feed& feed) {
  create(feed, {{PerfScope::kAny}, cpus_}, /*is_inherited=*/false, /*from_exec=*/false);
}

KernelTracer::OpenFeed* KernelTracer::find(const Feed& feed) {
  const auto found = std::ranges::find_if(feeds_, [&feed](const OpenFeed& each) {
    return each.feed.tap == feed.tap && each.feed.number == feed.number;
  });
  return found != feeds_.end() ? &*found : nullptr;
}

const PerfEvents& KernelTracer::events_of(const Feed& feed) { return find(feed)->events.value(); }

KernelTracer::OpenFeed& KernelTracer::create(const Feed& feed, const PerfScope& scope,
                                             bool is_inherited, bool from_exec) {
  if (ring_size_ == 0) ring_size_ = usual_ring_size(cpus_);
  std::optional<PerfEvents> events;
  for (std::size_t size =
           std::max(share_of(ring_size_, feed.ring_share), std::bit_ceil(feed.smallest_ring));
       !events; size /= 2) {
    perf_event_attr attributes = feed.attributes(size);
    attributes.inherit = is_inherited;
    attributes.enable_on_exec = from_exec;
    try {
      events.emplace(attributes, scope, size);
    } catch (const RingsTooLarge&) {
      if (size / 2 < feed.smallest_ring) throw;
    }
  }
  if (feed.tap != nullptr && std::ranges::count(taps_, feed.tap) == 0) taps_.push_back(feed.tap);
  pump_.value().watch(events->descriptors());
  if (!from_exec) events->enable();
  const std::scoped_lock lock(mutex_);
  return feeds_.emplace_back(OpenFeed{feed, std::move(events)});
}

bool KernelTracer::copy_rings() {
  std::unique_lock lock(mutex_);
  if (queued_bytes_ >= kQueueLimit) return false;
  for (std::size_t number = 0; number < feeds_.size(); ++number) {
    const std::size_t first = queue_.size();
    if (std::optional<PerfEvents>& events = feeds_[number].events) events->read(queue_);
    for (PerfMessage& message : std::span(queue_).subspan(first)) {
      message.feed = static_cast<std::uint16_t>(number);
      queued_bytes_ += size_of(message);
    }
  }
  const bool is_due = queued_bytes_ >= kQueueWake;
  lock.unlock();
  if (is_due) recording_.wake();
  return true;
}

bool KernelTracer::catch_up() {
  const bool is_complete = copy_rings();
  Batch batch;
  {
    const std::scoped_lock lock(mutex_);
    if (queue_.empty()) return is_complete;
    if (!spare_.empty()) {
      batch.messages = std::move(spare_.back());
      spare_.pop_back();
    }
    batch.messages.swap(queue_);
  }
  look_ahead(batch.messages);
  for (const PerfMessage& message : batch.messages) {
    held_back_.emplace_back(message.time, &message);
    batch.latest = std::max(batch.latest, message.time);
  }
  batches_.push_back(std::move(batch));
  return is_complete;
}

void KernelTracer::look_ahead(const std::vector<PerfMessage>& messages) {
  std::multimap<std::int64_t, const PerfMessage*> births_and_deaths;
  for (const PerfMessage& message : messages) {
    if (Tap* const tap = feeds_[message.feed].feed.tap) {
      tap->look_ahead(message);
    } else if (message.pid == message.tid && (std::holds_alternative<PerfFork>(message.what) ||
                                              std::holds_alternative<PerfExit>(message.what))) {
      births_and_deaths.emplace(message.time, &message);
    }
  }
  for (const auto& [time, message] : births_and_deaths) {
    const auto* const fork = std::get_if<PerfFork>(&message->what);
    if (fork == nullptr) {
      without_main_thread_.insert(message->pid);
      continue;
    }
    for (OpenFeed& feed : feeds_) {
      if (feed.pids.contains(fork->parent_pid)) feed.pids.insert(message->pid);
    }
  }
}

void KernelTracer::drain(Sink& sink) {
  if (is_finished_) return;
  const auto make_room = [this] {
    const std::scoped_lock lock(mutex_);
    queued_bytes_ = 0;
  };
  const std::int64_t settled = monotonic_now() - kSettleNanoseconds;
  // The rings must be emptied once more, even if the queue is full.
  make_room();
  catch_up();
  make_room();
  write_until(settled, sink);
  // A process goes on, with its events, for as long as any of its threads does.
  std::erase_if(without_main_thread_, [this](std::uint32_t pid) {
    if (::kill(static_cast<pid_t>(pid), 0) == 0 || errno != ESRCH) return false;
    for (OpenFeed& feed : feeds_) feed.pids.erase(pid);
    return true;
  });
}

void KernelTracer::stop_feeds(bool looked_ahead_in, std::int64_t end) {
  // A probe slows the program until its event is closed, but closing takes long, so it is not
  // locked.
  std::vector<PerfEvents> closing;
  {
    const std::scoped_lock lock(mutex_);
    for (std::size_t number = 0; number < feeds_.size(); ++number) {
      auto& [feed, events, pids] = feeds_[number];
      if (!events || feed.is_looked_ahead_in != looked_ahead_in) continue;
      const std::size_t first = queue_.size();
      events->disable();
      events->read(queue_);
      events->read_last_loss(queue_);
      for (PerfMessage& message : std::span(queue_).subspan(first))
        message.feed = static_cast<std::uint16_t>(number);
      closing.push_back(*std::exchange(events, std::nullopt));
    }
    queued_bytes_ = 0;
  }
  closing.clear();
  catch_up();
  for (auto& [time, message] : held_back_) {
    const auto* const lost = std::get_if<PerfLost>(&message->what);
    if (lost != nullptr && lost->since <= end) time = std::min(time, end);
  }
}

void KernelTracer::finish(Sink& sink) {
  if (std::exchange(is_finished_, true)) return;
  // The events stop one after another, so what comes later is incomplete.
  const std::int64_t end = monotonic_now();
  stop_feeds(/*looked_ahead_in=*/false, end);
  write_until(end, sink);
  pump_.reset();
  stop_feeds(/*looked_ahead_in=*/true, end);
  write_until(end, sink);
  tasks_.release_held(sink);
  if (!feeds_.empty() && !std::ranges::includes(cpus_, online_cpus())) {
    recording_.modules.notes().add(
        "a CPU came online during the recording, and what ran on it has no samples or switches");
  }
}

// A tap may call catch_up(), which adds to held_back_.
void KernelTracer::write_until(std::int64_t time, Sink& sink) {
  due_.swap(held_back_);
  // Merging suits them, since each ring's are in order already.
  std::stable_sort(due_.begin(), due_.end(),
                   [](const Due& a, const Due& b) { return a.first < b.first; });
  const auto end = std::ranges::upper_bound(due_, time, {}, &Due::first);
  held_back_.assign(end, due_.end());
  const std::size_t sorted_batches = batches_.size();
  for (auto each = due_.begin(); each != end; ++each) write(*each->second, sink);
  due_.clear();
  auto batch = batches_.begin();
  for (std::size_t left = sorted_batches; left != 0; --left) {
    if (batch->latest > time) {
      ++batch;
      continue;
    }
    constexpr std::size_t kMostSpare = 2;
    batch->messages.clear();
    if (spare_.size() < kMostSpare) spare_.push_back(std::move(batch->messages));
    batch = batches_.erase(batch);
  }
  written_until_ = time;
}

void KernelTracer::write(const PerfMessage& message, Sink& sink) {
  const Feed& feed = feeds_[message.feed].feed;
  if (const auto* const lost = std::get_if<PerfLost>(&message.what)) {
    if (lost->count == 0) return;
    tasks_.emit_loss(message, *lost, feed.losses, sink);
  } else if (message.pid == UINT32_MAX || message.tid == UINT32_MAX ||
             (message.pid == 0 && !std::holds_alternative<PerfTrace>(message.what))) {
    // A task that is being reaped has the id -1. A tracepoint may be hit while a CPU is idle.
    return;
  }
  if (feed.tap != nullptr) return feed.tap->take(message, sink);
  for (Tap* const tap : taps_) tap->observe(message, sink);
  tasks_.take(message, sink);
}

}  // namespace lookback::sources
