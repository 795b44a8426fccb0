// A lane that any thread, signal handler or process may write at any moment.
//
// A writer claims space by a compare-and-swap on the record's own first word, which holds its size.
// So everyone can step over a record whose writer has stopped, and nobody ever waits for it.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "ring/leases.hpp"
#include "ring/sanitizer.hpp"

namespace lookback::ring {

// Lane::head is either a lease or, between leases, the number of records stored so far.
//
//   63  62        32 31     0
//  | 1 | generation | index |
struct Head {
  static constexpr Head of(const SubBuffer& sub, std::uint32_t generation) noexcept {
    return {1ULL << 63 | std::uint64_t{generation} << 32 | sub.index};
  }
  [[nodiscard]] constexpr bool is_lease() const noexcept { return bits >> 63 != 0; }
  [[nodiscard]] constexpr std::uint32_t generation() const noexcept {
    return static_cast<std::uint32_t>(bits >> 32) & INT32_MAX;
  }
  [[nodiscard]] constexpr std::uint32_t index() const noexcept {
    return static_cast<std::uint32_t>(bits);
  }

  std::uint64_t bits;
};

inline std::atomic_ref<std::uint64_t> claim_at(std::byte* record) noexcept {
  return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(record));
}

struct Reservation {
  Descriptor* descriptor;
  std::byte* record;
  Claim claim;
  Head head;

  [[nodiscard]] std::byte* body() const noexcept { return record + sizeof(SharedHeader); }
};

namespace detail {

// Anyone who sees the seal may do this; one wins.
inline void close_shared(Ring& ring, Lane& lane, Head head, const SubBuffer& sub,
                         std::uint32_t records) noexcept {
  // If the lease has ended this is garbage, and the exchange fails.
  const std::uint64_t stored = sub.descriptor->first_seq.load(std::memory_order_acquire) + records;
  if (!lane.head.compare_exchange_strong(head.bits, stored)) return;
  LOOKBACK_TEST_POINT("shared.closed");
  raise_to(lane.stored, stored);
  sub.descriptor->reserved.store(records, std::memory_order_relaxed);
  end_lease(ring, sub);
}

// Returns false if the lane is still without a lease.
[[gnu::noinline]] inline bool open_shared(Ring& ring, std::uint32_t lane_index, Head closed,
                                          Patience patience) noexcept {
  Lane& lane = ring.lane(lane_index);
  const auto is_needed = [&] { return lane.head.load() == closed.bits; };
  const std::optional<SubBuffer> sub = acquire(ring, patience, is_needed);
  if (!sub) return !is_needed();

  const std::uint32_t generation = short_generation(sub->descriptor->state.load());
  {
    [[maybe_unused]] const Speculation late_claims_fail;
    std::fill_n(reinterpret_cast<std::uint64_t*>(sub->data), ring.sub_buffer_size() / 8,
                Claim::free_space(ring.nonce(), generation).bits);
  }
  // Whoever closed the lane may have stalled before this. Pairs with: look_at(Lane) [stored].
  raise_to(lane.stored, closed.bits);
  begin_lease(ring, *sub, lane_index, closed.bits);
  if (!lane.head.compare_exchange_strong(closed.bits, Head::of(*sub, generation).bits)) {
    cancel_lease(ring, *sub);
  }
  LOOKBACK_TEST_POINT("shared.opened");
  return true;
}

// Returns false if the lease has ended.
template <class Now>
[[gnu::always_inline]] inline bool claim_space(Ring& ring, Lane& lane, Head head,
                                               std::uint32_t size, Now& now,
                                               Reservation& reservation) noexcept {
  const SubBuffer sub = ring.at(head.index());
  const Claim free_space = Claim::free_space(ring.nonce(), head.generation());
  Fill tail = sub.descriptor->fill.load(std::memory_order_acquire);
  // Now `tail` is the start of a record of this generation. Each such word is claimed before the
  // sub-buffer is reused, so an exchange that comes too late fails.
  if (short_generation(sub.descriptor->state.load(std::memory_order_acquire)) !=
      head.generation()) {
    return false;
  }
  while (tail.bytes() + sizeof(Claim) <= ring.sub_buffer_size()) {
    const bool fits = tail.bytes() + size + sizeof(Claim) <= ring.sub_buffer_size();
    const Claim mine{free_space.bits | (fits ? size : Claim::kSeal)};
    std::byte* const record = sub.data + tail.bytes();
    // Read after the previous claim was seen, so that time never runs backwards in the lane.
    const Nanos time = now();
    LOOKBACK_TEST_POINT("shared.claiming");
    Claim seen = free_space;
    bool claimed = false;
    {
      [[maybe_unused]] const Speculation may_be_too_late;
      claimed = claim_at(record).compare_exchange_strong(seen.bits, mine.bits);
    }
    if (claimed && fits) [[likely]] {
      LOOKBACK_TEST_POINT("shared.claimed");
      // Only a hint: a late store moves it back, and others walk forward from there.
      sub.descriptor->fill.store(tail.plus(1, size), std::memory_order_release);
      store(record + offsetof(SharedHeader, time), time);
      reservation = {sub.descriptor, record, mine, head};
      return true;
    }
    if (claimed) seen = mine;
    if (!seen.has_key_of(mine)) break;
    if (seen.is_seal()) {
      LOOKBACK_TEST_POINT("shared.sealed");
      close_shared(ring, lane, head, sub, tail.records());
      break;
    }
    tail = tail.plus(1, seen.size());
  }
  return false;
}

}  // namespace detail

// Reserves `body_size(head)` bytes, which fit an empty sub-buffer, or counts a drop.
template <class BodySize, class Now>
[[gnu::always_inline]] inline bool reserve_shared(Ring& ring, std::uint32_t lane_index,
                                                  Patience patience, BodySize body_size, Now now,
                                                  Reservation& reservation) noexcept {
  Lane& lane = ring.lane(lane_index);
  for (Head tried{};;) {
    const Head head{lane.head.load(std::memory_order_acquire)};
    if (!head.is_lease()) [[unlikely]] {
      if (detail::open_shared(ring, lane_index, head, patience)) continue;
      break;
    }
    // A lease that neither takes a record nor ends was damaged by a stray store.
    if (head.bits == tried.bits || ring.reach(head.index() + 1) <= head.index()) break;
    const auto size =
        static_cast<std::uint32_t>(round_up(sizeof(SharedHeader) + body_size(head), 8));
    if (detail::claim_space(ring, lane, head, size, now, reservation)) return true;
    tried = head;
  }
  count_drop(ring, lane, now());
  return false;
}

// Pairs with: copy_shared() [claim] and is_complete() [committed].
[[gnu::always_inline]] inline void commit_shared(const Reservation& reservation, std::uint32_t tid,
                                                 std::uint64_t seq) noexcept {
  store(reservation.record + offsetof(SharedHeader, writer), seq << SharedHeader::kTidBits | tid);
  LOOKBACK_TEST_POINT("shared.written");
  claim_at(reservation.record)
      .store(reservation.claim.bits | Claim::kCommitted, std::memory_order_release);
  LOOKBACK_TEST_POINT("shared.published");
  reservation.descriptor->committed.fetch_add(1, std::memory_order_release);
  LOOKBACK_TEST_POINT("shared.counted");
}

}  // namespace lookback::ring
