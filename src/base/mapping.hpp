#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <utility>

namespace lookback::base {

// Owns a memory mapping. It is empty, with errno set, if mmap failed.
class Mapping {
 public:
  Mapping() = default;
  Mapping(std::size_t size, int protection, int flags, int fd = -1) noexcept {
    void* const start = ::mmap(nullptr, size, protection, flags, fd, 0);
    if (start == MAP_FAILED) return;
    start_ = static_cast<std::byte*>(start);
    size_ = size;
  }
  Mapping(Mapping&& other) noexcept
      : start_(std::exchange(other.start_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(start_, other.start_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping() {
    if (start_ != nullptr) ::munmap(start_, size_);
  }

  [[nodiscard]] std::byte* data() const noexcept { return start_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  explicit operator bool() const noexcept { return start_ != nullptr; }

 private:
  std::byte* start_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace lookback::base
