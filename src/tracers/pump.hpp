#pragma once

#include <functional>
#include <thread>
#include <vector>

#include "os/descriptor.hpp"

namespace lookback::tracers {

// A thread that calls a function when a descriptor becomes readable, and at least every 20 ms.
// It takes no signals.
class Pump {
 public:
  explicit Pump(std::function<void()> pass);
  Pump(const Pump&) = delete;
  Pump& operator=(const Pump&) = delete;
  ~Pump();

  // Until they are closed.
  void watch(const std::vector<os::Descriptor>& descriptors);

 private:
  void add(int fd);
  void run(const std::function<void()>& pass);

  os::Descriptor epoll_;
  os::Descriptor stop_;
  std::thread thread_;
};

}  // namespace lookback::tracers
