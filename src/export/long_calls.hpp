#pragma once

#include <deque>
#include <memory>
#include <vector>

#include <lookback/record.hpp>

namespace lookback::exporting {

// Passes on all but the entries and exits of calls that took less than `least`. It takes records in
// time order, with durations, and holds back those of that much time.
class LongCalls final : public Sink {
 public:
  LongCalls(Duration least, std::unique_ptr<Sink> sink) : least_(least), sink_(std::move(sink)) {}

  void write(const Record& record) override;
  void flush() override { sink_->flush(); }
  void finish() override;

 private:
  struct Held {
    Record record;
    Origin origin;
    std::vector<std::byte> context;
    std::vector<std::byte> fields;
  };

  void drop_entry_of(const Record& exit);
  void pass_oldest();

  Duration least_;
  std::unique_ptr<Sink> sink_;
  std::deque<Held> held_;
};

}  // namespace lookback::exporting
