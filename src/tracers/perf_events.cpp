#include "tracers/perf_events.hpp"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>

#include <fmt/format.h>

#include "model/bytes.hpp"
#include "os/error.hpp"
#include "os/mapping.hpp"
#include "tracers/perf_attributes.hpp"
#include "tracers/system.hpp"

namespace lookback::tracers {
namespace {

std::string advice_on_permission() {
  const std::int64_t level = kernel_setting("perf_event_paranoid").value_or(2);
  if (level > 2) {
    return fmt::format("kernel.perf_event_paranoid is {}; 2 allows tracing your own processes",
                       level);
  }
  return "another user's process or a whole CPU needs CAP_PERFMON, and a container's seccomp "
         "profile may forbid the call";
}

std::string advice_on(const perf_event_attr& attributes, int code) {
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
    : Error(fmt::format("perf_event_open failed ({}): {}", os::error_text(code),
                        advice_on(attributes, code))),
      lacks_counter_(attributes.type == PERF_TYPE_HARDWARE &&
                     (code == ENOENT || code == EOPNOTSUPP || code == ENODEV || code == EINVAL)) {}

std::vector<int> PerfScope::every_cpu() {
  std::vector<int> cpus(static_cast<std::size_t>(cpu_count()));
  std::iota(cpus.begin(), cpus.end(), 0);
  return cpus;
}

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
    os::fail("cannot map the ring of a perf event");
  }

  void read(const perf_event_attr& attributes, std::vector<PerfMessage>& messages) {
    auto& control = *reinterpret_cast<perf_event_mmap_page*>(memory_.data());
    const std::uint64_t head = std::atomic_ref(control.data_head).load(std::memory_order_acquire);
    for (std::uint64_t tail = control.data_tail; tail < head;) {
      const auto header =
          model::load<perf_event_header>(view(tail, sizeof(perf_event_header)).data());
      if (auto message = decode_message(view(tail, header.size), attributes)) {
        if (auto* const lost = std::get_if<PerfLost>(&message->what)) lost->since = last_time_;
        last_time_ = message->time;
        messages.push_back(std::move(*message));
      }
      tail += std::max<std::size_t>(header.size, sizeof header);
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
  os::Mapping memory_;
  model::ByteBuffer wrapped_;
  std::int64_t last_time_ = monotonic_now();
};

PerfEvents::PerfEvents(perf_event_attr attributes, const PerfScope& scope, std::size_t ring_size)
    : attributes_(attributes) {
  if (attributes_.wakeup_watermark == 0) {
    attributes_.wakeup_watermark = static_cast<std::uint32_t>(ring_size / 4);
  }
  latest_time_ = monotonic_now();
  int refusal = ESRCH;
  for (const int cpu : scope.cpus) {
    int ring_owner = -1;
    for (const int tid : scope.tids) {
      os::Descriptor event = open(tid, cpu);
      if (!event) {
        refusal = errno;
        if (refusal == ESRCH || refusal == ENODEV) continue;
        throw PerfRefused(attributes_, refusal);
      }
      if (ring_owner < 0) {
        ring_owner = event.get();
        rings_.push_back(std::make_unique<Ring>(ring_owner, ring_size));
      } else if (::ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, ring_owner) != 0) {
        os::fail("cannot share the ring of a perf event");
      }
      events_.push_back(std::move(event));
    }
  }
  if (events_.empty()) throw PerfRefused(attributes_, refusal);
}

PerfEvents::PerfEvents(PerfEvents&&) noexcept = default;
PerfEvents& PerfEvents::operator=(PerfEvents&&) noexcept = default;
PerfEvents::~PerfEvents() = default;

os::Descriptor PerfEvents::open(int tid, int cpu) {
  for (;;) {
    const long fd =
        ::syscall(SYS_perf_event_open, &attributes_, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    // All must agree, so only the first may ask for less.
    if (fd >= 0 || !events_.empty() || !ask_for_less(attributes_, errno)) {
      return os::Descriptor(static_cast<int>(fd));
    }
  }
}

void PerfEvents::enable() {
  for (const os::Descriptor& event : events_) ::ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0);
}

void PerfEvents::disable() {
  for (const os::Descriptor& event : events_) ::ioctl(event.get(), PERF_EVENT_IOC_DISABLE, 0);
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
  for (const os::Descriptor& event : events_) {
    std::array<std::uint64_t, 2> count_and_lost{};
    if (::read(event.get(), count_and_lost.data(), sizeof count_and_lost) > 0) {
      total += count_and_lost[1];
    }
  }
  if (total <= losses_told_) return;
  PerfMessage& message = messages.emplace_back();
  message.time = monotonic_now();
  message.pid = latest_pid_;
  message.what = PerfLost{.count = total - losses_told_, .since = latest_time_};
  losses_told_early_ += total - losses_told_;
  losses_told_ = total;
}

}  // namespace lookback::tracers
