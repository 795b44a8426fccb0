// One record, and the interfaces that yield and take records. Part of the reader library (C++20).
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <lookback/schema.hpp>
#include <lookback/stack.hpp>

namespace lookback {

using Duration = std::chrono::nanoseconds;
// Monotonic time plus one fixed offset to the Unix epoch.
using Time = std::chrono::time_point<std::chrono::system_clock, Duration>;
using ByteView = std::span<const std::byte>;

// Every failure. The text names the thing, the cause and the next step.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A failure caused by what the caller asked for, such as a malformed filter.
class UsageError : public Error {
 public:
  using Error::Error;
};

// Who wrote a record, and through which channel.
struct Origin {
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;  // 0 when unknown, as for some losses
  std::string process{};
  std::string thread{};
  std::string channel{};  // empty for the default channel

  bool operator==(const Origin&) const = default;
};

// One of several sources that are read as one. Equal pids in two of them are different processes.
struct SourceLabel {
  std::string name;          // as the caller gave it
  std::uint32_t number = 0;  // its place among them, from 0
};

// A view. What it points to, except `type` and `stack`, lasts until its source is read again.
struct Record {
  const EventType* type = nullptr;  // from intern()
  const Origin* origin = nullptr;
  Time time{};
  std::optional<std::uint64_t> seq{};   // counts its writer's records from 0, lost ones too
  std::uint64_t span = 0;               // see Pairing
  ByteView context{};                   // the values of type->context, already validated
  ByteView fields{};                    // the values of type->fields, already validated
  bool truncated = false;               // a value was cut short
  std::optional<Duration> duration{};   // of an `end` whose `begin` was read
  const Stack* stack = nullptr;         // from intern(); null unless type->has_stack, or if damaged
  const SourceLabel* source = nullptr;  // null unless several are read
};

// What a record of Kind::lost says. The records went missing between its time and `until`.
struct Loss {
  std::uint64_t count = 0;
  Time until{};
  std::string_view cause;  // "full", "overwritten", "cleared", "too_big", "torn", ...
};

Loss loss_of(const Record& lost);

// The formatted text of a record of Kind::log.
std::string message_of(const Record& log);

// Yields records in time order.
class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  // The next record, or null at the end.
  virtual const Record* next() = 0;

  // One sentence for each damaged part that was passed over. Complete once next() gives null.
  [[nodiscard]] virtual std::vector<std::string> damage() const = 0;

  // The times of the first and the last record, if there is any.
  struct Extent {
    Time first;
    Time last;
  };
  virtual std::optional<Extent> extent() = 0;

  // A hint, given before the first next(): records before `time` may be passed over unread.
  virtual void skip_to(Time /*time*/) {}
};

// Takes records. Those of one writer come in order; different writers may come in any order.
class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  virtual void write(const Record& record) = 0;
  // Makes everything written so far visible to readers.
  virtual void flush() = 0;
  // Flushes and marks the output complete. Nothing is written afterwards.
  virtual void finish() = 0;
};

}  // namespace lookback
