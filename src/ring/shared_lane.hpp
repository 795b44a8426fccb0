// A lane that any thread, signal handler or process may write at any moment.
//
// A writer may stop or die after it has reserved space, and the records behind its own must still
// be readable. So it claims space by a compare-and-swap on the record's own first word, which holds
// the size. Everyone can then step over a record whose writer has stopped, and nobody waits for it.
//
// open_shared() fills a new sub-buffer with its generation's key, which marks free space.
// claim_space() replaces the key at the tail with a Claim, and commit_shared() sets the claim's
// committed bit. A writer whose record doesn't fit claims a seal instead, after which any writer
// may close the lane. docs/ring.md has a picture.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "ring/leases.hpp"
#include "ring/sanitizer.hpp"
#include "ring/timeline.hpp"

namespace lookback::ring {

// A record that is claimed and not yet committed, or none.
struct Reservation {
  [[nodiscard]] std::byte* body() const noexcept { return record + sizeof(SharedHeader); }

  void sign(std::uint32_t tid, std::uint64_t seq) const noexcept {
    store(record + offsetof(SharedHeader, writer), seq << SharedHeader::kTidBits | tid);
  }

  std::byte* record = nullptr;
};

// What a writer needs to know about a lane's lease. It may be kept after the lease has ended.
struct SharedLease {
  static SharedLease of(const Ring& ring, Lane& lane, Head head) noexcept {
    return {&lane, head, ring.at(head.index()), Claim::free_space(ring.nonce(), head.generation()),
            static_cast<std::uint32_t>(ring.sub_buffer_size() - sizeof(Claim))};
  }

  // Whether the lane still has this lease. If it does, every acquiring load from the sub-buffer
  // before this call saw this generation.
  [[nodiscard]] bool lasts() const noexcept {
    return lane->head.load(std::memory_order_relaxed) == head.bits;
  }

  Lane* lane;
  Head head;
  SubBuffer sub;
  Claim free_space;
  std::uint32_t room;  // for records; the seal always fits behind them
};

constexpr std::uint32_t shared_record_size(std::uint64_t body_size) noexcept {
  return static_cast<std::uint32_t>(round_up(sizeof(SharedHeader) + body_size, sizeof(Claim)));
}

namespace detail {

// Tries to claim the word at `tail`, and returns what was there. `tail` must be the start of a
// record of this generation. Each such word is claimed before the sub-buffer is reused, so an
// exchange that comes too late fails.
[[gnu::always_inline]] inline Claim exchange(const SharedLease& lease, Fill tail,
                                             std::uint64_t what) noexcept {
  LOOKBACK_TEST_POINT("shared.claiming");
  [[maybe_unused]] const Speculation may_be_too_late;
  std::uint64_t seen = lease.free_space.bits;
  claim_at(lease.sub.data + tail.bytes())
      .compare_exchange_strong(seen, lease.free_space.claimed(what).bits);
  return {seen};
}

[[gnu::always_inline]] inline Reservation begin_record(const SharedLease& lease, Fill tail,
                                                       std::uint32_t size, Nanos time) noexcept {
  const Reservation reservation{lease.sub.data + tail.bytes()};
  LOOKBACK_TEST_POINT("shared.claimed");
  // The fill is only a hint of the tail. A late store may move it back, and other writers then walk
  // forward from there.
  lease.sub.descriptor->fill.store(tail.plus(1, size), std::memory_order_release);
  LOOKBACK_TEST_POINT("shared.hinted");
  store(reservation.record + offsetof(SharedHeader, time), time);
  return reservation;
}

// Ends the lease of a sealed sub-buffer. Any writer that sees the seal may call this, and only one
// of them succeeds.
[[gnu::noinline]] inline void close_shared(Ring& ring, const SharedLease& lease,
                                           std::uint32_t records) noexcept {
  LOOKBACK_TEST_POINT("shared.sealed");
  Descriptor& descriptor = *lease.sub.descriptor;
  // If the lease has already ended, this sum is meaningless, but then the exchange below fails.
  const std::uint64_t stored = descriptor.first_seq.load(std::memory_order_acquire) + records;
  std::uint64_t head = lease.head.bits;
  if (!lease.lane->head.compare_exchange_strong(head, stored)) return;
  LOOKBACK_TEST_POINT("shared.closed");
  if (records == 0) return cancel_lease(ring, lease.sub);
  // Pairs with: look_at(Lane) [stored].
  raise_to(lease.lane->stored, stored);
  descriptor.records.store(records, std::memory_order_relaxed);
  descriptor.unfinished.store(find_unfinished(ring, lease.sub, sizeof(Opening)),
                              std::memory_order_relaxed);
  end_lease(ring, lease.sub);
}

// Claims `size` bytes at the tail, or seals the sub-buffer if they don't fit. Returns false if the
// lease has ended.
template <class Now>
[[gnu::always_inline]] inline bool claim_space(Ring& ring, const SharedLease& lease,
                                               std::uint32_t size, Now&& now,
                                               Reservation& reservation) noexcept {
  Fill tail = lease.sub.descriptor->fill.load(std::memory_order_acquire);
  // `lookback mark` writes into other processes' buffers, which may be damaged.
  if (tail.bytes() % sizeof(Claim) != 0) tail = Fill{sizeof(Opening)};
  while (lease.lasts() && tail.bytes() <= lease.room) {
    const bool fits = tail.bytes() + size <= lease.room;
    // The clock is read after the previous claim was seen, so that time doesn't run backwards in
    // the lane.
    const Nanos time = now();
    const Claim seen = exchange(lease, tail, fits ? size : Claim::kSeal);
    const bool won = seen.bits == lease.free_space.bits;
    if (won && fits) [[likely]] {
      reservation = begin_record(lease, tail, size, time);
      return true;
    }
    if (won || seen.bits == lease.free_space.claimed(Claim::kSeal).bits) {
      close_shared(ring, lease, tail.records());
      break;
    }
    if (!seen.is_claim_on(lease.free_space) || seen.size() == 0) break;
    tail = tail.plus(1, seen.size());
  }
  return false;
}

// Leases a sub-buffer for a closed lane. Returns false if the lane still needs one.
[[gnu::noinline]] inline bool open_shared(Ring& ring, std::uint32_t lane_index, Head closed,
                                          Patience patience) noexcept {
  Lane& lane = ring.lane(lane_index);
  const auto is_within_quota = [&] { return lane_index < ring.shared_lane_quota(); };
  const auto is_needed = [&] { return lane.head.load() == closed.bits && is_within_quota(); };
  const std::optional<SubBuffer> sub = acquire(ring, patience, is_needed);
  if (!sub) return !is_needed();

  const SharedLease lease = SharedLease::of(
      ring, lane, Head::of(sub->index, short_generation(sub->descriptor->state.load())));
  {
    [[maybe_unused]] const Speculation late_claims_fail;
    fill_words(sub->data, ring.sub_buffer_size(), lease.free_space.bits);
  }
  LOOKBACK_TEST_POINT("shared.keyed");
  // Whoever closed the lane may have stalled before this. Pairs with: look_at(Lane) [stored].
  raise_to(lane.stored, closed.bits);
  begin_lease(ring, *sub, lane_index, closed.bits);
  if (!lane.head.compare_exchange_strong(closed.bits, lease.head.bits)) {
    cancel_lease(ring, *sub);
    return true;
  }
  LOOKBACK_TEST_POINT("shared.opened");
  // A shrink may not have seen this lease. Pairs with: needed_sub_buffers() [quota].
  if (Reservation none; !is_within_quota()) {
    claim_space(
        ring, lease, ring.sub_buffer_size(), [] { return Nanos{}; }, none);
  }
  // Writers that wait for this lane may go on.
  announce_room(ring.channel());
  return true;
}

}  // namespace detail

// Reserves `body_size(lease)` bytes, which fit an empty sub-buffer, or counts a drop.
template <class BodySize, class Now>
[[gnu::always_inline]] inline bool reserve_shared(Ring& ring, std::uint32_t lane_index,
                                                  Patience patience, BodySize body_size, Now now,
                                                  Reservation& reservation) noexcept {
  for (Head tried{};;) {
    Lane& lane = ring.lane(lane_index);
    const Head head{lane.head.load(std::memory_order_acquire)};
    if (!head.is_lease()) [[unlikely]] {
      if (!detail::open_shared(ring, lane_index, head, patience)) break;
      lane_index %= ring.shared_lane_quota();
      continue;
    }
    // A lease that neither takes a record nor ends was damaged by a stray store.
    if (head.bits == tried.bits || ring.reach(head.index() + 1) <= head.index()) break;
    const SharedLease lease = SharedLease::of(ring, lane, head);
    if (detail::claim_space(ring, lease, shared_record_size(body_size(lease)), now, reservation)) {
      return true;
    }
    tried = head;
  }
  count_drop(ring, ring.lane(lane_index), now());
  return false;
}

// The quick path: tries once to reserve space, in a lease and a time segment that the writer has
// used before. If it returns false, call reserve_shared().
[[gnu::always_inline]] inline bool reserve_again(const SharedLease& lease, const Instant& segment,
                                                 std::uint32_t size,
                                                 Reservation& reservation) noexcept {
  const Fill tail = lease.sub.descriptor->fill.load(std::memory_order_acquire);
  if (!lease.lasts() || tail.bytes() + size > lease.room) [[unlikely]] {
    return false;
  }
  // The next lease is usually the next sub-buffer. Without this prefetch, filling that with its key
  // would miss the cache.
  __builtin_prefetch(lease.sub.data + tail.bytes() + lease.room, 1, 2);
  const std::uint64_t elapsed = lookback_detail_ticks() - static_cast<std::uint64_t>(segment.start);
  if (elapsed >= segment.window ||
      detail::exchange(lease, tail, size).bits != lease.free_space.bits) [[unlikely]] {
    return false;
  }
  reservation = detail::begin_record(lease, tail, size,
                                     segment.base.after(static_cast<std::uint32_t>(elapsed)));
  return true;
}

// Pairs with: copy_shared() and find_unfinished() [claim].
[[gnu::always_inline]] inline void commit_shared(Reservation reservation) noexcept {
  LOOKBACK_TEST_POINT("shared.written");
  // A plain store is enough, because nobody else changes a word that is claimed.
  const auto claim = claim_at(reservation.record);
  claim.store(claim.load(std::memory_order_relaxed) | Claim::kCommitted, std::memory_order_release);
  LOOKBACK_TEST_POINT("shared.published");
}

}  // namespace lookback::ring
