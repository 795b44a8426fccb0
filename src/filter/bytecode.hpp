// A compiled filter: its stored format, and the check that makes any bytes safe to run.
// Needs only libc and is safe in a signal handler.
//
//   +--------+----------------------+--------------------------+---------------+
//   | Header | Test x Header::tests | NameEntry x Header::names | keys and text |
//   +--------+----------------------+--------------------------+---------------+
//   0        8                                                       Header::size
//
// Little-endian, at any alignment; offsets count from the header. A run starts at test 0. Each test
// loads a name, compares it and goes on to a later test or to a verdict, so there is no stack and
// no loop: `&&`, `||` and `!` exist only as the wiring between tests.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>

#include "filter/operand.hpp"

namespace lookback::filter {

inline constexpr std::uint16_t kProgramMagic = 0x464C;  // "LF"
inline constexpr std::uint8_t kProgramVersion = 1;
inline constexpr std::size_t kMaxProgramSize = 4096;
inline constexpr std::size_t kMaxTests = 64;
inline constexpr std::size_t kMaxNames = 32;

// The two targets that end a run.
inline constexpr std::uint8_t kReject = 0xFE;
inline constexpr std::uint8_t kAccept = 0xFF;

enum class Scope : std::uint8_t {
  builtin,
  field,    // fields.x
  context,  // context.x
  either,   // x: the field if there is one, else the context
};

enum class Builtin : std::uint8_t { none, name, pid, tid, level, duration };

// What a test compares its name with.
enum class Op : std::uint8_t {
  number,  // `constant`, of `constant_type`
  masked,  // the same, after `& mask`; the result of which is unsigned
  text,    // the Extent in `constant`, byte by byte
  glob,    // the Extent in `constant`: equal if it matches
  null,
  name,    // the name whose index is `constant`
  truth,   // equal if is_true()
  always,  // has no name; always equal
};

namespace layout {

struct Header {
  std::uint16_t magic = kProgramMagic;
  std::uint8_t version = kProgramVersion;
  std::uint8_t tests = 0;
  std::uint8_t names = 0;
  std::uint8_t reserved = 0;
  std::uint16_t size = 0;
};

struct Extent {
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
};

struct Test {
  Op op = Op::always;
  std::uint8_t name = 0;
  Outcomes satisfied_by = kEqual;
  Operand::Type constant_type = Operand::Type::missing;
  std::uint8_t on_true = kAccept;
  std::uint8_t on_false = kReject;
  std::uint16_t reserved = 0;
  std::uint64_t constant = 0;
  std::uint64_t mask = 0;
};

struct NameEntry {
  Scope scope = Scope::either;
  Builtin builtin = Builtin::none;
  std::uint8_t wants_label = 0;
  std::uint8_t reserved = 0;
  Extent path{};
};

static_assert(std::endian::native == std::endian::little);
static_assert(sizeof(Header) == 8 && offsetof(Header, size) == 6);
static_assert(sizeof(Test) == 24 && offsetof(Test, on_true) == 4 && offsetof(Test, constant) == 8);
static_assert(sizeof(NameEntry) == 12 && offsetof(NameEntry, path) == 4);

constexpr std::size_t test_offset(std::size_t index) noexcept {
  return sizeof(Header) + index * sizeof(Test);
}
constexpr std::size_t name_offset(std::size_t tests, std::size_t index) noexcept {
  return test_offset(tests) + index * sizeof(NameEntry);
}

}  // namespace layout

struct Name {
  Scope scope = Scope::either;
  Builtin builtin = Builtin::none;
  // Keys joined by dots, without the scope. A key may hold dots itself: see path_within().
  std::string_view path{};
  // False if the name is never compared with text, so that an enumeration's label need not be
  // looked up.
  bool wants_label = false;
};

// The rest of `path`, if it names a member of the structure called `key`. To bind a name, look for
// a key that equals the whole path, and failing that descend with this.
constexpr std::optional<std::string_view> path_within(std::string_view path,
                                                      std::string_view key) noexcept {
  if (path.size() <= key.size() || path[key.size()] != '.' ||
      std::string_view(path.data(), key.size()) != key) {
    return std::nullopt;
  }
  path.remove_prefix(key.size() + 1);
  return path;
}

// A view of bytes that verify() accepted. They must outlive it and must not change, so copy them
// out of shared memory first.
class Program {
 public:
  // For bytes that passed verify() earlier.
  static Program already_verified(const std::byte* bytes) noexcept { return Program(bytes); }

  [[nodiscard]] std::size_t size() const noexcept { return header().size; }
  [[nodiscard]] std::size_t name_count() const noexcept { return header().names; }

  [[nodiscard]] Name name(std::size_t index) const noexcept {
    const layout::NameEntry entry = name_entry(index);
    return {entry.scope, entry.builtin, text(entry.path), entry.wants_label != 0};
  }

  [[nodiscard]] bool uses(Builtin builtin) const noexcept {
    for (std::size_t index = 0; index < name_count(); ++index) {
      if (name_entry(index).builtin == builtin) {
        return true;
      }
    }
    return false;
  }

  [[nodiscard]] layout::Header header() const noexcept { return read<layout::Header>(0); }
  // This reads member by member, because GCC would copy a whole struct through the stack even if
  // only some members are used.
  [[nodiscard, gnu::always_inline]] layout::Test test(std::size_t index) const noexcept {
    using layout::Test;
    const std::size_t at = layout::test_offset(index);
    return {.op = read<Op>(at + offsetof(Test, op)),
            .name = read<std::uint8_t>(at + offsetof(Test, name)),
            .satisfied_by = read<Outcomes>(at + offsetof(Test, satisfied_by)),
            .constant_type = read<Operand::Type>(at + offsetof(Test, constant_type)),
            .on_true = read<std::uint8_t>(at + offsetof(Test, on_true)),
            .on_false = read<std::uint8_t>(at + offsetof(Test, on_false)),
            .constant = read<std::uint64_t>(at + offsetof(Test, constant)),
            .mask = read<std::uint64_t>(at + offsetof(Test, mask))};
  }
  [[nodiscard]] layout::NameEntry name_entry(std::size_t index) const noexcept {
    return read<layout::NameEntry>(layout::name_offset(header().tests, index));
  }
  [[nodiscard]] std::string_view text(layout::Extent extent) const noexcept {
    return {reinterpret_cast<const char*>(bytes_) + extent.offset, extent.size};
  }

 private:
  explicit Program(const std::byte* bytes) noexcept : bytes_(bytes) {}

  template <class T>
  [[nodiscard]] T read(std::size_t offset) const noexcept {
    T value;
    std::memcpy(&value, bytes_ + offset, sizeof value);
    return value;
  }

  const std::byte* bytes_;
};

namespace detail {

constexpr bool is_sound(layout::Extent extent, layout::Header header) noexcept {
  return extent.offset <= header.size && extent.size <= header.size - extent.offset;
}

constexpr bool is_sound(const layout::NameEntry& entry, layout::Header header) noexcept {
  return entry.scope <= Scope::either && entry.builtin <= Builtin::duration &&
         (entry.scope == Scope::builtin) == (entry.builtin != Builtin::none) &&
         is_sound(entry.path, header);
}

constexpr bool is_sound(const layout::Test& test, std::size_t index,
                        layout::Header header) noexcept {
  const auto goes_forward = [&](std::uint8_t target) {
    return target >= kReject || (target > index && target < header.tests);
  };
  if (!goes_forward(test.on_true) || !goes_forward(test.on_false) ||
      (test.op != Op::always && test.name >= header.names)) {
    return false;
  }
  switch (test.op) {
    case Op::number:
    case Op::masked:
      return test.constant_type >= Operand::Type::signed_int &&
             test.constant_type <= Operand::Type::real;
    case Op::text:
    case Op::glob:
      return is_sound(std::bit_cast<layout::Extent>(test.constant), header);
    case Op::name:
      return test.constant < header.names;
    case Op::null:
    case Op::truth:
    case Op::always:
      return true;
  }
  return false;
}

}  // namespace detail

// Accepts only a program that stays within `bytes` and ends within kMaxTests steps. Bytes after
// its end are ignored.
inline std::optional<Program> verify(std::span<const std::byte> bytes) noexcept {
  if (bytes.size() < sizeof(layout::Header)) {
    return std::nullopt;
  }
  const Program program = Program::already_verified(bytes.data());
  const layout::Header header = program.header();
  if (header.magic != kProgramMagic || header.version != kProgramVersion ||
      header.size > bytes.size() || header.size > kMaxProgramSize || header.tests == 0 ||
      header.tests > kMaxTests || header.names > kMaxNames ||
      layout::name_offset(header.tests, header.names) > header.size) {
    return std::nullopt;
  }
  for (std::size_t index = 0; index < header.tests; ++index) {
    if (!detail::is_sound(program.test(index), index, header)) {
      return std::nullopt;
    }
  }
  for (std::size_t index = 0; index < header.names; ++index) {
    if (!detail::is_sound(program.name_entry(index), header)) {
      return std::nullopt;
    }
  }
  return program;
}

}  // namespace lookback::filter
