// The consumer's end of a ring::Link.
#pragma once

#include <cstdint>
#include <future>
#include <span>
#include <thread>

#include "ring/layout.hpp"

namespace lookback::buffer {

// Tells writers that a consumer is alive, until it is destroyed or this process dies.
//
// A pthread mutex would keep the pointers of its robust list in shared memory, where the traced
// process could change them. So an idle thread registers a list of its own with the kernel.
class LinkHold {
 public:
  LinkHold(ring::Link& link, ring::Mode mode);
  LinkHold(const LinkHold&) = delete;
  LinkHold& operator=(const LinkHold&) = delete;
  ~LinkHold();

 private:
  ring::Link* link_;
  std::promise<void> released_;
  std::thread thread_;
};

struct Doorbell {
  ring::Link* link;
  std::uint32_t seen;  // read before the work that would answer it
};

// Returns when one has rung since it was seen, on a signal, or after `timeout`.
// Pairs with: ring_doorbell() [doorbell].
void sleep_on(std::span<const Doorbell> doorbells, ring::Nanos timeout);

}  // namespace lookback::buffer
