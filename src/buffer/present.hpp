// What a buffer shows of its process's present or last moment: how it ended, and what each of its
// threads is waiting in.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "buffer/lane_decoder.hpp"
#include "stream/fate.hpp"

namespace lookback::buffer {

// All but Fate::alive_until.
stream::Fate fate_of(const Buffer& buffer);

// Then the threads of the buffer at `index` are gone, whatever their slots show.
bool has_called_exec(const Buffers& buffers, std::size_t index);

// Reading them needs no symbols, which are looked up only for their records.
class PresentWaits {
 public:
  explicit PresentWaits(const Buffer& buffer);

  // If the rings were read before this call, the waits that stay were in progress all that time.
  void drop_ended();

  // Gives a begin for each.
  void visit(Provenance& provenance, const std::function<void(const Record&)>& take) const;

 private:
  struct Waiter {
    const ring::ThreadSlot* slot;
    Origin origin;
    ring::WaitHead head;
    std::string object;
    std::vector<std::uint64_t> addresses;
    std::vector<ring::EntryOffset> modules;
    std::uint64_t holders_site = 0;
  };

  std::vector<Waiter> waiters_;
};

}  // namespace lookback::buffer
