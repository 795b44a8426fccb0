// How lanes get sub-buffers and give them back.
//
// All lanes of a channel share one pool of sub-buffers, and any writer may stop or die at any
// instruction, so no step here takes a lock. acquire() searches the ring for the oldest sub-buffer
// that the mode allows it to reuse, and takes it with a compare-and-swap that starts a new
// generation. begin_lease() then shows it to readers, and end_lease() marks it as full.
//
// A sub-buffer that is leased or has an unfinished record is never taken, however old it is,
// because its writer may still resume. If the search finds nothing, the writer waits in `block`
// mode, and otherwise its record is counted as dropped. The same path carries out a shrink: a
// writer that finds the ring too large retires the sub-buffer instead of leasing it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "ring/buffer.hpp"
#include "ring/bytes.hpp"
#include "ring/encoding.hpp"
#include "ring/rescue.hpp"
#include "ring/sanitizer.hpp"

namespace lookback::ring {

// Whether a writer may wait for other writers. One that interrupted its own thread's open
// reservation may wait only for the consumer.
enum class Patience : std::uint8_t { none, for_consumer, for_anyone };

inline std::atomic_ref<std::uint64_t> claim_at(std::byte* record) noexcept {
  return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(record));
}

// The offset of the first record from `at` on that isn't committed, or 0 if all up to the seal are.
// One walk for a sub-buffer costs much less than an atomic count for each record.
// Pairs with: commit_shared() [claim].
inline std::uint32_t find_unfinished(const Ring& ring, const SubBuffer& sub,
                                     std::uint32_t at) noexcept {
  [[maybe_unused]] const Speculation may_be_reused;
  const std::uint32_t end = ring.sub_buffer_size();
  const auto read = [data = sub.data](std::uint32_t offset) {
    return Claim{claim_at(data + offset).load(std::memory_order_acquire)};
  };
  while (at < end && at % sizeof(Claim) == 0) {
    const Claim claim = read(at);
    if (claim.is_seal()) return 0;
    if (!claim.committed() || claim.size() == 0) break;
    // In a run of one size, no load has to wait for the one before.
    at += claim.size();
    while (at < end && read(at).bits == claim.bits) [[likely]] {
        at += claim.size();
      }
  }
  return at;
}

// Whether every record in a full sub-buffer is committed. A writer that reserved space in a shared
// lane may still be filling its record. The answer is meaningless if the generation has changed.
inline bool is_complete(const Ring& ring, const SubBuffer& sub) noexcept {
  const std::uint32_t unfinished = sub.descriptor->unfinished.load(std::memory_order_relaxed);
  return unfinished == 0 || find_unfinished(ring, sub, unfinished) == 0;
}

// Starts a new generation, which readers of the old one will notice.
// Pairs with: is_unchanged() [generation].
inline bool take(const SubBuffer& sub, State seen) noexcept {
  if (!sub.descriptor->state.compare_exchange_strong(seen, seen.renewed())) return false;
#if !defined(__SANITIZE_THREAD__)  // which has no fences, and needs none here
  std::atomic_thread_fence(std::memory_order_release);
#endif
  return true;
}

// Pairs with: look_at(SubBuffer) and Search::consider() [phase].
inline void set_phase(const SubBuffer& sub, Phase phase) noexcept {
  std::atomic<State>& state = sub.descriptor->state;
  state.store(state.load(std::memory_order_relaxed).with(phase), std::memory_order_release);
}

// How many sub-buffers must stay usable. An idle lease can't be taken back, so those of lanes that
// a shrink has put over their quota come on top of what is wanted.
// Pairs with: the second look at the quota in OwnLane::lease() and open_shared() [quota].
inline std::uint32_t needed_sub_buffers(const Ring& ring) noexcept {
  std::uint32_t needed = std::max(ring.channel().wanted.load(), kMinSubBuffers);
  for (std::uint32_t index = ring.shared_lane_quota(); index < kSharedLanes; ++index) {
    if (Head{ring.lane(index).head.load()}.is_lease()) ++needed;
  }
  const std::uint32_t end = ring.lane_count();
  for (std::uint32_t index = kSharedLanes + ring.own_lane_quota(); index < end; ++index) {
    if (ring.lane(index).head.load() != 0) ++needed;
  }
  return needed;
}

// Retires a sub-buffer if the ring is larger than needed.
inline bool retire_if_surplus(Ring& ring, const SubBuffer& sub, State seen) noexcept {
  Channel& channel = ring.channel();
  std::uint32_t usable = channel.usable.load();
  if (usable <= channel.wanted.load() || usable <= needed_sub_buffers(ring) ||
      !channel.usable.compare_exchange_strong(usable, usable - 1)) {
    return false;
  }
  LOOKBACK_TEST_POINT("lease.surplus");
  if (!take(sub, seen)) {
    channel.usable.fetch_add(1);
    return false;
  }
  LOOKBACK_TEST_POINT("lease.retiring");
  unback(sub.data, ring.sub_buffer_size());
  set_phase(sub, Phase::retired);
  return true;
}

// Saves quiet threads' last records from a sub-buffer, unless a consumer has them.
inline void rescue_before_reuse(Ring& ring, const SubBuffer& sub, State seen) noexcept {
  if (seen.phase() == Phase::full && !seen.drained()) Rescue::of(ring).save_from(sub, seen);
}

namespace detail {

// Goes once around the ring, from where the last search stopped, and finds the sub-buffer whose
// records are least worth keeping.
class Search {
 public:
  Search(Ring& ring, Mode mode) noexcept : ring_(ring), mode_(mode) {
    const std::uint32_t usable = ring.channel().usable.load(std::memory_order_relaxed);
    const std::uint32_t held = ring.channel().held.load(std::memory_order_relaxed);
    youth_ = (usable - std::min(usable, 2 * held)) / 4 * 3;
    for (std::uint32_t step = 0, index = static_cast<std::uint32_t>(next); step < count_; ++step) {
      if (index >= count_) index = 0;
      if (consider(ring.at(index++))) return;
    }
  }

  // Moves the start of the next search past the sub-buffer that was found. This fails if another
  // search has moved it, which keeps a writer that stalled after its search from overwriting newer
  // records.
  [[nodiscard]] bool pass_start() noexcept {
    return ring_.channel().next.compare_exchange_strong(
        next, ((next >> 32) + 1) << 32 | (found->index + 1));
  }

 private:
  enum class Worth : std::uint8_t { least, recent, threads_last };

  Ring& ring_;
  Mode mode_;
  Worth found_worth_ = Worth::least;
  std::uint32_t count_ = ring_.count();
  std::uint32_t youth_ = 0;  // in leases

 public:
  std::uint64_t next = ring_.channel().next.load();
  std::optional<SubBuffer> found;
  State state{};
  bool saw_undrained = false;
  bool saw_unfinished = false;

 private:
  // Notes `sub` if it is the best so far. Returns true if no other sub-buffer can be better.
  bool consider(const SubBuffer& sub) noexcept {
    const State seen = sub.descriptor->state.load(std::memory_order_acquire);
    const Phase phase = seen.phase();
    if (phase == Phase::preparing || (phase == Phase::full && !is_complete(ring_, sub))) {
      saw_unfinished = true;
      return false;
    }
    if (phase != Phase::unused && phase != Phase::full) return false;
    if (phase == Phase::full && !seen.drained() && mode_ != Mode::overwrite) {
      saw_undrained = true;
      return false;
    }
    const Worth worth = phase == Phase::unused ? Worth::least : worth_of(sub);
    if (!found || worth < found_worth_) {
      found = sub;
      found_worth_ = worth;
      state = seen;
    }
    return worth == Worth::least;
  }

  // The next sub-buffer in the ring is usually the oldest. After a long lease or a resize it may
  // have been released only recently, and this detects that.
  [[nodiscard]] bool is_young(const SubBuffer& sub) const noexcept {
    const auto leases = static_cast<std::uint32_t>(next >> 32);
    return mode_ == Mode::overwrite &&
           leases - sub.descriptor->released_at.load(std::memory_order_relaxed) < youth_;
  }

  // Protects a quiet thread's last records. The thread needs its previous sub-buffer until its
  // current one has a record, and benefits from it while the current one is nearly empty. The ring
  // has room to give that second protection to only half of the own lanes.
  [[nodiscard]] Worth worth_of(const SubBuffer& sub) const noexcept {
    const Worth by_age = is_young(sub) ? Worth::recent : Worth::least;
    const std::uint32_t index = sub.descriptor->lane.load(std::memory_order_relaxed);
    if (index < kSharedLanes || index >= ring_.lane_count()) return by_age;
    const Lane& lane = ring_.lane(index);
    const std::uint64_t head = lane.head.load(std::memory_order_acquire);
    if (lane.previous.load(std::memory_order_relaxed) != sub.index + 1) return by_age;
    if (head - 1 >= count_) return Worth::threads_last;
    const Descriptor& current = *ring_.at(static_cast<std::uint32_t>(head - 1)).descriptor;
    const Fill fill = current.fill.load(std::memory_order_relaxed);
    if (fill.records() == 0) return Worth::threads_last;
    const bool is_affordable = index - kSharedLanes < ring_.own_lane_quota() / 2;
    return is_affordable && fill.bytes() < ring_.sub_buffer_size() / 4 ? Worth::recent : by_age;
  }
};

inline bool try_to_lease(Ring& ring, Search& search) noexcept {
  Channel& channel = ring.channel();
  const SubBuffer sub = *search.found;
  LOOKBACK_TEST_POINT("lease.found");
  if (!search.pass_start()) return false;
  rescue_before_reuse(ring, sub, search.state);
  if (retire_if_surplus(ring, sub, search.state)) return false;
  LOOKBACK_TEST_POINT("lease.passed");
  if (!take(sub, search.state)) return false;
  LOOKBACK_TEST_POINT("lease.taken");
  const bool is_prefaulted =
      search.state.generation() == 0 && sub.index < channel.prefaulted.load();
  if (search.state.phase() == Phase::unused && !is_prefaulted &&
      !back(sub.data, ring.sub_buffer_size())) {
    channel.starved.store(1);
    channel.usable.fetch_sub(1);
    LOOKBACK_TEST_POINT("lease.starved");
    set_phase(sub, Phase::retired);
    return false;
  }
  channel.held.fetch_add(1);
  LOOKBACK_TEST_POINT("lease.held");
  return true;
}

// Returns false once the channel's time-out has passed. Pairs with: announce_room() [epoch].
inline bool wait_for_room(Ring& ring, std::uint32_t epoch, Nanos& waited) noexcept {
  Channel& channel = ring.channel();
  // Neither a consumer that dies nor a writer that stops wakes anybody, so the wait has a time-out.
  // The more writers wait, the less often each one looks, since the first to go on wakes the rest.
  const Nanos look_again =
      std::chrono::milliseconds(50 + std::min(channel.waiters.load(), 8000U) / 4);
  const Nanos left = channel.timeout != Nanos(0) ? channel.timeout - waited : look_again;
  if (left <= Nanos(0)) return false;
  const Nanos start = read_clock();
  channel.waiters.fetch_add(1);
  LOOKBACK_TEST_POINT("lease.waiting");
  if (Link* link = ring.consumer()) ring_doorbell(*link);
  futex_wait(channel.epoch, epoch, std::min(left, look_again));
  channel.waiters.fetch_sub(1);
  const Nanos spent = read_clock() - start;
  channel.blocked_ns.fetch_add(static_cast<std::uint64_t>(spent.count()));
  waited += spent;
  return true;
}

}  // namespace detail

// Takes a sub-buffer, and returns it in the phase `preparing`. Returns nothing if the ring is full
// or `is_needed()` turns false.
template <class IsNeeded>
std::optional<SubBuffer> acquire(Ring& ring, Patience patience, IsNeeded is_needed) noexcept {
  Channel& channel = ring.channel();
  Nanos waited{};
  bool has_waited = false;
  std::optional<SubBuffer> taken;
  while (!taken && is_needed()) {
    const std::uint32_t epoch = channel.epoch.load();
    const Mode mode = ring.mode();
    // Dropping a record must not cost a search each time.
    if (mode == Mode::discard && channel.exhausted.load() == std::uint64_t{epoch} + 1) break;
    detail::Search search(ring, mode);
    if (search.found) {
      if (detail::try_to_lease(ring, search)) taken = search.found;
      continue;
    }
    if (channel.next.load() != search.next) continue;
    if (mode == Mode::discard && !search.saw_unfinished) {
      LOOKBACK_TEST_POINT("lease.exhausted");
      channel.exhausted.store(std::uint64_t{epoch} + 1);
    }
    // Waiting may help even if the search saw only leased sub-buffers, since one that is being
    // closed still looks leased. So a writer that may wait for anyone gives up only for lack of
    // memory.
    const bool has_hope = (patience != Patience::none && search.saw_undrained) ||
                          (patience == Patience::for_anyone &&
                           (search.saw_unfinished || channel.starved.load() == 0));
    if (mode != Mode::block || !has_hope || !detail::wait_for_room(ring, epoch, waited)) break;
    has_waited = true;
  }
  if (has_waited) wake_next_writer(channel);
  return taken;
}

// Makes a prepared sub-buffer the next of a lane, with no records yet.
inline void begin_lease(Ring& ring, const SubBuffer& sub, std::uint32_t lane_index,
                        std::uint64_t first_seq) noexcept {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  Lane& lane = ring.lane(lane_index);
  const Opening opening{lane.dropped.load(),
                        lane.drops_since.load(),
                        lane.drops_until.load(),
                        lane.drop_cause.load(),
                        {}};
  store(sub.data, opening);
  lane.dropped_told.store(opening.dropped, kRelaxed);
  Descriptor& descriptor = *sub.descriptor;
  descriptor.fill.store(Fill{sizeof opening}, std::memory_order_release);
  descriptor.first_seq.store(first_seq, std::memory_order_release);
  descriptor.lane.store(lane_index, std::memory_order_release);
  descriptor.unfinished.store(0, kRelaxed);
  LOOKBACK_TEST_POINT("lease.prepared");
  set_phase(sub, Phase::leased);
  LOOKBACK_TEST_POINT("lease.begun");
}

// Marks a sub-buffer as full, so that it can be drained and reused, and wakes the consumer at the
// watershed. The lane's `stored` must already count its records.
inline void end_lease(Ring& ring, const SubBuffer& sub) noexcept {
  Channel& channel = ring.channel();
  sub.descriptor->released_at.store(static_cast<std::uint32_t>(channel.next.load() >> 32),
                                    std::memory_order_relaxed);
  LOOKBACK_TEST_POINT("lease.ending");
  set_phase(sub, Phase::full);
  LOOKBACK_TEST_POINT("lease.ended");
  channel.held.fetch_sub(1);
  const std::uint32_t unseen = channel.filled.fetch_add(1) + 1 - channel.filled_seen.load();
  Link* const link = ring.consumer();
  if (link != nullptr &&
      std::uint64_t{unseen} * 100 >= std::uint64_t{channel.watershed} * channel.usable.load()) {
    ring_doorbell(*link);
  }
}

// Gives back a lease that never held a record, and makes the next search start from it. Otherwise,
// when n writers race to open a lane, n - 1 sub-buffers would stay empty until the ring wraps.
inline void cancel_lease(Ring& ring, const SubBuffer& sub) noexcept {
  Channel& channel = ring.channel();
  set_phase(sub, Phase::unused);
  LOOKBACK_TEST_POINT("lease.cancelled");
  channel.held.fetch_sub(1);
  const std::uint32_t count = ring.count();
  std::uint64_t next = channel.next.load();
  while ((static_cast<std::uint32_t>(next) + count - sub.index) % count <= count / 2 &&
         !channel.next.compare_exchange_weak(next, next >> 32 << 32 | sub.index)) {
  }
  announce_room(channel);
}

// Counts a record for which there was no sub-buffer.
inline void count_drop(Ring& ring, Lane& lane, Nanos time) noexcept {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  if (lane.dropped.load(kRelaxed) == lane.dropped_told.load(kRelaxed)) {
    lane.drops_since.store(time, kRelaxed);
    lane.drop_cause.store(ring.channel().starved.load() != 0 ? Cause::no_memory : Cause::full,
                          kRelaxed);
  }
  lane.drops_until.store(time, kRelaxed);
  LOOKBACK_TEST_POINT("drop.timed");
  lane.dropped.fetch_add(1, std::memory_order_release);
  LOOKBACK_TEST_POINT("drop.counted");
}

}  // namespace lookback::ring
