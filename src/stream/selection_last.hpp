// The newest records of a stream, for --last.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <utility>

#include "model/kept_record.hpp"

namespace lookback::stream {

// Keeps copies of the last `count` records, each with a Note of the caller's. Losses don't count,
// and are kept if they reach into the time of those records.
template <typename Note>
class Last {
 public:
  struct Kept {
    model::KeptRecord record{};
    Note note{};
    std::uint64_t position = 0;
    Time until{};
  };

  explicit Last(std::uint64_t count) : count_(count) {}

  // With `until`, the record is treated like a loss that lasts until then.
  void add(const Record& record, const Note& note, std::optional<Time> until = std::nullopt) {
    if (count_ == 0) return;
    if (record.type->kind == Kind::lost) until = loss_of(record).until;
    Kept& kept = until ? uncounted_.emplace_back()
                 : counted_.size() < count_
                     ? counted_.emplace_back()
                     : counted_[std::exchange(oldest_, oldest_ + 1 == count_ ? 0 : oldest_ + 1)];
    kept.record.assign(record);
    kept.note = note;
    kept.position = added_++;
    kept.until = until.value_or(record.time);
    drop_old_uncounted();
  }

  // After the last add(): the next that was kept, oldest first, or null. It lasts until the next.
  const Kept* take() {
    drop_old_uncounted();
    const Kept* const counted =
        taken_ < counted_.size() ? &counted_[(oldest_ + taken_) % counted_.size()] : nullptr;
    if (uncounted_.empty() ||
        (counted != nullptr && counted->position < uncounted_.front().position)) {
      taken_ += counted != nullptr ? 1 : 0;
      return counted;
    }
    given_ = std::move(uncounted_.front());
    uncounted_.pop_front();
    return &given_;
  }

 private:
  void drop_old_uncounted() {
    while (!uncounted_.empty() && counted_.size() == count_ &&
           uncounted_.front().position < counted_[oldest_].position &&
           uncounted_.front().until <= counted_[oldest_].until) {
      uncounted_.pop_front();
    }
  }

  std::uint64_t count_;
  std::uint64_t added_ = 0;
  std::deque<Kept> counted_;  // a ring, once it holds `count_`
  std::size_t oldest_ = 0;
  std::size_t taken_ = 0;
  std::deque<Kept> uncounted_;
  Kept given_;
};

}  // namespace lookback::stream
