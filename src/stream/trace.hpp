// What the analyses read: one or more sources, which can be read again, by time and one by one.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "stream/batch.hpp"

namespace lookback::stream {

// Both ends are included. A loss is in the range if any part of it is.
struct TimeRange {
  [[nodiscard]] bool is_reached_by(const Record& record) const {
    return record.time >= since ||
           (record.type->kind == Kind::lost && loss_of(record).until > since);
  }

  Time since = Time::min();
  Time until = Time::max();
};

struct Part {
  TimeRange range{};
  std::optional<std::uint32_t> source{};  // a SourceLabel::number; all sources without one
  bool needs_stacks = true;               // if not, a record may come without its stack
  Interest interest{};
};

// What a source can pass over.
enum class Index : std::uint8_t {
  none,
  times,    // what is before a time, with the begins of spans
  outline,  // whatever is outside an Interest
};

// Where the records of a name are, in a trace that is too large to read for a comparison.
struct Sampling {
  std::vector<Period> periods;
  std::uint64_t records = 0;    // of the name, in and outside the periods
  bool is_whole = true;         // the periods hold them all, and are no sample
  double records_a_second = 0;  // of all names, where this one is
};

class Trace {
 public:
  Trace() = default;
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  virtual ~Trace() = default;

  // In time order, without durations. A running process gives the same records each time. Several
  // threads may read parts at once. The trace owns the stacks and the labels of the records.
  [[nodiscard]] virtual std::unique_ptr<BatchSource> read(const Part& part) const = 0;

  [[nodiscard]] virtual std::uint32_t source_count() const { return 1; }
  // Whether two sources are known to have the same clock.
  [[nodiscard]] virtual bool share_a_clock(std::uint32_t /*one*/, std::uint32_t /*other*/) const {
    return false;
  }

  // The least that any of its sources has.
  [[nodiscard]] virtual Index index() const { return Index::none; }
  // Of the records up to a time, with this name or for "" with any. Nothing if it is better, or
  // necessary, to read them all.
  [[nodiscard]] virtual std::optional<Sampling> sample(std::string_view /*name*/,
                                                       Time /*until*/) const {
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Source::Extent> extent() const {
    return read({.needs_stacks = false})->extent();
  }
};

// Opens one process that may be a peer, as the source of that number. Null if it can't be read.
using OpenPeer = std::function<std::unique_ptr<Trace>(std::uint32_t source)>;

// The records of `source` in `range`. What is before it is passed over unread where possible.
std::unique_ptr<BatchSource> within(std::unique_ptr<Source> source, TimeRange range);

}  // namespace lookback::stream
