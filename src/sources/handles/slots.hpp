#pragma once

#include <cstddef>
#include <span>

#include <lookback/tracer.hpp>

namespace lookback::sources {

// The memory of a tracer's buffer: the caller's, checked, or allocated and locked.
class Slots {
 public:
  explicit Slots(const TracerBuffer& buffer);
  Slots(const Slots&) = delete;
  Slots& operator=(const Slots&) = delete;
  ~Slots();

  [[nodiscard]] std::span<TracerRecord> all() const { return records_; }

 private:
  std::byte* allocate(std::size_t count);

  std::span<TracerRecord> records_;
  std::size_t locked_ = 0;  // bytes, if the memory is not the caller's
};

}  // namespace lookback::sources
