// Scenarios that use the plain functions, as another language would.
#include <cerrno>
#include <csignal>
#include <cstring>
#include <initializer_list>

#include "scenario.hpp"

namespace scenario {
namespace {

lookback_field field_of(const char* key, lookback_code type, std::uint32_t element = 0) {
  return {sizeof(lookback_field), key, type, element, nullptr, nullptr, 0, 0};
}

lookback_definition definition_of(const char* name, std::initializer_list<lookback_field> fields,
                                  lookback_kind kind = LOOKBACK_KIND_EVENT,
                                  const char* format = nullptr) {
  return {sizeof(lookback_definition),
          name,
          kind,
          LOOKBACK_LEVEL_INFO,
          fields.begin(),
          fields.size(),
          format,
          nullptr,
          0};
}

lookback_event* define(const lookback_definition& definition) {
  lookback_event* event = nullptr;
  REQUIRE(lookback_define(&definition, &event) == 0);
  return event;
}

int emit(lookback_event* event, std::initializer_list<lookback_value> values) {
  return lookback_emit(event, values.begin(), values.size());
}

SCENARIO(defined_events) {
  std::string name = "defined";
  const lookback_label labels[] = {{"seven", 7}};
  lookback_field labelled = field_of("state", LOOKBACK_TYPE_U64);
  labelled.labels = labels;
  labelled.label_count = 1;
  lookback_event* const event = define(
      definition_of(name.c_str(), {labelled, field_of("text", LOOKBACK_TYPE_TEXT),
                                   field_of("list", LOOKBACK_TYPE_ARRAY, LOOKBACK_TYPE_I16)}));
  name = "changed";
  const std::uint64_t seven = 7;
  const std::int16_t list[] = {1, -1};
  REQUIRE(lookback_is_enabled(event) == 1);
  REQUIRE(emit(event, {{&seven, 8}, {"abc", 2}, {list, 4}}) == 0);

  const lookback_field count = field_of("count", LOOKBACK_TYPE_U64);
  emit(define(definition_of("gauge", {count}, LOOKBACK_KIND_COUNTER)), {{&seven, 8}});
  emit(define(definition_of("log.info", {count}, LOOKBACK_KIND_LOG, "{:03}")), {{&seven, 8}});
  emit(define(definition_of("job", {}, LOOKBACK_KIND_BEGIN)), {{&seven, 8}});
  emit(define(definition_of("job", {}, LOOKBACK_KIND_END)), {{&seven, 8}});
}

SCENARIO(wrong_definitions) {
  const auto is_refused = [](const lookback_definition& definition) {
    lookback_event* event = nullptr;
    return lookback_define(&definition, &event) == EINVAL;
  };
  REQUIRE(is_refused({}));
  REQUIRE(is_refused(definition_of("e", {field_of(nullptr, LOOKBACK_TYPE_U8)})));
  REQUIRE(is_refused(definition_of("e", {field_of("k", LOOKBACK_TYPE_ARRAY, LOOKBACK_TYPE_TEXT)})));
  REQUIRE(is_refused(definition_of("e", {}, LOOKBACK_KIND_COUNTER)));
  REQUIRE(is_refused(definition_of("e", {}, LOOKBACK_KIND_LOG)));

  lookback_event* const event = define(definition_of("e", {field_of("k", LOOKBACK_TYPE_U32)}));
  const std::uint32_t value = 1;
  REQUIRE(emit(event, {}) == EINVAL);
  REQUIRE(emit(event, {{&value, 2}}) == EINVAL);
  REQUIRE(emit(event, {{nullptr, 4}}) == EINVAL);
  REQUIRE(emit(nullptr, {}) == EINVAL);
  lookback_reservation never_made{};
  REQUIRE(lookback_commit(&never_made) == EINVAL);
  REQUIRE(emit(event, {{&value, 4}}) == 0);
}

SCENARIO(own_times) {
  const std::int64_t base = monotonic_ns();
  lookback_event* const event = define(definition_of("at", {field_of("ms", LOOKBACK_TYPE_I64)}));
  for (const std::int64_t ms : {-1, -6000, -20}) {
    const lookback_value value{&ms, sizeof ms};
    REQUIRE(lookback_emit_at(event, base + ms * 1'000'000, &value, 1) == 0);
  }
  LOOKBACK_EVENT("now");
}

// With an argument of 1, it is killed before it commits.
SCENARIO(in_place) {
  lookback_event* const event = define(definition_of(
      "filled", {field_of("n", LOOKBACK_TYPE_U16), field_of("text", LOOKBACK_TYPE_TEXT)}));
  lookback_slot slots[] = {{nullptr, 0}, {nullptr, 5}};
  lookback_reservation reservation;
  REQUIRE(lookback_reserve(event, slots, 1, &reservation) == -1);
  REQUIRE(lookback_reserve(event, slots, 2, &reservation) == 1);
  const std::uint16_t n = 513;
  std::memcpy(slots[0].data, &n, sizeof n);
  LOOKBACK_EVENT("meanwhile");
  if (number(0) == 1) raise(SIGKILL);
  std::memcpy(slots[1].data, "hello", slots[1].size);
  REQUIRE(lookback_commit(&reservation) == 0);
}

// COUNT
SCENARIO(many_types) {
  for (std::uint64_t n = 0; n < number(0); ++n) {
    REQUIRE(emit(define(definition_of(std::to_string(n).c_str(), {})), {}) == 0);
  }
}

}  // namespace
}  // namespace scenario
