// Unaligned loads and stores, and a buffer to build bytes in.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include <lookback/record.hpp>

namespace lookback::base {

static_assert(std::endian::native == std::endian::little, "payloads are little-endian");

template <typename T>
T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

// Gives the end of what it stored.
template <typename T>
std::byte* store(std::byte* out, const T& value) {
  std::memcpy(out, &value, sizeof value);
  return out + sizeof value;
}

inline ByteView bytes_of(std::string_view text) {
  return {reinterpret_cast<const std::byte*>(text.data()), text.size()};
}

inline std::string_view text_of(ByteView bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Gives the end of the copy. Most payloads are a few bytes long, and for those two overlapping
// moves cost much less than a call.
[[gnu::always_inline]] inline std::byte* copy_bytes(std::byte* out, ByteView from) {
  const std::size_t size = from.size();
  const std::byte* in = from.data();
  if (size > 16) {
    std::memcpy(out, in, size);
  } else if (size >= 8) {
    store(out, load<std::uint64_t>(in));
    store(out + size - 8, load<std::uint64_t>(in + size - 8));
  } else if (size >= 4) {
    store(out, load<std::uint32_t>(in));
    store(out + size - 4, load<std::uint32_t>(in + size - 4));
  } else if (size > 0) {
    out[0] = in[0];
    out[size / 2] = in[size / 2];
    out[size - 1] = in[size - 1];
  }
  return out + size;
}

// a == b, without a call for names as short as the kernel's.
[[gnu::always_inline]] inline bool same_text(std::string_view a, std::string_view b) {
  const std::size_t size = a.size();
  if (size != b.size()) return false;
  if (size == 0) return true;
  if (size > 16) return a == b;
  const auto same_at = [&]<typename Word>(Word /*type*/, std::size_t at) {
    return load<Word>(a.data() + at) == load<Word>(b.data() + at);
  };
  if (size >= 8) return same_at(std::uint64_t{}, 0) && same_at(std::uint64_t{}, size - 8);
  if (size >= 4) return same_at(std::uint32_t{}, 0) && same_at(std::uint32_t{}, size - 4);
  return a[0] == b[0] && a[size / 2] == b[size / 2] && a[size - 1] == b[size - 1];
}

// Grows at its end. Unlike a vector, it hands out room to fill without clearing it each time.
class ByteBuffer {
 public:
  // Room for `size` more bytes, which commit() then takes in.
  [[gnu::always_inline]] std::byte* room(std::size_t size) {
    if (storage_.size() - size_ < size) [[unlikely]] {
      grow(size);
    }
    return storage_.data() + size_;
  }
  void commit(const std::byte* end) { size_ = static_cast<std::size_t>(end - storage_.data()); }

  template <typename T>
  [[gnu::always_inline]] void put(const T& value) {
    commit(store(room(sizeof value), value));
  }
  [[gnu::always_inline]] void append(ByteView bytes) {
    commit(copy_bytes(room(bytes.size()), bytes));
  }
  [[gnu::always_inline]] void append(std::string_view text) { append(bytes_of(text)); }

  [[nodiscard]] std::byte* data() { return storage_.data(); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] ByteView bytes() const { return {storage_.data(), size_}; }
  [[nodiscard]] std::string_view text() const { return text_of(bytes()); }

  void clear() { size_ = 0; }
  // Also gives back the memory if it is more than `keep`, as after one huge record.
  void clear_and_trim(std::size_t keep) {
    size_ = 0;
    if (storage_.size() > keep) storage_ = std::vector<std::byte>();
  }

 private:
  [[gnu::noinline]] void grow(std::size_t size) {
    storage_.resize(std::max(size_ + size, storage_.size() * 2));
  }

  std::vector<std::byte> storage_;
  std::size_t size_ = 0;
};

}  // namespace lookback::base
