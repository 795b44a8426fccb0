// Reading and writing packed little-endian values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace lookback::ring {

using Bytes = std::span<const std::byte>;

template <class T>
T load(const void* from) noexcept {
  T value;
  std::memcpy(static_cast<void*>(&value), from, sizeof value);
  return value;
}

template <class T>
std::byte* store(std::byte* to, const T& value) noexcept {
  std::memcpy(to, &value, sizeof value);
  return to + sizeof value;
}

// `size` must be a multiple of 64. The loop stores vectors so that the compiler uses wide stores at
// any optimisation level.
inline void fill_words(std::byte* to, std::size_t size, std::uint64_t word) noexcept {
  using Pair = std::uint64_t __attribute__((vector_size(16)));
  const Pair pair{word, word};
  for (const std::byte* const end = to + size; to != end;) {
    to = store(store(store(store(to, pair), pair), pair), pair);
  }
}

inline Bytes bytes_of(std::string_view text) noexcept {
  return {reinterpret_cast<const std::byte*>(text.data()), text.size()};
}

// Returns the text in a fixed-size field, which has no terminating NUL if the text fills it.
template <std::size_t kSize>
std::string_view text_in(const char (&field)[kSize]) noexcept {
  return {field, strnlen(field, kSize)};
}

template <std::size_t kSize>
void set_text(char (&field)[kSize], std::string_view text) noexcept {
  std::memset(field, 0, kSize);
  if (!text.empty()) std::memcpy(field, text.data(), text.size() < kSize ? text.size() : kSize - 1);
}

// Reads bytes that nobody has validated. Reading past the end gives zeros and makes sound() false,
// so a parser needs to check only once, when it has finished.
class Untrusted {
 public:
  Untrusted() = default;
  explicit Untrusted(Bytes bytes) noexcept : rest_(bytes) {}

  Bytes take_bytes(std::size_t size) noexcept {
    if (size > rest_.size()) {
      spoil();
      return {};
    }
    const Bytes taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

  template <class T>
  T take() noexcept {
    const Bytes taken = take_bytes(sizeof(T));
    return taken.empty() ? T{} : load<T>(taken.data());
  }

  std::string_view take_text() noexcept {
    const Bytes taken = take_bytes(take<std::uint32_t>());
    return {reinterpret_cast<const char*>(taken.data()), taken.size()};
  }

  void spoil() noexcept {
    sound_ = false;
    rest_ = {};
  }

  [[nodiscard]] bool sound() const noexcept { return sound_; }
  [[nodiscard]] bool empty() const noexcept { return rest_.empty(); }
  [[nodiscard]] Bytes rest() const noexcept { return rest_; }

 private:
  Bytes rest_;
  bool sound_ = true;
};

// Packs values into `room`, and stores as many as fit. It hashes and counts all of them, so a
// Packer without room measures what a real one would write.
class Packer {
 public:
  Packer() = default;
  explicit Packer(std::span<std::byte> room) noexcept : room_(room) {}

  void put_bytes(Bytes bytes) noexcept {
    if (!bytes.empty() && fits() && bytes.size() <= room_.size() - size_) {
      std::memcpy(&room_[size_], bytes.data(), bytes.size());
    }
    size_ += bytes.size();
    for (const std::byte byte : bytes) {
      hash_ = (hash_ ^ static_cast<std::uint64_t>(byte)) * 0x100'0000'01B3;  // FNV-1a
    }
  }

  template <class T>
  void put(const T& value) noexcept {
    put_bytes({reinterpret_cast<const std::byte*>(&value), sizeof value});
  }

  void put_text(std::string_view text) noexcept {
    put(static_cast<std::uint32_t>(text.size()));
    put_bytes(bytes_of(text));
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool fits() const noexcept { return size_ <= room_.size(); }
  [[nodiscard]] std::uint64_t hash() const noexcept { return hash_; }

 private:
  std::span<std::byte> room_;
  std::size_t size_ = 0;
  std::uint64_t hash_ = 0xCBF2'9CE4'8422'2325;
};

// A quicker hash for bulk data. Any one changed word changes the result.
inline std::uint64_t checksum(Bytes bytes, std::uint64_t seed) noexcept {
  const auto mix = [&seed](std::uint64_t word) {
    seed = (seed ^ word) * 0x9E37'79B9'7F4A'7C15;
    seed ^= seed >> 32;
  };
  std::size_t at = 0;
  for (; at + 8 <= bytes.size(); at += 8) mix(load<std::uint64_t>(&bytes[at]));
  for (; at < bytes.size(); ++at) mix(static_cast<std::uint64_t>(bytes[at]));
  return seed;
}

}  // namespace lookback::ring
