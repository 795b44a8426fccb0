// Many records at once, for sinks that would spend most of their time on what the records share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <lookback/record.hpp>

namespace lookback::model {

// Records that one writer made in a row. None is a loss, has a context or was cut short, and time
// doesn't run backwards.
struct Run {
  struct Item {
    const EventType* type;
    Time time;
    std::uint64_t span;
    ByteView fields;
  };

  [[nodiscard]] Record record(std::size_t index) const {
    const Item& item = items[index];
    return {item.type, origin, item.time, first_seq + index, item.span, {}, item.fields};
  }

  void write_each(Sink& sink) const {
    for (std::size_t index = 0; index < items.size(); ++index) sink.write(record(index));
  }

  const Origin* origin;
  std::uint64_t first_seq;
  std::span<const Item> items;
};

class RunSink : public Sink {
 public:
  // Does as write() for each record. The run isn't empty.
  virtual void write_run(const Run& run) = 0;
};

inline void write_run(Sink& sink, const Run& run) {
  if (auto* const quick = dynamic_cast<RunSink*>(&sink)) return quick->write_run(run);
  run.write_each(sink);
}

}  // namespace lookback::model
