#pragma once

#include <string>
#include <string_view>

#include <lookback/tracer.hpp>

namespace lookback::sources {

// "thread 41", "process 40", "CPU 3".
std::string name_of(TracerTarget target);

// This process's right to trace one target with one kind of tracer.
class Claim {
 public:
  // Throws Error, naming the tracer that is in the way or the target that doesn't exist.
  Claim(std::string_view kind, TracerTarget target);
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim();

 private:
  // Empty if the two can run side by side.
  [[nodiscard]] std::string conflict_with(const Claim& held) const;

  std::string kind_;
  TracerTarget target_;
  int pid_ = 0;  // of a thread or a process
};

}  // namespace lookback::sources
