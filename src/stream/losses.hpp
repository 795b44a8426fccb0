// Remembers when each writer's records were lost, since the edge of a span may be among them.
#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include <lookback/record.hpp>

namespace lookback::stream {

// Memory is bounded. Past the bound, losses are joined, which widens the doubt and never hides it.
class Losses {
 public:
  // Takes the losses of the program's own records, in time order.
  void note(const Record& lost);

  // These are about a span of `thread`, a model::thread_key(). One with an id may end on any
  // thread, so every loss in its process bears on it.

  // The time up to which the losses so far reach, or Time::min().
  [[nodiscard]] Time reach(std::uint64_t thread, Pairing pairing) const;
  // The first time from `time` on at which a record may be missing.
  [[nodiscard]] std::optional<Time> first_doubt(std::uint64_t thread, Pairing pairing,
                                                Time time) const;

 private:
  using Gaps = std::vector<Source::Extent>;  // in order, and apart

  void add(std::uint64_t writer, Source::Extent gap);
  template <typename Visit>
  void for_each_writer(std::uint64_t thread, Pairing pairing, Visit visit) const;

  std::unordered_map<std::uint64_t, Gaps> gaps_;  // by model::thread_key(), where 0 is unknown
};

}  // namespace lookback::stream
