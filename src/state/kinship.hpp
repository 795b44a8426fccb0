// Which span is the parent of which, also across threads and processes. The exports store this.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "state/tracker.hpp"

namespace lookback::state {

// Keeps a Kin for each open span.
class Kinship {
 public:
  // As for an Observer. They give the kin of a span or of a header, until the next call.
  const Kin& on_begin(const Record& begin, std::uint64_t ordinal, const stream::OpenSpans& spans);
  const Kin* on_interval(const Interval& interval, const stream::OpenSpans& spans);

 private:
  // Past this, the headers that no recorded process has received are forgotten.
  static constexpr std::size_t kMaxCalls = std::size_t{1} << 20;

  std::unordered_map<std::uint64_t, Kin> open_;                      // by Kin::number
  std::unordered_map<std::uint64_t, std::uint64_t> callers_;         // by parent id
  std::unordered_map<std::string_view, const EventType*> with_ids_;  // by name
  Kin latest_;
};

}  // namespace lookback::state
