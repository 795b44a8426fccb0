#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include <lookback/record.hpp>

namespace lookback::exporting {

// How deep in its thread's spans each record lies.
class Nesting {
 public:
  // Takes every record in turn. A span's begin and end lie outside it.
  std::size_t depth_of(const Record& record) {
    const bool is_span = record.type->pairing == Pairing::thread;
    return is_span || !open_.empty() ? track(record) : 0;
  }

 private:
  using Stack = std::vector<std::uint32_t>;  // the numbers of open spans, outermost first

  std::size_t track(const Record& record);

  std::unordered_map<std::uint64_t, Stack> open_;  // by pid and tid
  std::uint64_t last_thread_ = 0;
  Stack* last_stack_ = nullptr;
};

}  // namespace lookback::exporting
