#include "sources/perf/perf_events.hpp"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <atomic>

#include <fmt/format.h>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/mapping.hpp"
#include "sources/perf/perf_attributes.hpp"
#include "sources/perf/system.hpp"

namespace lookback::sources {
namespace {

std::string advice_on_permission() {
  const std::int64_t level = kernel_setting("perf_event_paranoid").value_or(2);
  if (level > 2) {
    return fmt::format(
        "kernel.perf_event_paranoid is {}, which keeps it to root; 'sudo sysctl "
        "kernel.perf_event_paranoid=2' allows tracing your own processes",
        level);
  }
  return "another user's process or a whole CPU needs CAP_PERFMON, and a container's seccomp "
         "profile may forbid the call";
}

std::string advice_on(const perf_event_attr& attributes, int code) {
  if ((code == EACCES || code == EPERM) && attributes.type == PERF_TYPE_TRACEPOINT)
    return "tracepoints need root or CAP_PERFMON";
  if (code == EACCES || code == EPERM) return advice_on_permission();
  if (code == ESRCH) return "it has ended";
  if (code == EMFILE) return "each thread takes descriptors for each CPU; raise 'ulimit -n'";
  if (code == ENOSYS) return "this kernel or sandbox has no perf events";
  if (attributes.type == PERF_TYPE_HARDWARE) return "this machine has no such hardware counter";
  if (attributes.type == PERF_TYPE_BREAKPOINT) return "no debug register can watch that address";
  return "'lookback doctor' shows what this machine allows";
}

}  // namespace

PerfRefused::PerfRefused(const perf_event_attr& attributes, int code)
    : Error(fmt::format("perf_event_open failed ({}): {}", base::error_text(code),
                        advice_on(attributes, code))),
      lacks_counter_(attributes.type == PERF_TYPE_HARDWARE &&
                     (code == ENOENT || code == EOPNOTSUPP || code == ENODEV || code == EINVAL)) {}

std::vector<int> PerfScope::every_cpu() { return online_cpus(); }

PerfScope PerfScope::aim_at(TracerTarget target, perf_event_attr& attributes) {
  if (target.scope == TracerTarget::Scope::cpu) return {{kAny}, {target.id}};
  if (target.scope == TracerTarget::Scope::thread) return {{target.id}, {kAny}};
  attributes.inherit = 1;
  return {threads_of(target.id), every_cpu()};
}

// A page of control words, then the data. The kernel moves the head and the reader the tail.
class PerfEvents::Ring {
 public:
  Ring(int fd, std::size_t size)
      : page_size_(static_cast<std::size_t>(::getpagesize())),
        size_(std::max(size, page_size_)),
        memory_(page_size_ + size_, PROT_READ | PROT_WRITE, MAP_SHARED, fd) {
    if (memory_) return;
    if (errno == EPERM || errno == ENOMEM) throw RingsTooLarge();
    base::fail("cannot map the ring of a perf event");
  }

  void read(const perf_event_attr& attributes, std::vector<PerfMessage>& messages) {
    auto& control = *reinterpret_cast<perf_event_mmap_page*>(memory_.data());
    const std::uint64_t head = std::atomic_ref(control.data_head).load(std::memory_order_acquire);
    for (std::uint64_t tail = control.data_tail; tail < head;) {
      const auto header =
          base::load<perf_event_header>(view(tail, sizeof(perf_event_header)).data());
      if (auto message = decode_message(view(tail, header.size), attributes)) {
        if (auto* const lost = std::get_if<PerfLost>(&message->what)) lost->since = last_time_;
        last_time_ = message->time;
        messages.push_back(std::move(*message));
      }
      tail += std::max<std::size_t>(header.size, sizeof header);
      // The kernel reads this word for each message, on another CPU.
      constexpr std::uint64_t kBatch = 16 << 10;
      if (tail >= head || tail - control.data_tail >= kBatch)
        std::atomic_ref(control.data_tail).store(tail, std::memory_order_release);
    }
  }

 private:
  ByteView view(std::uint64_t position, std::size_t size) {
    const ByteView data(memory_.data() + page_size_, size_);
    const ByteView to_end = data.subspan(position % size_);
    if (size <= to_end.size()) return to_end.first(size);
    wrapped_.clear();
    wrapped_.append(to_end);
    wrapped_.append(data.first(size - to_end.size()));
    return wrapped_.bytes();
  }

  std::size_t page_size_;
  std::size_t size_;
  base::Mapping memory_;
  base::ByteBuffer wrapped_;
  std::int64_t last_time_ = monotonic_now();
};

PerfEvents::PerfEvents(perf_event_attr attributes, const PerfScope& scope, std::size_t ring_size)
    : attributes_(attributes), ring_size_(ring_size) {
  if (attributes_.wakeup_watermark == 0) {
    attributes_.wakeup_watermark = static_cast<std::uint32_t>(ring_size / 4);
  }
  latest_time_ = monotonic_now();
  add(scope);
}

std::span<const base::Descriptor> PerfEvents::add(const PerfScope& scope) {
  const std::size_t first = events_.size();
  int refusal = ESRCH;
  const auto add_events = [&](const std::string& filter) {
    for (const int cpu : scope.cpus) {
      for (const int tid : scope.tids) {
        if (const int error = add_event(tid, cpu, filter)) refusal = error;
      }
    }
  };
  if (scope.tracepoints.empty()) add_events({});
  for (const auto& [id, filter] : scope.tracepoints) {
    attributes_.config = id;
    add_events(filter);
  }
  if (events_.size() == first) throw PerfRefused(attributes_, refusal);
  return std::span(events_).subspan(first);
}

int PerfEvents::add_event(int tid, int cpu, const std::string& filter) {
  base::Descriptor event = open(tid, cpu);
  if (!event && (errno == ESRCH || errno == ENODEV)) return errno;
  if (!event) throw PerfRefused(attributes_, errno);
  if (!filter.empty() && ::ioctl(event.get(), PERF_EVENT_IOC_SET_FILTER, filter.c_str()) != 0)
    base::fail("the kernel refuses a tracepoint's filter");
  if (const auto owner = ring_owners_.find(cpu); owner == ring_owners_.end()) {
    rings_.push_back(std::make_unique<Ring>(event.get(), ring_size_));
    ring_owners_[cpu] = event.get();
  } else if (::ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, owner->second) != 0) {
    base::fail("cannot share the ring of a perf event");
  }
  events_.push_back(std::move(event));
  return 0;
}

PerfEvents::PerfEvents(PerfEvents&&) noexcept = default;
PerfEvents& PerfEvents::operator=(PerfEvents&&) noexcept = default;
PerfEvents::~PerfEvents() = default;

base::Descriptor PerfEvents::open(int tid, int cpu) {
  for (;;) {
    const long fd =
        ::syscall(SYS_perf_event_open, &attributes_, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    // All must agree, so only the first may ask for less.
    if (fd >= 0 || !events_.empty() || !ask_for_less(attributes_, errno)) {
      return base::Descriptor(static_cast<int>(fd));
    }
  }
}

void PerfEvents::enable() {
  for (const base::Descriptor& event : events_) ::ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0);
}

void PerfEvents::disable() {
  for (const base::Descriptor& event : events_) ::ioctl(event.get(), PERF_EVENT_IOC_DISABLE, 0);
}

void PerfEvents::read(std::vector<PerfMessage>& messages) {
  const std::size_t first = messages.size();
  for (const auto& ring : rings_) ring->read(attributes_, messages);
  for (PerfMessage& message : std::span(messages).subspan(first)) {
    if (auto* const lost = std::get_if<PerfLost>(&message.what)) {
      // read_last_loss() may have told of them already, before the events were enabled again.
      const std::uint64_t told = std::min(lost->count, losses_told_early_);
      lost->count -= told;
      losses_told_early_ -= told;
      losses_told_ += lost->count;
    }
    latest_time_ = std::max(latest_time_, message.time);
    latest_pid_ = message.pid;
  }
}

void PerfEvents::read_last_loss(std::vector<PerfMessage>& messages) {
  std::uint64_t total = 0;
  for (const base::Descriptor& event : events_) {
    std::array<std::uint64_t, 2> count_and_lost{};
    if (::read(event.get(), count_and_lost.data(), sizeof count_and_lost) > 0) {
      total += count_and_lost[1];
    }
  }
  if (total <= losses_told_) return;
  PerfMessage& message = messages.emplace_back();
  message.time = monotonic_now();
  message.pid = latest_pid_;
  message.what = loss_of_event(attributes_, total - losses_told_, latest_time_);
  losses_told_early_ += total - losses_told_;
  losses_told_ = total;
}

}  // namespace lookback::sources
