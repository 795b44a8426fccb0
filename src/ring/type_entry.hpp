// How the catalog stores an event type. Text is a u32 size and that many bytes.
//
//   type    u8 kind | u8 level | u16 flags (0) | u32 line | name | file | format | u32 n | n fields
//   field   u8 code | u8 element | u8 flags | key | media type | u32 n | n members or n labels
//   label   i64 first value | i64 last value | name
//
// In an array of fixed length, that length follows the flags as a u32.
// Kinds, codes and flags are those of <lookback/api.h> and <lookback/detail/contract.h>.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <lookback/detail/contract.h>
#include <lookback/level.hpp>

#include "ring/bytes.hpp"
#include "ring/encoding.hpp"

namespace lookback::ring {

inline constexpr unsigned kMaxNesting = 8;
inline constexpr unsigned kStoredFlags = LOOKBACK_DETAIL_HEX | LOOKBACK_DETAIL_UNWRITTEN |
                                         LOOKBACK_DETAIL_FIXED | LOOKBACK_DETAIL_COUNTED;

// Returns the size of a scalar in bytes, or 0 for a structure or a value with a length word.
constexpr std::uint32_t scalar_size(unsigned code) noexcept {
  if (code == LOOKBACK_TYPE_BOOL) return 1;
  if (code >= LOOKBACK_TYPE_U8 && code <= LOOKBACK_TYPE_I64)
    return 1U << (code - LOOKBACK_TYPE_U8) % 4;
  if (code == LOOKBACK_TYPE_F32) return 4;
  return code >= LOOKBACK_TYPE_F64 && code <= LOOKBACK_TYPE_DURATION ? 8 : 0;
}

constexpr bool is_signed(unsigned code) noexcept {
  return (code >= LOOKBACK_TYPE_I8 && code <= LOOKBACK_TYPE_I64) || code == LOOKBACK_TYPE_DURATION;
}

// Extends the low bytes of `bits` to 64 bits, with the sign if `code` is a signed type.
constexpr std::uint64_t widen(unsigned code, std::uint64_t bits) noexcept {
  const unsigned unused = (64 - 8 * scalar_size(code)) % 64;
  return is_signed(code)
             ? static_cast<std::uint64_t>(static_cast<std::int64_t>(bits << unused) >> unused)
             : bits << unused >> unused;
}

// The size of a span's number or id, which comes before the values of the fields.
constexpr std::uint32_t lead_size(unsigned kind) noexcept {
  if (kind == LOOKBACK_KIND_BEGIN || kind == LOOKBACK_KIND_END) return 8;
  return kind == LOOKBACK_DETAIL_SPAN_BEGIN || kind == LOOKBACK_DETAIL_SPAN_END ? 4 : 0;
}

struct FieldView;

// Fields or labels, one after another.
struct List {
  std::uint32_t count = 0;
  Untrusted bytes{};

  // Takes the next field. Returns false at the end, or if the list is damaged.
  bool take(FieldView& field, unsigned depth = 0) noexcept;
};

struct FieldView {
  std::uint8_t code = 0;
  std::uint8_t element = 0;
  std::uint8_t flags = 0;
  std::string_view key{};
  std::string_view media_type{};
  List children{};
  std::uint32_t length = 0;

  [[nodiscard]] bool is_written() const noexcept {
    return (flags & LOOKBACK_DETAIL_UNWRITTEN) == 0;
  }
  [[nodiscard]] bool is_structure() const noexcept { return code == LOOKBACK_DETAIL_STRUCT; }

  // Calls `visit(first, more, name)` for each label, which names the values from `first` to
  // `first + more`.
  template <class Visit>
  void each_label(Visit&& visit) const {
    Untrusted bytes = children.bytes;
    for (std::uint32_t at = 0; !is_structure() && at < children.count && bytes.sound(); ++at) {
      const auto first = bytes.take<std::uint64_t>();
      const auto last = bytes.take<std::uint64_t>();
      visit(first, last - first, bytes.take_text());
    }
  }

  [[nodiscard]] std::string_view label_of(std::uint64_t bits) const noexcept {
    std::string_view found;
    each_label([&](std::uint64_t first, std::uint64_t more, std::string_view name) {
      if (found.empty() && bits - first <= more) found = name;
    });
    return found;
  }
};

inline bool List::take(FieldView& field, unsigned depth) noexcept {
  if (count == 0) return false;
  --count;
  field.code = bytes.take<std::uint8_t>();
  field.element = bytes.take<std::uint8_t>();
  field.flags = bytes.take<std::uint8_t>();
  field.length = (field.flags & LOOKBACK_DETAIL_FIXED) != 0 ? bytes.take<std::uint32_t>() : 0;
  field.key = bytes.take_text();
  field.media_type = bytes.take_text();
  field.children.count = bytes.take<std::uint32_t>();
  field.children.bytes = bytes;
  if (field.code == 0 || field.code > LOOKBACK_DETAIL_STRUCT || depth > kMaxNesting ||
      (field.code == LOOKBACK_TYPE_ARRAY && scalar_size(field.element) == 0)) {
    bytes.spoil();
  } else if (field.is_structure()) {
    List members = field.children;
    for (FieldView member; members.take(member, depth + 1);) {
    }
    bytes = members.bytes;
  } else {
    for (std::uint32_t at = 0; at < field.children.count && bytes.sound(); ++at) {
      bytes.take_bytes(2 * sizeof(std::int64_t));
      bytes.take_text();
    }
  }
  return bytes.sound();
}

struct TypeView {
  std::uint8_t kind = 0;
  Level level = Level::info;
  std::uint32_t line = 0;
  std::string_view name{};
  std::string_view file{};
  std::string_view format{};
  List fields{};
};

// Parses and checks a type's entry, except for its fields, which List::take() checks.
inline std::optional<TypeView> parse_type(Bytes body) noexcept {
  Untrusted bytes(body);
  TypeView type;
  type.kind = bytes.take<std::uint8_t>();
  type.level = bytes.take<Level>();
  const auto flags = bytes.take<std::uint16_t>();
  type.line = bytes.take<std::uint32_t>();
  type.name = bytes.take_text();
  type.file = bytes.take_text();
  type.format = bytes.take_text();
  type.fields.count = bytes.take<std::uint32_t>();
  type.fields.bytes = bytes;
  if (!bytes.sound() || flags != 0 || type.kind > LOOKBACK_DETAIL_UNTIMED ||
      type.level > Level::error) {
    return std::nullopt;
  }
  return type;
}

// Packs the start of a type's entry. The caller packs its fields next.
inline void pack_type(Packer& out, const TypeView& type) noexcept {
  out.put(type.kind);
  out.put(type.level);
  out.put(std::uint16_t{0});
  out.put(type.line);
  out.put_text(type.name);
  out.put_text(type.file);
  out.put_text(type.format);
  out.put(type.fields.count);
}

// Packs the start of a field. The caller packs its members or labels next.
inline void pack_field(Packer& out, const FieldView& field) noexcept {
  out.put(field.code);
  out.put(field.element);
  out.put(field.flags);
  if ((field.flags & LOOKBACK_DETAIL_FIXED) != 0) out.put(field.length);
  out.put_text(field.key);
  out.put_text(field.media_type);
  out.put(field.children.count);
}

inline void pack_label(Packer& out, std::int64_t first, std::int64_t last,
                       std::string_view name) noexcept {
  out.put(first);
  out.put(last);
  out.put_text(name);
}

// One stored value that is not a structure.
struct Leaf {
  std::uint64_t bits = 0;  // of a scalar, widened; else the length word
  Bytes bytes{};
};

inline Leaf take_leaf(Untrusted& values, unsigned code) noexcept {
  Leaf leaf;
  if (const std::uint32_t size = scalar_size(code); size != 0) {
    const Bytes bytes = values.take_bytes(size);
    if (!bytes.empty()) std::memcpy(&leaf.bits, bytes.data(), size);
    leaf.bits = widen(code, leaf.bits);
  } else {
    leaf.bits = values.take<std::uint32_t>();
    leaf.bytes = values.take_bytes(leaf.bits & kLengthMask);
  }
  return leaf;
}

inline void skip_values(List fields, Untrusted& values) noexcept {
  for (FieldView field; fields.take(field);) {
    if (field.is_structure()) {
      skip_values(field.children, values);
    } else if (field.is_written()) {
      take_leaf(values, field.code);
    }
  }
  if (!fields.bytes.sound()) values.spoil();
}

}  // namespace lookback::ring
