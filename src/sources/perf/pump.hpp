#pragma once

#include <chrono>
#include <functional>
#include <span>
#include <thread>

#include "base/descriptor.hpp"

namespace lookback::sources {

// A thread that calls a function when a descriptor becomes readable, and at least once a period.
// It takes no signals.
class Pump {
 public:
  explicit Pump(std::function<void()> pass,
                std::chrono::milliseconds period = std::chrono::milliseconds(20));
  Pump(const Pump&) = delete;
  Pump& operator=(const Pump&) = delete;
  ~Pump();

  // Until they are closed.
  void watch(std::span<const base::Descriptor> descriptors);

 private:
  void add(int fd);
  void run(const std::function<void()>& pass, std::chrono::milliseconds period);

  base::Descriptor epoll_;
  base::Descriptor stop_;
  std::thread thread_;
};

}  // namespace lookback::sources
