// A block of records, on its way into a packed file or out of one.
//
// Its records are in tracks: those of one writer, in time order. Within a track a record's time,
// its number and its span's number follow from the one before, and only what doesn't is stored.
// Records of one type, with the same things present, share a layout, and each layout has its own
// columns.
#pragma once

#include <cstdint>

#include <lookback/record.hpp>

namespace lookback::packed {

// Readers refuse more. Writers stop far below.
inline constexpr std::size_t kMostRecordsInBlock = std::size_t{1} << 20;
// Of the payloads of a block, beyond the size of its body: a text that repeats is stored once.
inline constexpr std::size_t kMostGrowth = std::size_t{64} << 20;

// From one column to the next in memory. At a power of two, all would compete for one cache set.
constexpr std::size_t stride_for(std::size_t records) { return (records | 511) + 1 + 72; }

struct Layout {
  enum Flag : std::uint8_t {
    kTruncated = 1,
    kHasSeq = 2,
    kHasStack = 4,
    kHasSpan = 8,
    kAllFlags = 15
  };

  [[nodiscard]] bool has(Flag flag) const { return (flags & flag) != 0; }

  const EventType* type;
  std::uint8_t flags;
};

// What a track's next span most likely has for its number.
class SpanGuess {
 public:
  enum Part : std::uint8_t { kNone, kId, kBegin, kEnd };
  static Part part_of(const Layout& layout) {
    if (!layout.has(Layout::kHasSpan)) return kNone;
    if (layout.type->pairing != Pairing::thread) return kId;
    return layout.type->kind == Kind::end ? kEnd : kBegin;
  }

  // `room` has a place for each of the track's records.
  SpanGuess(std::uint64_t first, std::uint64_t* room)
      : last_scope_(first), last_id_(first), outermost_(room), next_(room) {}

  // `number_from(guess)` gives the record's number, which this learns and passes on.
  template <class NumberFrom>
  [[gnu::always_inline]] std::uint64_t take(Part part, NumberFrom number_from) {
    if (part == kNone) return 0;
    if (part == kId) return last_id_ = number_from(last_id_);
    if (part == kBegin) return *next_++ = last_scope_ = number_from(last_scope_);
    return number_from(next_ != outermost_ ? *--next_ : last_scope_);
  }

 private:
  std::uint64_t last_scope_;
  std::uint64_t last_id_;
  std::uint64_t* outermost_;  // of the open scopes
  std::uint64_t* next_;
};

}  // namespace lookback::packed
