#include "sources/handles/slots.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <memory>

#include <fmt/format.h>

#include "base/error.hpp"

namespace lookback::sources {
namespace {

// By all tracers of this process. The kernel's own check leaves a privileged user without limit.
std::atomic<std::size_t> bytes_locked;

void check_callers_memory(std::span<std::byte> memory) {
  if (reinterpret_cast<std::uintptr_t>(memory.data()) % alignof(TracerRecord) != 0) {
    throw UsageError(
        fmt::format("a tracer's buffer must be aligned to {} bytes", alignof(TracerRecord)));
  }
  if (memory.size() % sizeof(TracerRecord) != 0) {
    throw UsageError(fmt::format("a tracer's buffer of {} bytes is not a multiple of a record's {}",
                                 memory.size(), sizeof(TracerRecord)));
  }
}

}  // namespace

Slots::Slots(const TracerBuffer& buffer) {
  const bool is_callers = buffer.memory.data() != nullptr;
  if (is_callers) check_callers_memory(buffer.memory);
  const std::size_t count =
      is_callers ? buffer.memory.size() / sizeof(TracerRecord) : buffer.records;
  if (count == 0 || count > UINT32_MAX) {
    throw UsageError(fmt::format("a tracer's buffer can't have {} records", count));
  }
  if ((buffer.threshold != 0) != static_cast<bool>(buffer.on_threshold)) {
    throw UsageError("a tracer's buffer needs both a threshold and a function to call, or neither");
  }
  if (buffer.threshold > count) {
    throw UsageError(fmt::format("the threshold of {} is beyond the {} records of the buffer",
                                 buffer.threshold, count));
  }
  records_ = {reinterpret_cast<TracerRecord*>(is_callers ? buffer.memory.data() : allocate(count)),
              count};
  std::uninitialized_value_construct(records_.begin(), records_.end());
}

Slots::~Slots() {
  if (locked_ == 0) return;
  ::munmap(records_.data(), locked_);
  bytes_locked -= locked_;
}

std::byte* Slots::allocate(std::size_t count) {
  const auto page = static_cast<std::size_t>(::getpagesize());
  const std::size_t size = (count * sizeof(TracerRecord) + page - 1) / page * page;
  rlimit limit{};
  ::getrlimit(RLIMIT_MEMLOCK, &limit);
  if (const std::size_t before = bytes_locked.fetch_add(size); before + size > limit.rlim_cur) {
    bytes_locked -= size;
    throw Error(fmt::format(
        "a tracer's buffer of {} bytes, with {} locked already, is over the limit on locked memory "
        "of {}: ask for fewer records, give your own memory or raise 'ulimit -l'",
        size, before, limit.rlim_cur));
  }
  void* const memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
  if (memory == MAP_FAILED) {
    bytes_locked -= size;
    base::fail(fmt::format("cannot get {} bytes of locked memory for a tracer's buffer", size));
  }
  locked_ = size;
  return static_cast<std::byte*>(memory);
}

}  // namespace lookback::sources
