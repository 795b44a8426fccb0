#include "model/payload.hpp"

#include <algorithm>
#include <cstring>

#include <lookback/value.hpp>

namespace lookback::model {
namespace {

// `field` is an array that doesn't count itself, and starts at `start`.
std::uint64_t declared_count(const Field& field, const std::byte* start) {
  if (field.counted == Counted::by_type) return field.count;
  const Field& previous = *(&field - 1);
  return Value(previous, start - previous.size).as_unsigned();
}

// Moves `check` past one value that has a length word.
bool take_counted(const Field& field, ByteView available, PayloadCheck& check) {
  std::uint32_t word = 0;
  if (available.size() - check.size < sizeof word) return false;
  std::memcpy(&word, available.data() + check.size, sizeof word);
  check.size += sizeof word;

  const std::uint32_t length = word & kLengthMask;
  if (length > available.size() - check.size) return false;
  if ((word & kLengthNull) != 0 && length != 0) return false;
  if (field.shape == Shape::array && length % field.members.front().size != 0) return false;
  if (field.counted != Counted::itself) {
    check.truncated |= length / field.members.front().size !=
                       declared_count(field, available.data() + check.size - sizeof word);
  }
  check.size += length;
  check.truncated |= (word & kLengthCut) != 0;
  return true;
}

bool take(const std::vector<Field>& fields, ByteView available, PayloadCheck& check) {
  for (const Field& field : fields) {
    if (has_length_word(field.shape)) {
      if (!take_counted(field, available, check)) return false;
    } else if (field.shape == Shape::structure) {
      if (!take(field.members, available, check)) return false;
    } else {
      check.size += field.size;
      if (check.size > available.size()) return false;
    }
  }
  return true;
}

bool is_sound_number(const Field& field) {
  if (!field.members.empty()) return false;
  switch (field.shape) {
    case Shape::boolean:
      return field.size == 1;
    case Shape::unsigned_int:
    case Shape::signed_int:
      return field.size == 1 || field.size == 2 || field.size == 4 || field.size == 8;
    case Shape::real:
      return field.size == 4 || field.size == 8;
    case Shape::pointer:
    case Shape::duration:
      return field.size == 8;
    default:
      return false;
  }
}

bool has_sound_counts(const std::vector<Field>& fields) {
  bool follows_count = false;
  for (const Field& field : fields) {
    if (field.counted == Counted::by_previous && !follows_count) return false;
    follows_count = field.shape == Shape::unsigned_int && field.labels.empty();
  }
  return true;
}

bool is_sound_at(const Field& field, int depth) {
  if (field.counted > (field.shape == Shape::array ? Counted::by_previous : Counted::itself)) {
    return false;
  }
  switch (field.shape) {
    case Shape::text:
    case Shape::bytes:
      return field.members.empty();
    case Shape::array:
      return field.members.size() == 1 && is_sound_number(field.members.front());
    case Shape::structure:
      return depth < kMaxNesting && has_sound_counts(field.members) &&
             std::all_of(field.members.begin(), field.members.end(),
                         [depth](const Field& member) { return is_sound_at(member, depth + 1); });
    default:
      return is_sound_number(field);
  }
}

bool all_sound(const std::vector<Field>& fields) {
  return has_sound_counts(fields) &&
         std::all_of(fields.begin(), fields.end(),
                     [](const Field& field) { return is_sound(field); });
}

}  // namespace

std::optional<PayloadCheck> check_payload(const std::vector<Field>& fields, ByteView available) {
  PayloadCheck check{.size = 0, .truncated = false};
  if (!take(fields, available, check)) return std::nullopt;
  return check;
}

bool is_sound(const Field& field) { return is_sound_at(field, 0); }

bool is_sound(const EventType& type) {
  return type.kind <= Kind::branch && type.level <= Level::error && type.pairing <= Pairing::id &&
         type.syntax <= Syntax::printf_dynamic && all_sound(type.context) && all_sound(type.fields);
}

}  // namespace lookback::model
