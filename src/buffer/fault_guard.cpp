#include "buffer/fault_guard.hpp"

#include <csignal>
#include <cstdint>
#include <mutex>

#include "ring/system.hpp"

namespace lookback::buffer {

// Ranges are reused and never freed, so that the handler can walk them without a lock.
struct GuardedMapping::Range {
  std::atomic<std::uintptr_t> start{0};  // 0 while it is free
  std::atomic<std::size_t> size{0};
  std::atomic<std::atomic<bool>*> faulted{nullptr};
  Range* next = nullptr;
};

namespace {

std::atomic<GuardedMapping::Range*> guarded_ranges;
std::mutex guarded_ranges_mutex;
struct sigaction earlier_bus_action;

void on_bus_error(int number, siginfo_t* info, void* context) {
  const ring::KeepErrno keep;
  const auto address = reinterpret_cast<std::uintptr_t>(info->si_addr);
  for (auto* range = guarded_ranges.load(); info->si_code > 0 && range != nullptr;
       range = range->next) {
    const std::uintptr_t start = range->start.load();
    if (start == 0 || address - start >= range->size.load()) continue;
    range->faulted.load()->store(true);
    void* const page = reinterpret_cast<void*>(address / ring::page_size() * ring::page_size());
    if (mmap(page, ring::page_size(), PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page) {
      return;
    }
  }
  if ((earlier_bus_action.sa_flags & SA_SIGINFO) != 0) {
    earlier_bus_action.sa_sigaction(number, info, context);
  } else {
    sigaction(number, &earlier_bus_action, nullptr);
    raise(number);
  }
}

}  // namespace

GuardedMapping::GuardedMapping(base::Mapping mapping, std::atomic<bool>& faulted)
    : mapping_(std::move(mapping)) {
  const std::lock_guard lock(guarded_ranges_mutex);
  if (guarded_ranges.load() == nullptr) {
    struct sigaction action {};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGBUS, &action, &earlier_bus_action);
  }
  range_ = guarded_ranges.load();
  while (range_ != nullptr && range_->start.load() != 0) range_ = range_->next;
  if (range_ == nullptr) {
    range_ = new Range;
    range_->next = guarded_ranges.load();
    guarded_ranges.store(range_);
  }
  range_->faulted = &faulted;
  range_->size = mapping_.size();
  range_->start = reinterpret_cast<std::uintptr_t>(mapping_.data());
}

GuardedMapping::~GuardedMapping() { range_->start = 0; }

}  // namespace lookback::buffer
