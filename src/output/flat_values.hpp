// A record's values as a flat list, for the formats that are tables.
#pragma once

#include <string>
#include <vector>

#include <lookback/value.hpp>

namespace lookback::output {

// The name of each value that for_each_flat_value() gives: "rows", "peer.port" for a member, and
// "context.tenant". A field's name starts with `field_prefix`. Names are distinct, also once
// invalid bytes are replaced: a repeated one gets a suffix, as in "a.b_2".
std::vector<std::string> flat_names(const EventType& type, const std::string& field_prefix);

// Whether a value is a number for a format that has only signed integers.
inline bool fits_int64(const Value& value) {
  const Shape shape = value.shape();
  if (value.label()) return false;
  return shape == Shape::boolean || shape == Shape::signed_int || shape == Shape::duration ||
         (shape == Shape::unsigned_int && value.as_signed() >= 0);
}

// Of any number. The float 0.1 becomes the double 0.1, as its digits would.
double real_of(const Value& value);
// As "{}" shows it in a log.
std::string plain_text(const Value& value);

template <typename Take>
void for_each_flat_value(const Values& values, Take& take) {
  for (const Value value : values) {
    value.shape() == Shape::structure ? for_each_flat_value(value.members(), take) : take(value);
  }
}

// A log's arguments are left out, since its message has them.
template <typename Take>
void for_each_flat_value(const Record& record, Take take) {
  if (record.type->kind != Kind::log) for_each_flat_value(fields_of(record), take);
  for_each_flat_value(context_of(record), take);
}

}  // namespace lookback::output
