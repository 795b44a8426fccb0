// What a sub-buffer holds. Values are packed, and encoded as <lookback/schema.hpp> says.
//
// It starts with an Opening. In an own lane, items follow one another:
//
//   record    u16 type id | u32 ticks since the time base | values
//   prefix    u16 Tag     | what the tag's comment says
//   short     ShortRecord
//
// In a shared lane each record is a multiple of 8 bytes, and a seal follows the last:
//
//   u64 Claim | u64 seq << 22 | tid | i64 time | prefixes | u16 type id | values | padding
#pragma once

#include <cstdint>

#include "ring/layout.hpp"

namespace lookback::ring {

// The start of every sub-buffer: the records that its lane had dropped when it was leased.
struct Opening {
  std::uint64_t dropped;
  Nanos since;
  Nanos until;
  Cause cause;
  std::uint8_t reserved[7];
};

// Ids from kMaxTypes up that are not listed are kept for later versions.
enum class Tag : std::uint16_t {
  // Prefixes
  time_base = 0xFFFF,  // TimeBase; for the rest of the sub-buffer
  owner = 0xFFFE,      // Owner; likewise
  name = 0xFFFD,       // ThreadName; shared lanes, for this thread in the rest of the sub-buffer
  context = 0xFFFC,    // u16 type id, values; for the next record
  time = 0xFFFB,       // Nanos; the caller's own time for the next record
  // u16 size, then for each context its u16 type id and values. In own lanes, for the rest of the
  // sub-buffer, or until the next such prefix or owner.
  standing = 0xFFFA,
  // Records of built-in types
  loss = 0xFFF0,  // Cause; stands for one record that could not be written
  mark = 0xFFF1,  // text
};

constexpr TypeId type_of(Tag tag) noexcept { return static_cast<TypeId>(tag); }

inline constexpr std::uint32_t kMaxStandingSize = 256;

// A 4-byte record in an own lane. It has the type and the time of the previous record, and a single
// u32 value. Its first two bytes are an id from 0xF000 to 0xF7FF, which no event type has.
//
//   31           16 15   11 10             0
//  | value, 15..0  | 11110 | value, 26..16  |
struct ShortRecord {
  static constexpr std::uint32_t kValues = 1U << 27;

  static constexpr ShortRecord of(std::uint32_t value) noexcept {
    return {value << 16 | kMaxTypes | value >> 16};
  }
  static constexpr bool starts_with(Tag tag) noexcept {
    return static_cast<std::uint32_t>(tag) - kMaxTypes < kValues >> 16;
  }
  [[nodiscard]] constexpr std::uint32_t value() const noexcept {
    return (bits << 16 | bits >> 16) % kValues;
  }

  std::uint32_t bits;
};

struct TimeBase {
  Nanos time;
  std::uint64_t scale;  // nanoseconds a tick, times 2^32

  [[nodiscard]] Nanos after(std::uint32_t ticks) const noexcept {
    // Shifting `ticks` first puts the result in the upper half of the product, which avoids a slow
    // 128-bit shift.
    const auto elapsed =
        static_cast<std::uint64_t>(__uint128_t{scale} * (std::uint64_t{ticks} << 32) >> 64);
    return Nanos(static_cast<std::int64_t>(static_cast<std::uint64_t>(time.count()) + elapsed));
  }
};

inline constexpr std::uint32_t kLengthMask = (1U << 30) - 1;
inline constexpr std::uint32_t kLengthNull = 1U << 30;
inline constexpr std::uint32_t kLengthCut = 1U << 31;

//   63       24 23      3     2      1        0
//  |    key    | size / 8 | unused | seal | committed |
//
// A shared sub-buffer is first filled with its key, which differs in each generation, and a claim
// inverts the key. So a writer that slept through a reuse can't mistake anything there for free
// space, not even an old claim that a later record has partly overwritten.
struct Claim {
  static constexpr std::uint64_t kCommitted = 1;
  static constexpr std::uint64_t kSeal = 2;
  static constexpr std::uint64_t kKeyShift = 24;

  static constexpr Claim free_space(std::uint64_t nonce, std::uint32_t generation) noexcept {
    return {((nonce + generation) * 0x9E37'79B9'7F4A'7C15) << kKeyShift};
  }

  // Call this on the word for free space. It returns the word that claims the space, where `what`
  // is a record's size or kSeal.
  [[nodiscard]] constexpr Claim claimed(std::uint64_t what) const noexcept {
    return {(bits ^ UINT64_MAX << kKeyShift) | what};
  }
  [[nodiscard]] constexpr bool is_claim_on(Claim free) const noexcept {
    return ~(bits ^ free.bits) >> kKeyShift == 0;
  }
  [[nodiscard]] constexpr std::uint32_t size() const noexcept { return bits & 0xFF'FFF8; }
  [[nodiscard]] constexpr bool committed() const noexcept { return (bits & kCommitted) != 0; }
  [[nodiscard]] constexpr bool is_seal() const noexcept { return (bits & kSeal) != 0; }

  std::uint64_t bits;
};

// The part of a generation that a shared lane's head and its claims carry.
constexpr std::uint32_t short_generation(State state) noexcept {
  return static_cast<std::uint32_t>(state.generation()) & INT32_MAX;
}

// A shared lane's head is either a lease or, between leases, the number of records stored so far.
//
//   63  62        32 31     0
//  | 1 | generation | index |
struct Head {
  static constexpr Head of(std::uint32_t index, std::uint32_t generation) noexcept {
    return {1ULL << 63 | std::uint64_t{generation} << 32 | index};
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

struct SharedHeader {
  static constexpr unsigned kTidBits = 22;  // the kernel's limit
  static constexpr std::uint64_t kUnnumbered = UINT64_MAX >> kTidBits;

  [[nodiscard]] constexpr std::uint32_t tid() const noexcept {
    return writer & ((1U << kTidBits) - 1);
  }
  [[nodiscard]] constexpr std::uint64_t seq() const noexcept { return writer >> kTidBits; }

  Claim claim;
  std::uint64_t writer;
  Nanos time;
};

static_assert(sizeof(Opening) == 32 && sizeof(TimeBase) == 16 && sizeof(SharedHeader) == 24);

// The most bytes that a sub-buffer needs in addition to one record's own prefixes and values.
inline constexpr std::uint32_t kMostOverhead = 128;

}  // namespace lookback::ring
