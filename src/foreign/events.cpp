#include "foreign/events.hpp"

namespace lookback::foreign {
namespace {

// Each form of an event is a type, and types are kept for good.
constexpr std::size_t kMostFurtherFields = 100'000;

struct Discarded {
  const bt_stream* stream;
  const bt_clock_snapshot* from = nullptr;
  const bt_clock_snapshot* until = nullptr;
  std::uint64_t count = 1;
  std::string_view cause = "uncounted";
};

Discarded discarded_in(const bt_message* message) {
  const bool is_events = bt_message_get_type(message) == BT_MESSAGE_TYPE_DISCARDED_EVENTS;
  Discarded discarded{is_events ? bt_message_discarded_events_borrow_stream_const(message)
                                : bt_message_discarded_packets_borrow_stream_const(message)};
  const bt_stream_class* const of = bt_stream_borrow_class_const(discarded.stream);
  if (is_events && bt_stream_class_discarded_events_have_default_clock_snapshots(of) != 0) {
    discarded.from =
        bt_message_discarded_events_borrow_beginning_default_clock_snapshot_const(message);
    discarded.until = bt_message_discarded_events_borrow_end_default_clock_snapshot_const(message);
  }
  if (!is_events && bt_stream_class_discarded_packets_have_default_clock_snapshots(of) != 0) {
    discarded.from =
        bt_message_discarded_packets_borrow_beginning_default_clock_snapshot_const(message);
    discarded.until = bt_message_discarded_packets_borrow_end_default_clock_snapshot_const(message);
  }
  std::uint64_t count = 0;
  if ((is_events ? bt_message_discarded_events_get_count(message, &count)
                 : bt_message_discarded_packets_get_count(message, &count)) ==
      BT_PROPERTY_AVAILABILITY_AVAILABLE) {
    discarded.count = count;
    discarded.cause = is_events ? "full" : "packets";
  }
  return discarded;
}

std::optional<std::int64_t> nanoseconds_at(const bt_clock_snapshot* clock) {
  if (clock == nullptr) return std::nullopt;
  std::int64_t time = 0;
  if (bt_clock_snapshot_get_ns_from_origin(clock, &time) ==
      BT_CLOCK_SNAPSHOT_GET_NS_FROM_ORIGIN_STATUS_OK) {
    return time;
  }
  bt_current_thread_clear_error();
  return std::nullopt;
}

// As the headers in compat/lttng have it.
Level level_of(const bt_event_class* event_class) {
  bt_event_class_log_level level{};
  if (bt_event_class_get_log_level(event_class, &level) != BT_PROPERTY_AVAILABILITY_AVAILABLE) {
    return Level::info;
  }
  if (level <= BT_EVENT_CLASS_LOG_LEVEL_ERROR) return Level::error;
  if (level == BT_EVENT_CLASS_LOG_LEVEL_WARNING) return Level::warn;
  return level <= BT_EVENT_CLASS_LOG_LEVEL_INFO ? Level::info : Level::debug;
}

const bt_value* environment_entry(const bt_stream* stream, const char* name) {
  return bt_trace_borrow_environment_entry_value_by_name_const(bt_stream_borrow_trace_const(stream),
                                                               name);
}

// What holds for the whole trace. LTTng names the process when it has buffers of its own.
Origin origin_of(const bt_stream* stream) {
  Origin origin{.process = environment_text(stream, "procname")};
  if (const bt_value* const pid = environment_entry(stream, "vpid");
      pid != nullptr && bt_value_is_signed_integer(pid) != 0) {
    origin.pid = static_cast<std::uint32_t>(bt_value_integer_signed_get(pid));
  }
  if (environment_text(stream, "domain") == "kernel") origin.channel = kKernelTraceChannel;
  return origin;
}

std::size_t weight_of(const std::vector<Field>& fields) {
  std::size_t weight = fields.size();
  for (const Field& field : fields) weight += field.labels.size() + weight_of(field.members);
  return weight;
}

}  // namespace

bool is_event_or_loss(const bt_message* message) {
  const bt_message_type type = bt_message_get_type(message);
  return type == BT_MESSAGE_TYPE_EVENT || type == BT_MESSAGE_TYPE_DISCARDED_EVENTS ||
         type == BT_MESSAGE_TYPE_DISCARDED_PACKETS;
}

std::optional<std::int64_t> time_of(const bt_message* message) {
  return nanoseconds_at(bt_message_get_type(message) == BT_MESSAGE_TYPE_EVENT
                            ? bt_message_event_borrow_default_clock_snapshot_const(message)
                            : discarded_in(message).from);
}

std::string environment_text(const bt_stream* stream, const char* name) {
  const bt_value* const value = environment_entry(stream, name);
  return value != nullptr && bt_value_is_string(value) != 0 ? bt_value_string_get(value) : "";
}

void EventSender::send(const bt_message* event_or_loss, std::int64_t time) {
  if (bt_message_get_type(event_or_loss) == BT_MESSAGE_TYPE_EVENT) {
    send_event(bt_message_event_borrow_event_const(event_or_loss), time);
  } else {
    send_loss(event_or_loss, time);
  }
}

void EventSender::send_event(const bt_event* event, std::int64_t time) {
  Forms& forms = classes_[bt_event_borrow_class_const(event)];
  Varying varying = Varying::typed;
  flatten(event, varying, nullptr);
  auto form = forms.find(flattener_.form());
  if (form == forms.end() && further_fields_ + flattener_.elements() > kMostFurtherFields) {
    varying = Varying::as_text;
    flatten(event, varying, nullptr);
    form = forms.find(flattener_.form());
  }
  if (form == forms.end()) {
    const std::uint32_t number = send_type(event, varying, forms.empty());
    form = forms.emplace(flattener_.form(), number).first;
  }
  outbox_->begin(Tag::event);
  outbox_->put(form->second);
  outbox_->put(time);
  outbox_->put_bytes(flattener_.payload());
  outbox_->finish();
}

void EventSender::send_loss(const bt_message* message, std::int64_t time) {
  const Discarded discarded = discarded_in(message);
  outbox_->begin(Tag::loss);
  outbox_->put_origin(origin_of(discarded.stream));
  outbox_->put(time);
  outbox_->put(std::max(time, nanoseconds_at(discarded.until).value_or(time)));
  outbox_->put(discarded.count);
  outbox_->put_text(discarded.cause);
  outbox_->finish();
}

void EventSender::flatten(const bt_event* event, Varying varying, EventType* type) {
  std::vector<Field>* const context = type != nullptr ? &type->context : nullptr;
  flattener_.start(varying);
  if (bt_stream_class_supports_packets(
          bt_stream_borrow_class_const(bt_event_borrow_stream_const(event))) != 0) {
    flattener_.add_scope(bt_packet_borrow_context_field_const(bt_event_borrow_packet_const(event)),
                         context);
  }
  flattener_.add_scope(bt_event_borrow_common_context_field_const(event), context);
  flattener_.add_scope(bt_event_borrow_specific_context_field_const(event), context);
  flattener_.add_scope(bt_event_borrow_payload_field_const(event),
                       type != nullptr ? &type->fields : nullptr);
}

std::uint32_t EventSender::send_type(const bt_event* event, Varying varying, bool is_first) {
  const bt_event_class* const event_class = bt_event_borrow_class_const(event);
  const char* const name = bt_event_class_get_name(event_class);
  EventType type{.name = name != nullptr && *name != '\0'
                             ? name
                             : "event_" + std::to_string(bt_event_class_get_id(event_class)),
                 .level = level_of(event_class)};
  flatten(event, varying, &type);
  if (!is_first) further_fields_ += weight_of(type.context) + weight_of(type.fields);
  outbox_->begin(Tag::type);
  outbox_->put_origin(origin_of(bt_event_borrow_stream_const(event)));
  outbox_->put_type(type);
  outbox_->finish();
  return types_++;
}

}  // namespace lookback::foreign
