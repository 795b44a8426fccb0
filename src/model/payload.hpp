// Checks on schemas and payloads that come from another process or a file.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include <lookback/record.hpp>

namespace lookback::model {

// How deep structures may nest. A parser of schemas should stop there too.
inline constexpr int kMaxNesting = 16;

struct PayloadCheck {
  std::size_t size;  // the bytes used, from the start of those available
  bool truncated;    // some value was cut short
};

// Nothing unless `available` starts with one value for each of `fields`, which are sound.
std::optional<PayloadCheck> check_payload(const std::vector<Field>& fields, ByteView available);

// Whether the shape is known, the size suits it (1 for a boolean, 8 for a pointer or a duration),
// an array has one element type that is a number, and nesting is within kMaxNesting.
bool is_sound(const Field& field);

// Whether every field is sound and every enumeration has a known value.
bool is_sound(const EventType& type);

}  // namespace lookback::model
