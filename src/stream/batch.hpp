// How records travel inside Lookback: in batches, so that a stage costs one call for many records.
// The public Source gives them one at a time, and this file is the adapter in both directions.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <lookback/record.hpp>
#include <optional>

#include "stream/fate.hpp"
#include "stream/period.hpp"

namespace lookback::stream {

// In time order. The receiver may change the records. They last until the next batch is asked for.
using Batch = std::span<Record>;

// The most records that are worth putting in one: more would not stay in the nearest cache.
inline constexpr std::size_t kBatchSize = 64;

// What a reading has to tell the user beside its records.
struct Remarks {
  std::vector<std::string> warnings;
  std::vector<std::string> damage;
  Fates fates{};
};

template <typename Item>
void append(std::vector<Item>& all, std::vector<Item> more) {
  for (Item& item : more) all.push_back(std::move(item));
}

// What a reading is about. A source may leave out other records, as long as the state tracker
// finds the same for these: every span, wait, scheduling state and loss that reaches them.
struct Interest {
  std::string events{};  // globs; empty for all
  Periods periods{{kAlways}};
};

// Use either next_batch() or next().
class BatchSource : public Source {
 public:
  // Empty only at the end.
  virtual Batch next_batch() = 0;

  const Record* next() final {
    if (unread_.empty()) {
      unread_ = next_batch();
      if (unread_.empty()) return nullptr;
    }
    const Record* const record = unread_.data();
    unread_ = unread_.subspan(1);
    return record;
  }

  // Before the first record. A second call narrows it further.
  virtual void narrow_to(const Interest& /*interest*/) {}

  // These are complete at the end.
  [[nodiscard]] virtual Fates fates() const { return {}; }
  [[nodiscard]] virtual std::vector<std::string> warnings() const { return {}; }
  [[nodiscard]] Remarks remarks() const { return {warnings(), damage(), fates()}; }

 private:
  Batch unread_;
};

// The source itself if it gives batches, and otherwise its records in batches of one.
std::unique_ptr<BatchSource> in_batches(std::unique_ptr<Source> source);

// A source that reads another, and passes on whatever it does not override.
class Stage : public BatchSource {
 public:
  explicit Stage(std::unique_ptr<Source> input) : input_(in_batches(std::move(input))) {}

  [[nodiscard]] std::vector<std::string> damage() const override { return input_->damage(); }
  [[nodiscard]] std::vector<std::string> warnings() const override { return input_->warnings(); }
  [[nodiscard]] Fates fates() const override { return input_->fates(); }
  std::optional<Extent> extent() override { return input_->extent(); }
  void skip_to(Time time) override { input_->skip_to(time); }
  void narrow_to(const Interest& interest) override { input_->narrow_to(interest); }

 protected:
  [[nodiscard]] BatchSource& input() const { return *input_; }

 private:
  std::unique_ptr<BatchSource> input_;
};

}  // namespace lookback::stream
