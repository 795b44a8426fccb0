// Turns libbabeltrace2's messages into types, events and losses.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include <babeltrace2/babeltrace.h>

#include "foreign/fields.hpp"
#include "foreign/wire.hpp"

namespace lookback::foreign {

bool is_event_or_loss(const bt_message* message);

// Of an event or a loss in a stream that has a clock, in nanoseconds from the clock's origin.
// Nothing if that is out of range, or if the loss has no time.
std::optional<std::int64_t> time_of(const bt_message* message);

// An entry of its trace's environment. Empty if there is none.
std::string environment_text(const bt_stream* stream, const char* name);

class EventSender {
 public:
  explicit EventSender(Outbox& outbox) : outbox_(&outbox) {}

  void send(const bt_message* event_or_loss, std::int64_t time);

 private:
  using Forms = std::unordered_map<std::string, std::uint32_t>;  // a type's number for each form

  void send_event(const bt_event* event, std::int64_t time);
  void send_loss(const bt_message* message, std::int64_t time);
  void flatten(const bt_event* event, Varying varying, EventType* type);
  std::uint32_t send_type(const bt_event* event, Varying varying, bool is_first);

  Outbox* outbox_;
  Flattener flattener_;
  std::unordered_map<const bt_event_class*, Forms> classes_;
  std::uint32_t types_ = 0;
  std::size_t further_fields_ = 0;  // in all types but the first of each class
};

}  // namespace lookback::foreign
