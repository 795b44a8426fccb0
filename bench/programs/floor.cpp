// The least that a timed event can cost: the CPU's counter and 20 bytes stored into a ring.
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "harness.hpp"

namespace {

constexpr std::size_t kRingSize = 8 << 20;  // as Lookback's default channel
constexpr std::size_t kRecordSize = 20;

alignas(64) std::byte ring[kRingSize];

std::uint64_t ticks() {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
  std::uint64_t value = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(value));
  return value;
#else
  return static_cast<std::uint64_t>(bench::Clock::now().time_since_epoch().count());
#endif
}

class Floor : public bench::NoHousekeeping {
 public:
  explicit Floor(bench::Output /*output*/) {}

  void start_thread(unsigned number, unsigned threads) {
    next_ = first_ = ring + kRingSize / threads * number;
    last_ = first_ + kRingSize / threads - kRecordSize;
  }

  [[gnu::always_inline]] void event(std::uint32_t a, std::uint64_t b) {
    const std::uint64_t time = ticks();
    std::memcpy(next_, &time, 8);
    std::memcpy(next_ + 8, &a, 4);
    std::memcpy(next_ + 12, &b, 8);
    // Nothing reads the ring, so the compiler must be told that the stores matter.
    asm volatile("" : : "r"(next_) : "memory");
    next_ += kRecordSize;
    if (next_ > last_) [[unlikely]]
      next_ = first_;
  }

  // Every shape is compared with the same floor.
  [[gnu::always_inline]] void mixed(std::uint32_t a, std::uint64_t b, double /*c*/,
                                    std::string_view /*text*/) {
    event(a, b);
  }
  [[gnu::always_inline]] void span(std::uint32_t a, std::uint64_t b) { event(a, b); }
  [[gnu::always_inline]] static void disabled(std::uint32_t /*a*/, std::uint64_t /*b*/) {}

 private:
  std::byte* first_ = ring;
  std::byte* next_ = ring;
  std::byte* last_ = ring + kRingSize - kRecordSize;
};

}  // namespace

int main(int argc, char** argv) { return bench::run<Floor>(argc, argv); }
