// Gathers spans and log records into requests, by process.
#pragma once

#include <chrono>
#include <map>

#include "otlp/delivery.hpp"
#include "otlp/items.hpp"

namespace lookback::otlp {

struct Sent {
  Receipt receipt;
  stream::Remarks remarks;
};

class Batches {
 public:
  // The settings must outlast this. `hosts` is by SourceLabel::number.
  Batches(const Settings& settings, From from, std::vector<std::string> hosts);

  void add(Signal signal, const Record& record, const Facts& facts);
  // Sends those that have waited for their delay.
  void send_due();
  Receipt finish();

 private:
  struct Filling {
    explicit Filling(Encoding encoding) : writer(encoding) {}

    ItemWriter writer;
    std::vector<Group> groups;
    std::map<std::pair<std::uint32_t, std::string>, std::size_t> places;  // by process and name
    std::size_t count = 0;
    std::size_t bytes = 0;
    std::chrono::steady_clock::time_point since;
  };

  Filling& filling_of(Signal signal) { return signal == Signal::traces ? spans_ : logs_; }
  void send(Signal signal);

  const Settings& settings_;
  std::vector<std::string> hosts_;
  std::unique_ptr<Delivery> delivery_;
  Filling spans_;
  Filling logs_;
};

}  // namespace lookback::otlp
