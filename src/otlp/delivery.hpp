// Where batches go: to a file, or to a collector.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>

#include "otlp/settings.hpp"

namespace lookback::otlp {

struct Batch {
  Signal signal;
  std::string body;
  std::uint64_t count;  // of spans or log records
};

// By Signal.
struct Receipt {
  std::array<std::uint64_t, kSignals.size()> delivered{};
  std::array<std::uint64_t, kSignals.size()> failed{};
};

// A stored source can wait for its destination, and be exported again. A running process can't.
enum class From : std::uint8_t { stored, live };

class Delivery {
 public:
  Delivery() = default;
  Delivery(const Delivery&) = delete;
  Delivery& operator=(const Delivery&) = delete;
  virtual ~Delivery() = default;

  virtual void send(Batch batch) = 0;
  virtual Receipt finish() = 0;
};

// It tells the user of each failure as it happens. The settings must outlast it.
std::unique_ptr<Delivery> open_delivery(const Settings& settings, From from);

}  // namespace lookback::otlp
