// The numbers and texts of a packed file's tables. A number has seven bits to a byte, the low ones
// first, and a text is its size and its bytes.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/bytes.hpp"

namespace lookback::packed {

// What has a sound checksum, and yet can't be read.
class Malformed : public Error {
 public:
  Malformed() : Error("it is malformed") {}
};

inline void require(bool holds) {
  if (!holds) [[unlikely]]
    throw Malformed();
}

// Small differences of either sign become small numbers: 0, -1, 1, -2 give 0, 1, 2, 3.
constexpr std::uint64_t fold(std::uint64_t difference) {
  return difference << 1 ^ (0 - (difference >> 63));
}
constexpr std::uint64_t unfold(std::uint64_t folded) { return folded >> 1 ^ (0 - (folded & 1)); }

inline std::uint64_t bits_of(Time time) {
  return static_cast<std::uint64_t>(time.time_since_epoch().count());
}
inline Time time_of(std::uint64_t bits) { return Time(Duration(static_cast<Duration::rep>(bits))); }

inline void put_number(base::ByteBuffer& out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) out.put(static_cast<std::uint8_t>(number | 0x80));
  out.put(static_cast<std::uint8_t>(number));
}

inline void put_text(base::ByteBuffer& out, std::string_view text) {
  put_number(out, text.size());
  out.append(text);
}

// Everything throws Malformed at the end of its bytes.
class Unread {
 public:
  explicit Unread(ByteView bytes) : rest_(bytes) {}

  [[nodiscard]] std::size_t size() const { return rest_.size(); }

  ByteView bytes(std::uint64_t size) {
    require(size <= rest_.size());
    const ByteView taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

  std::uint64_t number(std::uint64_t most = UINT64_MAX) {
    std::uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      require(shift < 64);
      const auto byte = std::to_integer<std::uint64_t>(bytes(1).front());
      value |= (byte & 0x7F) << shift;
      if (byte < 0x80) break;
    }
    require(value <= most);
    return value;
  }
  std::uint32_t small_number() { return static_cast<std::uint32_t>(number(UINT32_MAX)); }
  // Of things that each take a byte or more of what follows.
  std::size_t count() { return number(rest_.size()); }
  // A place among `size` things.
  std::size_t index(std::size_t size) {
    require(size != 0);
    return number(size - 1);
  }
  std::string_view text() { return base::text_of(bytes(number())); }

 private:
  ByteView rest_;
};

}  // namespace lookback::packed
