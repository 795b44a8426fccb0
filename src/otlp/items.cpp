// The numbers and the names of fields are those of OpenTelemetry's trace.proto, logs.proto and
// common.proto, and the keys of attributes those of its semantic conventions.
#include "otlp/items.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/verdict.hpp"
#include "output/flat_values.hpp"

namespace lookback::otlp {
namespace {

using model::Role;

enum SpanKind : std::uint8_t { kInternal = 1, kServer = 2, kClient = 3 };
enum SpanFlags : std::uint16_t { kSampled = 1, kKnowsIfRemote = 0x100, kIsRemote = 0x200 };
constexpr std::uint32_t kStatusError = 2;
constexpr std::uint32_t kSeverityFatal = 21;

constexpr Key kString{1, "stringValue"};
constexpr Key kInteger{3, "intValue"};

void write_any(MessageWriter& out, const Value& value) {
  if (value.shape() == Shape::boolean) return out.boolean({2, "boolValue"}, value.as_bool());
  if (value.shape() == Shape::real) return out.real({4, "doubleValue"}, output::real_of(value));
  if (value.shape() == Shape::text) return out.text(kString, value.as_text());
  if (output::fits_int64(value) && !value.field().hex)
    return out.integer(kInteger, value.as_signed());
  out.text(kString, output::plain_text(value));
}

// A key must not be repeated, so the first one wins.
class Attributes {
 public:
  Attributes(MessageWriter& out, Key key) : out_(out), key_(key) {}

  void add(std::string_view name, const Value& value) {
    if (!value.is_null()) add_with(name, [&] { write_any(out_, value); });
  }
  void add(std::string_view name, std::string_view text) {
    if (!text.empty()) add_with(name, [&] { out_.text(kString, text); });
  }
  void add_number(std::string_view name, std::int64_t number) {
    if (number != 0) add_with(name, [&] { out_.integer(kInteger, number); });
  }
  void add_flag(std::string_view name, bool is_set) {
    if (is_set) add_with(name, [&] { out_.boolean({2, "boolValue"}, true); });
  }

 private:
  template <typename Write>
  void add_with(std::string_view name, Write write) {
    if (std::ranges::find(taken_, name) != taken_.end()) return;
    taken_.push_back(name);
    out_.item(key_, [&] {
      out_.text({1, "key"}, name);
      out_.message({2, "value"}, write);
    });
  }

  MessageWriter& out_;
  Key key_;
  std::vector<std::string_view> taken_;
};

std::string stack_text(const Stack* stack) {
  std::string text;
  for (const Stack* at = stack; at != nullptr; at = at->caller) {
    const Frame& frame = *at->frame;
    text += frame.function;
    text += frame.file.empty() ? "\n" : fmt::format(" ({}:{})\n", frame.file, frame.line);
  }
  return stack != nullptr && stack->truncated ? text + "...\n" : text;
}

std::string span_name(const Record& record) {
  if (model::role_of(record) == Role::traceparent) return "traceparent";
  const auto wait = model::wait_begin_of(record);
  return wait ? fmt::format("wait {}", analysis::wait_title(state::awaited_in(*wait)))
              : record.type->name;
}

std::string body_of(const Record& record) {
  if (record.type->kind == Kind::log) return message_of(record);
  if (const auto death = model::death_of(record))
    return fmt::format("crashed with {}", death->signal);
  if (record.type->kind != Kind::lost) return record.type->name;
  return fmt::format("records were lost: {} ({})", loss_of(record).count, loss_of(record).cause);
}

}  // namespace

std::optional<Signal> signal_of(const state::Interval& interval) {
  using Of = state::Interval::Of;
  const Role role = model::role_of(*interval.record);
  if (role == Role::traceparent) return Signal::traces;
  if (interval.of == Of::span || interval.of == Of::open_span)
    return role != Role::trace ? std::optional(Signal::traces) : std::nullopt;
  const Kind kind = interval.record->type->kind;
  const bool is_programs =
      role == Role::none && (kind == Kind::event || kind == Kind::log || kind == Kind::mark);
  return is_programs || role == Role::loss || role == Role::death ? std::optional(Signal::logs)
                                                                  : std::nullopt;
}

void ItemWriter::add_context(const SpanContext& context, std::uint32_t first_number) {
  if (context) out_.id({first_number, "traceId"}, context.trace);
  if (context.span != 0) out_.id({first_number + 1, "spanId"}, {&context.span, 1});
}

void ItemWriter::add_attributes(Key key, const Record& record, const Facts& facts) {
  const EventType& type = *record.type;
  out_.list(key, [&] {
    Attributes attributes(out_, key);
    auto name = names_.get(type, [&type] { return output::flat_names(type, ""); }).begin();
    output::for_each_flat_value(record, [&](const Value& value) {
      if (value.key() != model::kTraceIdKey || !name->starts_with("context."))
        attributes.add(*name, value);
      ++name;
    });
    if (type.kind == Kind::log) {
      for (const Value argument : fields_of(record)) {
        // The message of another logger is the body already.
        if (argument.key() != "text" || type.format != "{}")
          attributes.add(argument.key(), argument);
      }
    }
    attributes.add_number("thread.id", record.origin->tid);
    attributes.add("thread.name", record.origin->thread);
    attributes.add("code.file.path", type.file);
    attributes.add_number("code.line.number", type.line);
    attributes.add("code.stacktrace", stack_text(record.stack));
    attributes.add("lookback.id", type.pairing == Pairing::id ? std::to_string(record.span) : "");
    attributes.add("lookback.verdict", facts.verdict);
    attributes.add("lookback.missing", type.kind == Kind::begin ? "end" : "");
    attributes.add_flag("lookback.truncated", record.truncated);
    attributes.add_flag("lookback.tree_is_cut", facts.is_in_cut_tree);
  });
}

std::string ItemWriter::span(const Record& record, const Facts& facts) {
  const TreePlace& place = facts.place;
  add_context(place.own, 1);
  if (place.parent != 0) out_.id({4, "parentSpanId"}, {&place.parent, 1});
  out_.text({5, "name"}, span_name(record));
  const bool is_call = model::role_of(record) == Role::traceparent;
  out_.choice({6, "kind"}, is_call ? kClient : place.has_remote_parent ? kServer : kInternal);
  out_.time({7, "startTimeUnixNano"}, facts.from);
  out_.time({8, "endTimeUnixNano"}, facts.until);
  add_attributes({9, "attributes"}, record, facts);
  if (place.outer && place.outer.span != 0) {
    constexpr Key kLinks{13, "links"};
    out_.list(kLinks, [&] { out_.item(kLinks, [&] { add_context(place.outer, 1); }); });
  }
  if (!facts.failure.empty() || record.type->level == Level::error) {
    out_.message({15, "status"}, [&] {
      if (!facts.failure.empty()) out_.text({2, "message"}, facts.failure);
      out_.choice({3, "code"}, kStatusError);
    });
  }
  out_.flags({16, "flags"},
             kSampled | kKnowsIfRemote | (place.has_remote_parent ? unsigned{kIsRemote} : 0U));
  return out_.take();
}

std::string ItemWriter::log(const Record& record, const Facts& facts) {
  const EventType& type = *record.type;
  const bool is_death = model::role_of(type) == Role::death;
  out_.time({1, "timeUnixNano"}, record.time);
  // Each of OpenTelemetry's levels has four numbers.
  out_.choice({2, "severityNumber"},
              is_death ? kSeverityFatal : 4 * static_cast<std::uint32_t>(type.level) + 1);
  out_.text({3, "severityText"}, is_death ? "fatal" : name_of(type.level));
  out_.message({5, "body"}, [&] { out_.text(kString, body_of(record)); });
  add_attributes({6, "attributes"}, record, facts);
  if (facts.place.own) out_.flags({8, "flags"}, kSampled);
  add_context(facts.place.own, 9);
  out_.time({11, "observedTimeUnixNano"}, record.time);
  if (type.kind != Kind::log) out_.text({12, "eventName"}, type.name);
  return out_.take();
}

std::string ItemWriter::resource(const Origin& origin, std::string_view host, const Pairs& given) {
  constexpr Key kAttributes{1, "attributes"};
  out_.message({1, "resource"}, [&] {
    out_.list(kAttributes, [&] {
      Attributes attributes(out_, kAttributes);
      for (const auto& [key, value] : given) attributes.add(key, value);
      attributes.add("service.name", origin.process.empty() ? "unknown_service" : origin.process);
      attributes.add("host.name", host);
      attributes.add_number("process.pid", origin.pid);
      attributes.add("process.executable.name", origin.process);
      attributes.add("telemetry.sdk.name", "lookback");
      attributes.add("telemetry.sdk.version", LOOKBACK_VERSION);
    });
  });
  return out_.take();
}

std::string request_of(Signal signal, Encoding encoding, const std::vector<Group>& groups) {
  const bool is_traces = signal == Signal::traces;
  const Key resources{1, is_traces ? "resourceSpans" : "resourceLogs"};
  const Key scopes{2, is_traces ? "scopeSpans" : "scopeLogs"};
  const Key items{2, is_traces ? "spans" : "logRecords"};
  const bool is_json = encoding == Encoding::json;
  MessageWriter request(encoding);
  MessageWriter scope(encoding);
  request.list(resources, [&] {
    for (const Group& group : groups) {
      scope.list(scopes, [&] {
        scope.item(scopes, [&] {
          scope.message({1, "scope"}, [&] { scope.text({1, "name"}, "lookback"); });
          scope.list(items, [&] {
            for (const std::string& item : group.items) scope.copy_item(items, item);
          });
        });
      });
      request.copy_item(resources, group.resource + (is_json ? "," : "") + scope.take());
    }
  });
  return is_json ? fmt::format("{{{}}}", request.take()) : request.take();
}

}  // namespace lookback::otlp
