#pragma once

#include <cstdint>
#include <map>
#include <string>

#include <lookback/record.hpp>

#include "model/run.hpp"

namespace lookback::stream {

// Counts what passes through to another sink.
class Tally final : public model::RunSink {
 public:
  explicit Tally(Sink& sink) : sink_(&sink) {}

  void write(const Record& record) override {
    sink_->write(record);
    if (record.type->kind == Kind::lost) [[unlikely]] {
      const Loss loss = loss_of(record);
      losses_[std::string(loss.cause)] += loss.count;
      lost_ += loss.count;
    } else {
      ++events_;
    }
  }
  void write_run(const model::Run& run) override {
    model::write_run(*sink_, run);
    events_ += run.items.size();
  }
  void flush() override { sink_->flush(); }
  void finish() override { sink_->finish(); }

  [[nodiscard]] std::uint64_t events() const { return events_; }
  [[nodiscard]] std::uint64_t lost() const { return lost_; }
  [[nodiscard]] const std::map<std::string, std::uint64_t>& losses() const { return losses_; }

 private:
  Sink* sink_;
  std::uint64_t events_ = 0;
  std::uint64_t lost_ = 0;
  std::map<std::string, std::uint64_t> losses_;
};

}  // namespace lookback::stream
