// The records that Lookback writes about itself.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <lookback/record.hpp>

namespace lookback::model {

// "lookback.lost", with the fields "count", "until_ns" and "cause".
const EventType& lost_type();

// "lookback.mark", with one text field, "text".
const EventType& mark_type();

// "lookback.sched", with the fields "state" (a SchedState) and "cpu" (16 bits).
const EventType& sched_type();

// A record of Kind::lost that owns its payload, but not `origin`.
class LossRecord {
 public:
  // `first_seq` numbers the first record lost. It places the loss among records of equal time.
  LossRecord(const Origin* origin, Time time, const Loss& loss,
             std::optional<std::uint64_t> first_seq = std::nullopt);
  LossRecord(const LossRecord& other);
  LossRecord& operator=(const LossRecord& other);
  LossRecord(LossRecord&&) noexcept = default;
  LossRecord& operator=(LossRecord&&) noexcept = default;
  ~LossRecord() = default;

  [[nodiscard]] const Record& record() const { return record_; }

 private:
  std::vector<std::byte> payload_;
  Record record_;
};

}  // namespace lookback::model
