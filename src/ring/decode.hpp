// Parses records out of a private copy of a sub-buffer, in the format that encoding.hpp describes.
//
// One parser serves live buffers, dead ones, cores and the panic dump, so it allocates nothing and
// trusts none of the bytes. A record in an own lane doesn't store its size, which depends on its
// event type, so the caller supplies a function that measures the values. Some prefixes apply to
// the rest of the sub-buffer, so the records must be decoded in order.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "ring/bytes.hpp"
#include "ring/encoding.hpp"

namespace lookback::ring {

inline constexpr std::uint32_t kMaxContexts = 48;

struct Values {
  TypeId type;
  Bytes bytes;
};

// The time base, the owner and the standing contexts, as the prefixes so far have set them.
struct Setting {
  TimeBase base{};
  Owner owner{};
  bool owner_changed = false;  // for the caller to reset
  std::uint32_t standing_size = 0;
  std::byte standing[kMaxStandingSize]{};  // a copy, since a sub-buffer may come in pieces
};

struct Decoded {
  Values values;
  Nanos time;  // own lanes only
  std::optional<Nanos> callers_time;
  std::optional<ThreadName> name;
  std::uint32_t context_count;
  std::uint32_t short_value;  // what `values` shows of a short record
  Values contexts[kMaxContexts];
};

namespace detail {

template <class Measure>
[[gnu::always_inline]] inline Values take_values(Untrusted& bytes, TypeId type, Measure& measure) {
  std::optional<std::size_t> size;
  if (static_cast<std::uint32_t>(type) < kMaxTypes) [[likely]] {
    size = measure(type, bytes.rest());
  } else if (type == type_of(Tag::loss)) {
    size = sizeof(Cause);
  } else if (type == type_of(Tag::mark)) {
    size = sizeof(std::uint32_t) + (Untrusted(bytes).take<std::uint32_t>() & kLengthMask);
  }
  if (!size) bytes.spoil();
  return {type, bytes.take_bytes(size.value_or(0))};
}

template <class Measure>
void take_context(Untrusted& bytes, Decoded& record, Measure& measure) {
  const auto type = bytes.take<TypeId>();
  if (record.context_count == kMaxContexts || static_cast<std::uint32_t>(type) >= kMaxTypes)
    return bytes.spoil();
  record.contexts[record.context_count++] = take_values(bytes, type, measure);
}

template <class Measure>
[[gnu::noinline]] bool add_standing(const Setting& setting, Decoded& record, Measure& measure) {
  Untrusted bytes(Bytes(setting.standing, setting.standing_size));
  while (bytes.sound() && !bytes.empty()) take_context(bytes, record, measure);
  return bytes.sound();
}

template <class Measure>
void take_prefix(Untrusted& bytes, Tag tag, Setting& setting, Decoded& record, Measure& measure) {
  if (tag == Tag::time_base) {
    setting.base = bytes.take<TimeBase>();
  } else if (tag == Tag::owner) {
    setting.owner = bytes.take<Owner>();
    setting.owner_changed = true;
    setting.standing_size = 0;
  } else if (tag == Tag::standing) {
    const Bytes standing = bytes.take_bytes(bytes.take<std::uint16_t>());
    if (standing.size() > kMaxStandingSize) return bytes.spoil();
    std::copy(standing.begin(), standing.end(), setting.standing);
    setting.standing_size = static_cast<std::uint32_t>(standing.size());
  } else if (tag == Tag::name) {
    record.name = bytes.take<ThreadName>();
  } else if (tag == Tag::time) {
    record.callers_time = bytes.take<Nanos>();
  } else {
    take_context(bytes, record, measure);
  }
}

// On entry, `record` still holds the previous record, whose type and time a short record shares.
template <class Measure>
bool take_short(Untrusted& bytes, Tag tag, Decoded& record, Measure& measure) {
  const std::uint32_t high = bytes.take<std::uint16_t>();
  record.short_value = ShortRecord{high << 16 | static_cast<std::uint32_t>(tag)}.value();
  record.values.bytes = std::as_bytes(std::span(&record.short_value, 1));
  return bytes.sound() && static_cast<std::uint32_t>(record.values.type) < kMaxTypes &&
         measure(record.values.type, record.values.bytes) == sizeof record.short_value;
}

}  // namespace detail

// Takes one record and its prefixes; false if they are unsound. `measure(type, bytes)` gives the
// size of the values at the start of `bytes`, or nothing if the type is unknown or they don't fit.
// Pass the same `record` for all of a sub-buffer.
template <bool kOwnLane, class Measure>
[[gnu::always_inline]] inline bool decode(Untrusted& bytes, Setting& setting, Decoded& record,
                                          Measure&& measure) {
  record.callers_time.reset();
  record.name.reset();
  record.context_count = 0;
  auto tag = bytes.take<Tag>();
  for (; tag >= Tag::standing; tag = bytes.take<Tag>()) {
    detail::take_prefix(bytes, tag, setting, record, measure);
  }
  if constexpr (kOwnLane) {
    if (setting.base.scale == 0) return false;
    if (setting.standing_size != 0) [[unlikely]] {
      if (!detail::add_standing(setting, record, measure)) return false;
    }
    if (ShortRecord::starts_with(tag)) [[unlikely]] {
      return detail::take_short(bytes, tag, record, measure);
    }
    record.time = setting.base.after(bytes.take<std::uint32_t>());
  }
  record.values = detail::take_values(bytes, type_of(tag), measure);
  return bytes.sound();
}

}  // namespace lookback::ring
