
#include <algorithm>

#include <lookback/value.hpp>

#include "base/bytes.hpp"
#include "base/durations.hpp"
#include "model/builtin.hpp"

namespace lookback {

Loss loss_of(const Record& lost) {
  Loss loss{.count = 0, .until = lost.time, .cause = {}};
  for (const Value value : fields_of(lost)) {
    if (value.key() == "count") loss.count = value.as_unsigned();
    if (value.key() == "until_ns") loss.until = Time{value.as_duration()};
    if (value.key() == "cause") loss.cause = value.as_text();
  }
  return loss;
}

namespace model {

const EventType& lost_type() {
  static const EventType& type =
      intern({.name = "lookback.lost",
              .kind = Kind::lost,
              .level = Level::warn,
              .fields = {{.key = "count", .shape = Shape::unsigned_int, .size = 8},
                         {.key = "until_ns", .shape = Shape::signed_int, .size = 8},
                         {.key = "cause", .shape = Shape::text}}});
  return type;
}

const EventType& mark_type() {
  static const EventType& type = intern({.name = "lookback.mark",
                                         .kind = Kind::mark,
                                         .fields = {{.key = "text", .shape = Shape::text}}});
  return type;
}

const EventType& sched_type() {
  static const EventType& type =
      intern({.name = std::string(kSchedName),
              .kind = Kind::sched,
              .fields = {{.key = "state",
                          .size = 1,
                          .labels = {{"running", 0}, {"preempted", 1}, {"blocked", 2}}},
                         {.key = "cpu", .size = 2}}});
  return type;
}

const EventType& exit_type() {
  static const EventType& type = intern({.name = std::string(kExitName)});
  return type;
}

LossRecord::LossRecord(const Origin* origin, Time time, const Loss& loss,
                       std::optional<std::uint64_t> first_seq)
    : payload_(sizeof(std::uint64_t) + sizeof(std::int64_t) + sizeof(std::uint32_t) +
               loss.cause.size()),
      record_{.type = &lost_type(),
              .origin = origin,
              .time = time,
              .seq = first_seq,
              .fields = payload_} {
  std::byte* out = base::store(payload_.data(), loss.count);
  out = base::store(out, base::nanoseconds_of(loss.until));
  out = base::store(out, static_cast<std::uint32_t>(loss.cause.size()));
  base::copy_bytes(out, base::bytes_of(loss.cause));
}

LossRecord::LossRecord(const LossRecord& other) : payload_(other.payload_), record_(other.record_) {
  record_.fields = payload_;
}

LossRecord& LossRecord::operator=(const LossRecord& other) { return *this = LossRecord(other); }

}  // namespace model
}  // namespace lookback
