// Converts the CPU's counter to CLOCK_MONOTONIC, without making the program wait for a calibration.
//
// Time is cut into segments. Each starts from one reading of both clocks, and is a straight line
// whose slope was measured over the previous segment. Segments start short and grow to a second as
// the slope becomes more exact. The thread that finds the current segment expired makes the next
// one, in a free slot, and publishes it with a compare-and-swap, so a stopped thread blocks nobody.
//
// All threads share the segments, so times from different lanes compare as their ticks do. Each
// sub-buffer stores the segments that it uses, so readers need nothing else.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include <lookback/detail/fast_path.h>

#include "ring/encoding.hpp"
#include "ring/system.hpp"
#include "ring/wall_clock.hpp"

namespace lookback::ring {

struct Instant {
  Ticks start;
  std::uint64_t window;  // ticks that the segment lasts
  TimeBase base;
  std::uint32_t elapsed;  // ticks since `start`

  [[nodiscard]] Nanos time() const noexcept { return base.after(elapsed); }

  // The window, shortened so that it ends by `end`. This instant is always inside it.
  [[nodiscard]] std::uint64_t window_until(Nanos end) const noexcept {
    const auto left =
        static_cast<std::uint64_t>(std::clamp(end - time(), {}, Nanos(INT32_MAX)).count());
    return std::min(window, elapsed + 1 + (left << 32) / base.scale);
  }
};

// A zero-filled Timeline is valid, and ready for begin().
class Timeline {
 public:
  struct Reading {
    std::uint64_t ticks;
    Nanos time;
  };

  // Reads both clocks at nearly the same moment. Any one attempt may be interrupted, so this keeps
  // the quickest of a few.
  static Reading read_both(bool counter) noexcept {
    Reading best{};
    std::uint64_t best_gap = UINT64_MAX;
    for (int attempt = 0; attempt < (counter ? 3 : 1); ++attempt) {
      const std::uint64_t before = counter ? lookback_detail_ticks() : 0;
      const Nanos time = read_clock();
      if (!counter) return {static_cast<std::uint64_t>(time.count()), time};
      const std::uint64_t gap = lookback_detail_ticks() - before;
      if (gap <= best_gap) best = {before + gap / 2, time};
      best_gap = std::min(gap, best_gap);
    }
    return best;
  }

  // The first slope is measured from `earlier`, a reading taken a little while ago. The time that
  // set-up takes is long enough.
  void begin(bool counter, Reading earlier, Header& header) noexcept {
    header_ = &header;
    header.active = earlier.time;
    note_wall_clock(header.wall_clock, earlier.time);
    counter_ = counter;
    slots_[0].taken.store(true);
    slots_[0].store(following({earlier, {earlier.time, kUnit}, 0, kUnit, true}));
  }

  [[nodiscard]] bool uses_counter() const noexcept { return counter_; }

  [[gnu::always_inline]] Instant now() noexcept {
    for (;;) {
      const std::uint64_t current = current_.load(std::memory_order_acquire);
      Instant instant = slots_[current % kSlots].load_line();
      const std::uint64_t elapsed = ticks() - static_cast<std::uint64_t>(instant.start);
      if (!is_still(current)) continue;
      if (elapsed < instant.window) [[likely]] {
        instant.elapsed = static_cast<std::uint32_t>(elapsed);
        return instant;
      }
      // Another CPU's counter may be a little ahead.
      if (0 - elapsed < instant.window || advance(current, instant)) return instant;
    }
  }

 private:
  static constexpr std::uint64_t kUnit = 1ULL << 32;
  static constexpr std::uint64_t kSlots = 32;
  static constexpr std::uint64_t kLongestNs = 1'000'000'000;
  static constexpr std::uint64_t kShortestNs = 50'000;

  struct Segment {
    Reading start;
    TimeBase base;  // never behind the previous segment's end, and slewed to make up for that
    std::uint64_t window;
    std::uint64_t rate;  // as measured
    bool doubted;        // the next measurement wins, however different
  };

  struct Slot {
    void store(const Segment& segment) noexcept {
      ticks.store(segment.start.ticks, std::memory_order_release);
      window.store(segment.window, std::memory_order_release);
      time.store(segment.base.time, std::memory_order_release);
      scale.store(segment.base.scale, std::memory_order_release);
      real_time.store(segment.start.time, std::memory_order_release);
      rate.store(segment.rate, std::memory_order_release);
      doubted.store(segment.doubted, std::memory_order_release);
    }
    // These are acquiring loads so that the check in is_still() can't be moved before them.
    [[nodiscard]] Instant load_line() const noexcept {
      constexpr auto kAcquire = std::memory_order_acquire;
      return {Ticks{ticks.load(kAcquire)},
              window.load(kAcquire),
              {time.load(kAcquire), scale.load(kAcquire)},
              0};
    }
    [[nodiscard]] Segment load() const noexcept {
      return {{ticks, real_time}, {time, scale}, window, rate, doubted};
    }

    Word64 ticks;
    Word64 window;
    std::atomic<Nanos> time;
    Word64 scale;
    std::atomic<Nanos> real_time;
    Word64 rate;
    std::atomic<bool> doubted;
    std::atomic<bool> taken;  // from before it is filled until it is no longer current
  };

  [[nodiscard]] std::uint64_t ticks() const noexcept {
    return counter_ ? lookback_detail_ticks() : static_cast<std::uint64_t>(read_clock().count());
  }

  [[nodiscard]] bool is_still(std::uint64_t current) const noexcept {
    return current_.load(std::memory_order_relaxed) == current;
  }

  static std::uint64_t rate_of(std::uint64_t ns, std::uint64_t ticks) noexcept {
    for (; ns >= kUnit; ns /= 2) ticks /= 2;
    return std::max<std::uint64_t>(ns * kUnit / std::max<std::uint64_t>(ticks, 1), 1);
  }

  [[nodiscard]] Segment following(const Segment& old) const noexcept {
    Segment next{read_both(counter_), {}, 0, 0, false};
    const auto baseline = static_cast<std::uint64_t>((next.start.time - old.start.time).count());
    next.rate = rate_of(baseline, next.start.ticks - old.start.ticks);
    // A rate is trusted for a few times as long as it was measured over.
    std::uint64_t length = std::clamp(baseline * 4, kShortestNs, kLongestNs);
    const bool jumped =
        next.rate > old.rate + old.rate / 100 || next.rate < old.rate - old.rate / 100;
    if (next.start.ticks <= old.start.ticks || (jumped && !old.doubted)) {
      // The machine was suspended or migrated, so keep the old rate and measure again soon.
      next.rate = old.rate;
      next.doubted = true;
      length = kShortestNs;
    }
    next.window = std::clamp<std::uint64_t>(length * kUnit / next.rate, 1, UINT32_MAX);

    const Nanos old_end = old.base.after(static_cast<std::uint32_t>(old.window));
    next.base.time = std::max(next.start.time, old_end);
    const auto ahead = static_cast<std::uint64_t>((next.base.time - next.start.time).count());
    next.base.scale =
        next.rate - std::min(next.rate / 2, std::min(ahead, length) * kUnit / next.window);
    return next;
  }

  // Makes the next segment. Returns false if another thread did so first. If stopped threads hold
  // every slot, `instant` gets a segment that serves only this call.
  [[gnu::noinline]] bool advance(std::uint64_t current, Instant& instant) noexcept {
    const Segment old = slots_[current % kSlots].load();
    if (!is_still(current)) return false;
    note_wall_clock(header_->wall_clock, old.base.after(static_cast<std::uint32_t>(old.window)));
    const Segment next = following(old);
    header_->active.store(next.start.time, std::memory_order_relaxed);
    // The process has outlived the ending, which was a vfork child's or a signal that it handled.
    header_->ending.store(Ending::unknown, std::memory_order_relaxed);
    for (std::uint64_t ticket = current + 1; ticket < current + kSlots; ++ticket) {
      Slot& slot = slots_[ticket % kSlots];
      if (slot.taken.exchange(true)) continue;
      slot.store(next);
      LOOKBACK_TEST_POINT("clock.segment_made");
      std::uint64_t expected = current;
      const bool won = current_.compare_exchange_strong(expected, ticket);
      (won ? slots_[current % kSlots] : slot).taken.store(false);
      // The winner's own event is at the segment's start, however long all this took.
      instant = {Ticks{next.start.ticks}, next.window, next.base, 0};
      return won;
    }
    instant = {Ticks{next.start.ticks}, 0, next.base, 0};
    return true;
  }

  Word64 current_;  // only grows; its remainder is the slot
  bool counter_;
  Header* header_;
  Slot slots_[kSlots];
};

}  // namespace lookback::ring
