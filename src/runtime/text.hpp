// Building text without malloc, locale or stdio.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace lookback::runtime {

// Always ends in NUL. What doesn't fit is left off. All zero bytes are an empty one.
template <std::size_t kCapacity>
class Text {
 public:
  Text() noexcept { letters_[0] = '\0'; }

  Text& add(std::string_view more) noexcept {
    const std::size_t size = std::min(more.size(), kCapacity - 1 - size_);
    if (size != 0) std::memcpy(letters_ + size_, more.data(), size);
    size_ += size;
    letters_[size_] = '\0';
    return *this;
  }

  Text& add(char letter) noexcept { return add({&letter, 1}); }

  Text& add_number(std::uint64_t value, unsigned base = 10, std::size_t width = 1) noexcept {
    char digits[20];
    std::size_t first = sizeof digits;
    for (; value != 0 || sizeof digits - first < width; value /= base) {
      digits[--first] = "0123456789abcdef"[value % base];
    }
    return add({digits + first, sizeof digits - first});
  }

  // Anything but printable ASCII is escaped, so that it can't drive a terminal.
  Text& add_escaped(std::string_view more) noexcept {
    for (std::size_t at = 0; at < more.size() && !is_full(); ++at) {
      if (more[at] >= ' ' && more[at] <= '~') {
        add(more[at]);
      } else {
        add("\\x").add_number(static_cast<unsigned char>(more[at]), 16, 2);
      }
    }
    return *this;
  }

  void cut_to(std::size_t size) noexcept { letters_[size_ = std::min(size, size_)] = '\0'; }

  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] bool is_full() const noexcept { return size_ == kCapacity - 1; }
  [[nodiscard]] const char* c_str() const noexcept { return letters_; }
  [[nodiscard]] std::string_view view() const noexcept { return {letters_, size_}; }

 private:
  std::size_t size_ = 0;
  char letters_[kCapacity];
};

using Path = Text<4096>;
using FileName = Text<64>;

}  // namespace lookback::runtime
