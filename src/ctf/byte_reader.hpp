#pragma once

#include <cstddef>
#include <cstring>
#include <optional>
#include <string_view>

#include "base/bytes.hpp"

namespace lookback::ctf {

// Reads untrusted bytes from front to back. Each take fails rather than pass the end.
class ByteReader {
 public:
  ByteReader() = default;
  explicit ByteReader(ByteView bytes) : at_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  [[nodiscard]] bool at_end() const { return at_ == end_; }
  [[nodiscard]] ByteView rest() const { return {at_, end_}; }

  bool take_bytes(std::size_t size, ByteView& bytes) {
    if (size > rest().size()) return false;
    bytes = {at_, size};
    at_ += size;
    return true;
  }

  template <typename T>
  bool take(T& value) {
    if (sizeof value > rest().size()) return false;
    std::memcpy(&value, at_, sizeof value);
    at_ += sizeof value;
    return true;
  }

  // Takes the NUL too, but leaves it out of `text`.
  bool take_string(std::string_view& text) {
    const std::size_t size = base::text_of(rest()).find('\0');
    if (size == std::string_view::npos) return false;
    text = base::text_of({at_, size});
    at_ += size + 1;
    return true;
  }

  // Takes `expected` if it comes next.
  bool skip(ByteView expected) {
    if (!base::text_of(rest()).starts_with(base::text_of(expected))) return false;
    at_ += expected.size();
    return true;
  }

 private:
  const std::byte* at_ = nullptr;
  const std::byte* end_ = nullptr;
};

}  // namespace lookback::ctf
