// `record --alloc`: allocations, sampled by bytes, and the end of each that was sampled.
//
// Each byte is picked with the chance 1 / mean, whatever became of the others. So an allocation of
// `size` is picked with the chance p = 1 - exp(-rate * size), where rate = -ln(1 - 1 / mean), and
// stands for size / p.
//
// A loop that allocates blocks larger than the mean would have every one picked, and walking a
// stack takes a hundred times as long as the allocation. So unless the user chose the mean, the
// picks of a busy call site are thinned, and those that stay weigh more. Other sites are not
// affected.
#include "preload/alloc.hpp"

#include <malloc.h>
#include <pthread.h>
#include <unistd.h>

#include <bit>
#include <cmath>
#include <cstdlib>
#include <ctime>

namespace lookback::preload {
namespace {

constexpr lookback_field kAddressField = field("address", LOOKBACK_TYPE_POINTER);
constexpr lookback_field kAllocFields[] = {kAddressField,
                                           field("size", LOOKBACK_TYPE_U64),
                                           field("weight", LOOKBACK_TYPE_U64),
                                           field("followed", LOOKBACK_TYPE_BOOL),
                                           kAddressesField,
                                           kModulesField};
constexpr lookback_field kFreeFields[] = {kAddressField};

constinit Event allocated("lookback.alloc", LOOKBACK_KIND_EVENT, kAllocFields);
constinit Event freed("lookback.free", LOOKBACK_KIND_EVENT, kFreeFields);

// The sampled allocations that are live. Without locks, so that it is sound after a fork.
class LiveSet {
 public:
  // False if there is no room.
  bool add(const void* block) {
    const std::size_t bucket = bucket_of(block);
    if (!swap_in(bucket, nullptr, block)) return false;
    std::atomic_ref(counts_[bucket]).fetch_add(1, std::memory_order_relaxed);
    return true;
  }

  // Nearly every call ends at the count, which is small enough to stay in the cache.
  bool remove(const void* block) {
    const std::size_t bucket = bucket_of(block);
    if (std::atomic_ref(counts_[bucket]).load(std::memory_order_relaxed) == 0 || block == nullptr ||
        !swap_in(bucket, block, nullptr)) {
      return false;
    }
    std::atomic_ref(counts_[bucket]).fetch_sub(1, std::memory_order_relaxed);
    return true;
  }

 private:
  static constexpr int kBucketBits = 16;

  static std::size_t bucket_of(const void* block) {
    return reinterpret_cast<std::uintptr_t>(block) * 0x9E37'79B9'7F4A'7C15 >> (64 - kBucketBits);
  }

  bool swap_in(std::size_t bucket, const void* from, const void* to) {
    for (const void*& word : slots_[bucket]) {
      const std::atomic_ref slot(word);
      const void* expected = from;
      if (slot.load(std::memory_order_relaxed) == from &&
          slot.compare_exchange_strong(expected, to)) {
        return true;
      }
    }
    return false;
  }

  // Not std::atomic: Clang gives up on so many constructors, and would run them at start-up.
  std::uint8_t counts_[1 << kBucketBits];
  const void* slots_[1 << kBucketBits][16];
};

LiveSet live;
std::atomic<double> rate;  // 0 until the constructor: nothing can be recorded that early
std::atomic<bool> thins_busy_sites;
thread_local std::uint64_t random_state;

// Above 0, and at most 1.
double next_uniform() {
  random_state = random_state * 6364136223846793005 + 1442695040888963407;
  return static_cast<double>((random_state >> 11) + 1) * 0x1p-53;
}

std::uint64_t next_gap() {
  return static_cast<std::uint64_t>(-std::log(next_uniform()) / rate.load()) + 1;
}

// How often each call site was picked in the current second. Sites that share a slot, and threads
// that race for one, only change how much is thinned: the weight always matches the chance.
class BusySites {
 public:
  // The chance with which to keep this pick. The depth of the stack and the order of the size tell
  // apart most callers of one wrapper around malloc.
  double chance_for(const void* caller, std::uint64_t size) {
    const std::uint64_t site = reinterpret_cast<std::uintptr_t>(caller) ^
                               reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) << 12 ^
                               static_cast<std::uint64_t>(std::countl_zero(size)) << 56;
    const std::atomic_ref slot(slots_[site * 0x9E37'79B9'7F4A'7C15 >> (64 - kSlotBits)]);
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    const auto second = static_cast<std::uint32_t>(time.tv_sec);
    const std::uint64_t before = slot.load(std::memory_order_relaxed);
    const std::uint32_t picks = before >> 32 == second ? static_cast<std::uint32_t>(before) + 1 : 1;
    slot.store(std::uint64_t{second} << 32 | picks, std::memory_order_relaxed);
    return picks <= kAlwaysKept ? 1 : static_cast<double>(kAlwaysKept) / picks;
  }

 private:
  static constexpr int kSlotBits = 12;
  static constexpr std::uint32_t kAlwaysKept = 256;

  std::uint64_t slots_[1 << kSlotBits];  // the second, above the number of picks
};

BusySites busy_sites;

void seed_this_thread() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  random_state =
      (static_cast<std::uint64_t>(time.tv_nsec) << 24 ^ static_cast<std::uint64_t>(gettid())) *
          0x9E37'79B9'7F4A'7C15 |
      1;
  bytes_until_pick = next_gap();
}

[[gnu::constructor]] void start_sampling() {
  const char* const text = secure_getenv(detail::addons::kAllocEvery);
  const std::uint64_t given = text != nullptr ? std::strtoull(text, nullptr, 10) : 0;
  const auto mean = static_cast<double>(given != 0 ? given : detail::addons::kDefaultAllocEvery);
  thins_busy_sites.store(given == 0);
  // The logarithm of 0 would set errno.
  rate.store(given == 1 ? HUGE_VAL : -std::log1p(-1 / mean));
  // Or every child of one parent would pick the same allocations.
  pthread_atfork(nullptr, nullptr, [] { random_state = bytes_until_pick = 0; });
}

constinit Next<void*(std::size_t)> next_malloc("malloc");
constinit Next<void*(std::size_t, std::size_t)> next_calloc("calloc");
constinit Next<void*(void*, std::size_t)> next_realloc("realloc");
constinit Next<void*(std::size_t, std::size_t)> next_memalign("memalign");
constinit Next<void*(std::size_t, std::size_t)> next_aligned_alloc("aligned_alloc");
constinit Next<int(void**, std::size_t, std::size_t)> next_posix_memalign("posix_memalign");
constinit Next<void*(std::size_t)> next_valloc("valloc");
constinit Next<void*(std::size_t)> next_pvalloc("pvalloc");
constinit Next<void(void*)> next_free("free");

thread_local bool is_looking_up;

void* reallocate(void* block, std::size_t size, const void* caller) {
  const bool was_sampled = live.remove(block);
  void* const moved = next_realloc(block, size);
  if (was_sampled && moved == nullptr && size != 0) {
    live.add(block);
  } else if (was_sampled) {
    freed.emit({value_of(block)});
  }
  return count(moved, size, caller);
}

}  // namespace

void pick(const void* block, std::uint64_t size, const void* caller) {
  if (block == nullptr || Inside::already() || rate.load() == 0) return;
  const Inside inside;
  if (random_state == 0) {
    seed_this_thread();
    if (size < bytes_until_pick) {
      bytes_until_pick -= size;
      return;
    }
  }
  bytes_until_pick = next_gap();
  const double chance = thins_busy_sites.load() ? busy_sites.chance_for(caller, size) : 1;
  if (next_uniform() > chance || !allocated.is_enabled()) return;
  const auto bytes = static_cast<double>(size);
  const auto weight =
      static_cast<std::uint64_t>(bytes / -std::expm1(-bytes * rate.load()) / chance);
  const bool followed = freed.is_enabled() && live.add(block);
  const Callers callers(caller);
  allocated.emit({value_of(block), value_of(size), value_of(weight), value_of(followed),
                  callers.addresses(), callers.modules()});
}

void release(const void* block) {
  if (live.remove(block)) [[unlikely]] {
    freed.emit({value_of(block)});
  }
}

void look_up_all() {
  is_looking_up = true;
  look_up(next_free, next_malloc, next_calloc, next_realloc, next_memalign, next_aligned_alloc,
          next_posix_memalign, next_valloc, next_pvalloc);
  is_looking_up = false;
  look_up_operators();
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved

LOOKBACK_INTERPOSE void* malloc(std::size_t size) noexcept {
  return count(next_malloc(size), size, LOOKBACK_CALLER);
}

LOOKBACK_INTERPOSE void* calloc(std::size_t members, std::size_t size) noexcept {
  // Before glibc 2.34, dlsym itself calls calloc, and copes if that fails.
  if (!next_calloc.is_known() && is_looking_up) return nullptr;
  return count(next_calloc(members, size), members * size, LOOKBACK_CALLER);
}

LOOKBACK_INTERPOSE void* realloc(void* block, std::size_t size) noexcept {
  return reallocate(block, size, LOOKBACK_CALLER);
}

// An allocator's own, such as mimalloc's, would not call realloc.
LOOKBACK_INTERPOSE void* reallocarray(void* block, std::size_t members, std::size_t size) noexcept {
  std::size_t total = 0;
  if (!__builtin_mul_overflow(members, size, &total))
    return reallocate(block, total, LOOKBACK_CALLER);
  errno = ENOMEM;
  return nullptr;
}

LOOKBACK_INTERPOSE void* memalign(std::size_t alignment, std::size_t size) noexcept {
  return count(next_memalign(alignment, size), size, LOOKBACK_CALLER);
}

LOOKBACK_INTERPOSE void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return count(next_aligned_alloc(alignment, size), size, LOOKBACK_CALLER);
}

LOOKBACK_INTERPOSE int posix_memalign(void** block, std::size_t alignment,
                                      std::size_t size) noexcept {
  const int error = next_posix_memalign(block, alignment, size);
  if (error == 0) count(*block, size, LOOKBACK_CALLER);
  return error;
}

LOOKBACK_INTERPOSE void* valloc(std::size_t size) noexcept {
  return count(next_valloc(size), size, LOOKBACK_CALLER);
}

LOOKBACK_INTERPOSE void* pvalloc(std::size_t size) noexcept {
  return count(next_pvalloc(size), size, LOOKBACK_CALLER);
}

LOOKBACK_INTERPOSE void free(void* block) noexcept {
  // dlsym frees the text of an earlier error, which can't be passed on before free is found.
  if (block == nullptr || (!next_free.is_known() && is_looking_up)) return;
  release(block);
  next_free(block);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace lookback::preload
