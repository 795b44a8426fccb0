// A record that has been sized, but has no space yet.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include <lookback/detail/fast_path.h>

#include "ring/decode.hpp"
#include "ring/encoding.hpp"
#include "ring/own_lane.hpp"

namespace lookback::runtime {

using Part = lookback_v1_part;

// The size of a part of varying length may carry ring::kLengthCut.
constexpr std::uint32_t stored_size(const Part& part) noexcept {
  return part.unit == 0 ? part.size : LOOKBACK_DETAIL_LENGTH_SIZE + (part.size & ring::kLengthMask);
}

// Text is cut between characters, and an array between elements.
inline Part cut(Part part, std::uint32_t most, bool is_text) noexcept {
  if (part.unit == 0 || part.size <= most) return part;
  const std::uint32_t unit = part.unit % LOOKBACK_DETAIL_SWAPPED;
  std::uint32_t size = most / unit * unit;
  const auto* const bytes = static_cast<const unsigned char*>(part.as.data);
  for (int back = 0; is_text && back < 3 && size != 0 && (bytes[size] & 0xC0U) == 0x80U; ++back)
    --size;
  part.size = size | ring::kLengthCut;
  return part;
}

[[gnu::noinline]] inline void swap_elements(std::byte* at, std::uint32_t size,
                                            std::uint32_t unit) noexcept {
  for (const std::byte* const end = at + size; at != end; at += unit) std::reverse(at, at + unit);
}

[[gnu::always_inline]] inline std::byte* store_part(std::byte* out, const Part& part) noexcept {
  if (part.unit != 0) {
    if (part.as.data == nullptr) return ring::store(out, ring::kLengthNull);
    const std::uint32_t size = part.size & ring::kLengthMask;
    std::memcpy(ring::store(out, part.size), part.as.data, size);
    if (part.unit > LOOKBACK_DETAIL_SWAPPED) [[unlikely]] {
      swap_elements(out + LOOKBACK_DETAIL_LENGTH_SIZE, size, part.unit % LOOKBACK_DETAIL_SWAPPED);
    }
    return out + LOOKBACK_DETAIL_LENGTH_SIZE + size;
  }
  if (part.size == 8) return ring::store(out, part.as.bits);
  if (part.size == 4) return ring::store(out, static_cast<std::uint32_t>(part.as.bits));
  if (part.size == 2) return ring::store(out, static_cast<std::uint16_t>(part.as.bits));
  return ring::store(out, static_cast<std::uint8_t>(part.as.bits));
}

// The code of each part that values of these types have. Returns where `codes` ends.
inline std::uint8_t* list_codes(const lookback_v1_type* types, std::size_t count,
                                std::uint8_t* codes, const std::uint8_t* end) noexcept {
  for (const lookback_v1_type& type : std::span(types, count)) {
    if (type.code == LOOKBACK_DETAIL_STRUCT) {
      codes = list_codes(type.members, type.count, codes, end);
    } else if (codes != end && (type.flags & LOOKBACK_DETAIL_UNWRITTEN) == 0) {
      *codes++ = type.code;
    }
  }
  return codes;
}

struct Draft {
  // For the trail of a profiled thread.
  struct Watch {
    ring::Nanos until;  // the first record from then on must come to the library
    ring::Nanos time;   // these three tell of the record, once it is written
    ring::RecordPlace place;
    std::uint32_t end;
  };

  ring::TypeId type{};
  unsigned channel = 0;
  std::span<const Part> parts{};
  std::span<const ring::Values> contexts{};
  const ring::Nanos* callers_time = nullptr;
  Watch* watch = nullptr;
  ring::Bytes standing{};  // `contexts` as a Tag::standing has them, if they hold for what follows
  bool is_own = false;     // the library's, and not the program's
  std::uint64_t size = 0;  // of the prefixes, the type id and the values

  // Returns the size of the longest part.
  [[gnu::always_inline]] std::uint32_t measure() noexcept {
    size = sizeof type + (callers_time != nullptr ? sizeof(ring::Tag) + sizeof *callers_time : 0);
    for (const ring::Values& context : contexts)
      size += sizeof(ring::Tag) + sizeof type + context.bytes.size();
    std::uint32_t longest = 0;
    for (const Part& part : parts) {
      size += stored_size(part);
      if (part.unit != 0) longest = std::max(longest, part.size);
    }
    return longest;
  }

  [[gnu::always_inline]] std::byte* store_head(std::byte* out) const noexcept {
    if (callers_time != nullptr)
      out = ring::store(ring::store(out, ring::Tag::time), *callers_time);
    for (const ring::Values& context : contexts) {
      out = ring::store(ring::store(out, ring::Tag::context), context.type);
      out = std::copy(context.bytes.begin(), context.bytes.end(), out);
    }
    return ring::store(out, type);
  }

  [[gnu::always_inline]] void store_values(std::byte* out) const noexcept {
    for (const Part& part : parts) out = store_part(out, part);
  }
};

}  // namespace lookback::runtime
