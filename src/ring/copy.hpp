// The reader's half of the ring's protocol.
//
// Writers never wait for a reader, so a sub-buffer may be reused while it is being read. A reader
// therefore works as with a sequence lock. look_at() notes the sub-buffer's generation, and copy()
// copies the committed bytes to private memory and checks that the generation is still the same.
// Only then may the copy be parsed. Every size that comes from the buffer is checked, because the
// buffer may be damaged. Nothing here stores into the buffer except mark_drained(), which only the
// consumer calls.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>

#include "ring/shared_lane.hpp"

namespace lookback::ring {

// A lane's loss counters at one moment. Read them before the descriptors. Every sub-buffer that
// starts before `stored` is then either seen or overwritten, and every drop counted here is either
// in a sub-buffer's Opening or in the lane's latest run of drops.
struct LaneSighting {
  Opening drops;
  std::uint64_t stored;
};

// Pairs with: OwnLane::release(), open_shared() and close_shared() [stored].
inline LaneSighting look_at(const Lane& lane) noexcept {
  return {{lane.dropped.load(),
           lane.drops_since.load(),
           lane.drops_until.load(),
           lane.drop_cause.load(),
           {}},
          lane.stored.load()};
}

// Pairs with: OwnLane::publish_owner() [owner].
inline std::optional<Owner> owner_of(const Lane& lane) noexcept {
  const std::uint64_t version = lane.owner_version.load();
  std::array<std::uint64_t, sizeof(Owner) / 8> words{};
  for (std::size_t at = 0; at < words.size(); ++at) words[at] = lane.owner[at].load();
  if (version == 0 || version % 2 != 0 || lane.owner_version.load() != version) return std::nullopt;
  return std::bit_cast<Owner>(words);
}

struct Sighting {
  SubBuffer sub;
  State state;
  std::uint64_t first_seq;
  std::uint32_t lane;
  Fill fill;

  [[nodiscard]] bool is_shared() const noexcept { return lane < kSharedLanes; }
};

// Pairs with: take() [generation].
inline bool is_unchanged(const Sighting& seen) noexcept {
#if !defined(__SANITIZE_THREAD__)
  std::atomic_thread_fence(std::memory_order_acquire);
#endif
  return seen.sub.descriptor->state.load(std::memory_order_relaxed).generation() ==
         seen.state.generation();
}

// Pairs with: set_phase() [phase]. The state is read first, so the fill of a full one is final.
inline std::optional<Sighting> look_at(const SubBuffer& sub) noexcept {
  const Descriptor& descriptor = *sub.descriptor;
  const State state = descriptor.state.load(std::memory_order_acquire);
  if (!state.holds_records()) return std::nullopt;
  LOOKBACK_TEST_POINT("reader.looking");
  const Sighting seen{sub, state, descriptor.first_seq.load(std::memory_order_acquire),
                      descriptor.lane.load(std::memory_order_acquire),
                      descriptor.fill.load(std::memory_order_acquire)};
  return is_unchanged(seen) ? std::optional(seen) : std::nullopt;
}

struct Copy {
  enum class Outcome : std::uint8_t { copied, overwritten, damaged };

  Outcome outcome;
  std::uint32_t end;  // of the records, in bytes
  bool is_closed;     // no record will be added
};

namespace detail {

// Pairs with: lookback_detail_close() and OwnLane::write() [commit].
inline Copy copy_own(const Ring& ring, const Sighting& seen, std::uint32_t from,
                     std::byte* to) noexcept {
  const std::uint32_t end = seen.fill.bytes();
  if (end < std::max<std::uint32_t>(from, sizeof(Opening)) || end > ring.sub_buffer_size()) {
    return {Copy::Outcome::damaged, from, true};
  }
  std::memcpy(to + from, seen.sub.data + from, end - from);
  return {Copy::Outcome::copied, end, seen.state.phase() == Phase::full};
}

// If a record isn't committed, only its claim is copied. The word that ends the records, which is
// free space or the seal, is copied too.
// Pairs with: commit_shared() [claim].
inline Copy copy_shared(const Ring& ring, const Sighting& seen, std::uint32_t from,
                        std::byte* to) noexcept {
  const Claim free_space = Claim::free_space(ring.nonce(), short_generation(seen.state));
  if (from == 0) {
    std::memcpy(to, seen.sub.data, sizeof(Opening));
    from = sizeof(Opening);
  }
  for (;;) {
    const Claim claim{claim_at(seen.sub.data + from).load(std::memory_order_acquire)};
    store(to + from, claim);
    if (claim.bits == free_space.bits) return {Copy::Outcome::copied, from, false};
    if (claim.bits == free_space.claimed(Claim::kSeal).bits) {
      return {Copy::Outcome::copied, from, true};
    }
    if (!claim.is_claim_on(free_space) || claim.size() <= sizeof(SharedHeader) ||
        from + claim.size() + sizeof(Claim) > ring.sub_buffer_size()) {
      return {Copy::Outcome::damaged, from, true};
    }
    std::byte* const rest = to + from + sizeof claim;
    if (claim.committed()) {
      std::memcpy(rest, seen.sub.data + from + sizeof claim, claim.size() - sizeof claim);
    } else {
      std::memset(rest, 0, claim.size() - sizeof claim);
    }
    from += claim.size();
  }
}

}  // namespace detail

// Copies from the offset `from`, which is 0 or an earlier copy's end, to the same offset in `to`.
inline Copy copy(const Ring& ring, const Sighting& seen, std::uint32_t from,
                 std::byte* to) noexcept {
  [[maybe_unused]] const Speculation checked_below;
  Copy result = seen.is_shared() ? detail::copy_shared(ring, seen, from, to)
                                 : detail::copy_own(ring, seen, from, to);
  LOOKBACK_TEST_POINT("reader.copied");
  if (!is_unchanged(seen)) result.outcome = Copy::Outcome::overwritten;
  return result;
}

// Returns a value that changes whenever a record in the sub-buffer is committed. A shared lane has
// no counter of commits, so this walks its claims.
inline std::uint64_t progress_of(const Ring& ring, const Sighting& seen) noexcept {
  const bool is_settled = seen.state.phase() == Phase::full &&
                          seen.sub.descriptor->unfinished.load(std::memory_order_relaxed) == 0;
  std::uint64_t progress = seen.fill.bits ^ seen.state.with(seen.state.phase()).bits << 20;
  if (!seen.is_shared() || is_settled) return progress;
  [[maybe_unused]] const Speculation only_a_hint;
  const Claim free_space = Claim::free_space(ring.nonce(), short_generation(seen.state));
  for (std::uint32_t at = sizeof(Opening); at < ring.sub_buffer_size();) {
    const Claim claim{claim_at(seen.sub.data + at).load(std::memory_order_relaxed)};
    if (!claim.is_claim_on(free_space) || claim.size() == 0) break;
    if (claim.committed()) ++progress;
    at += claim.size();
  }
  return progress;
}

// The checksum that a saved copy of a buffer stores for each sub-buffer.
inline std::uint64_t checksum_of(const Sighting& seen, const Copy& copied,
                                 const std::byte* bytes) noexcept {
  const std::array<std::uint64_t, 3> described{seen.first_seq, seen.lane, copied.end};
  return checksum({bytes, copied.end}, checksum(std::as_bytes(std::span(described)), kMagic));
}

// The checksum in a saved copy's header is the sum of these parts, over the header itself, the
// lanes and the descriptors in use.
template <class Part>
std::uint32_t checksum_part(const Part& part, std::uint32_t index) noexcept {
  return static_cast<std::uint32_t>(checksum(std::as_bytes(std::span(&part, 1)), index));
}

// Lets writers reuse a full sub-buffer in any mode. Call announce_room() afterwards.
inline bool mark_drained(const Sighting& seen) noexcept {
  State expected = seen.state.with(Phase::full);
  return seen.sub.descriptor->state.compare_exchange_strong(expected, expected.as_drained());
}

}  // namespace lookback::ring
