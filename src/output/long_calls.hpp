#pragma once

#include <deque>
#include <memory>
#include <optional>

#include <lookback/record.hpp>

#include "model/kept_record.hpp"

namespace lookback::output {

// Passes on all but the entries and exits of calls that took less than `least`. It takes records in
// time order, with durations, and holds back those of that much time after an entry. A call with
// more than kMostHeldBytes of other records inside it is passed on, however short.
class LongCalls final : public Sink {
 public:
  static constexpr std::size_t kMostHeldBytes = std::size_t{64} << 20;

  LongCalls(Duration least, std::unique_ptr<Sink> sink) : least_(least), sink_(std::move(sink)) {}

  void write(const Record& record) override;
  void flush() override { sink_->flush(); }
  void finish() override;

 private:
  bool leave_out(const Record& exit);
  void pass_oldest();

  Duration least_;
  std::unique_ptr<Sink> sink_;
  std::deque<model::KeptRecord> held_;
  std::size_t held_bytes_ = 0;
  std::optional<Time> forced_until_;  // records up to here were passed on for want of room
};

}  // namespace lookback::output
