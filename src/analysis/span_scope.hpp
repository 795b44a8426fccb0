#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include <lookback/record.hpp>

namespace lookback::analysis {

// Knows which threads are inside a span of one name. A cross-thread span covers the thread that
// began it.
class SpanScope {
 public:
  explicit SpanScope(std::string name) : name_(std::move(name)) {}

  // Takes every record, in time order.
  void observe(const Record& record);

  [[nodiscard]] bool covers(const Record& record) const;
  [[nodiscard]] std::uint64_t spans_seen() const { return spans_seen_; }

 private:
  struct Open {
    const EventType* type;
    std::uint64_t number;
  };
  struct Thread {
    std::vector<Open> nested;  // of every name, since an end also closes what longjmp left
    std::size_t inside = 0;
  };

  void observe_nested(const Record& record);
  void observe_by_id(const Record& record);
  void forget(const Record& lost);

  std::string name_;
  std::unordered_map<std::uint64_t, Thread> threads_;
  std::map<std::tuple<std::uint32_t, std::uint64_t>, std::uint64_t> begun_on_;  // by pid and id
  std::uint64_t spans_seen_ = 0;
};

}  // namespace lookback::analysis
