// What records look like: event types and their fields. Part of the reader library (C++20).
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lookback/level.hpp>

namespace lookback {

enum class Kind : std::uint8_t {
  event,
  mark,     // one text field, "text"
  begin,    // see Pairing
  end,      // see Pairing
  counter,  // one number field, "value"
  log,      // the fields are the arguments of the format
  lost,     // see loss_of()
  sample,
  sched,
  branch,
};

// How a value is stored in a payload. Everything is little-endian and packed, without padding.
enum class Shape : std::uint8_t {
  boolean,       // 1 byte; anything but zero is true
  unsigned_int,  // `size` bytes: 1, 2, 4 or 8
  signed_int,    // `size` bytes: 1, 2, 4 or 8
  real,          // `size` bytes: 4 or 8
  pointer,       // 8 bytes
  duration,      // 8 bytes: signed nanoseconds
  text,          // a length word, then that many bytes of any value
  bytes,         // a length word, then that many bytes
  array,         // a length word, then that many bytes of packed numbers of type members[0]
  structure,     // the members, one after another
};

// The 32-bit word in front of text, bytes and arrays.
inline constexpr std::uint32_t kLengthMask = (1U << 30) - 1;  // the size in bytes
inline constexpr std::uint32_t kLengthNull = 1U << 30;        // a null C string; the size is 0
inline constexpr std::uint32_t kLengthCut = 1U << 31;         // the writer cut the value short

// The name of one value of an enumeration, or of a range. An unsigned value is kept as its bit
// pattern.
struct Label {
  std::string name;
  std::int64_t value = 0;
  std::uint64_t more = 0;  // how many of the values after it have the same name

  bool operator==(const Label&) const = default;
};

// What tells how many elements an array has, beside its length word. A record that disagrees is
// taken to be cut short.
enum class Counted : std::uint8_t {
  itself,
  by_type,      // Field::count
  by_previous,  // the field before it, an unsigned integer
};

struct Field {
  std::string key;  // any bytes; unique among its siblings
  Shape shape = Shape::unsigned_int;
  std::uint8_t size = 0;         // of a value without a length word; 0 for a structure
  bool hex = false;              // show an integer in hexadecimal
  std::string media_type{};      // of bytes, where the program named one
  std::vector<Label> labels{};   // of an integer that is an enumeration
  std::vector<Field> members{};  // of a structure; of an array, its one element type
  Counted counted = Counted::itself;
  std::uint32_t count = 0;
  bool is_list = false;  // of a structure that stands for an array: its keys are "0", "1", ...

  bool operator==(const Field&) const = default;
};

// How a `begin` finds its `end`. Both carry the same Record::span.
enum class Pairing : std::uint8_t {
  none,
  thread,  // same process, thread, name and number; the number is the thread's own 32-bit count
  id,      // same process, name and the program's own 64-bit id
};

// How a log record becomes a message.
enum class Syntax : std::uint8_t {
  none,
  braces,          // `format` is like "retry {} of {:x}"
  printf,          // `format` is like "%d of %s"; each `*` takes a field of its own
  printf_dynamic,  // as printf, but the format is the first field
};

struct EventType {
  std::string name;
  Kind kind = Kind::event;
  Level level = Level::info;
  Pairing pairing = Pairing::none;
  Syntax syntax = Syntax::none;
  std::string format{};
  std::string file{};
  std::uint32_t line = 0;
  std::vector<Field> context{};
  std::vector<Field> fields{};
  bool has_stack = false;  // see Record::stack
  bool is_untimed =
      false;  // the time gives the order on its thread, and is otherwise a lower bound

  // Set by intern(): small and dense, so that per-type state can live in a vector.
  std::uint32_t index = 0;

  bool operator==(const EventType&) const = default;
};

// The one shared copy of `type`, which lives as long as the program. Equal types give the same
// object, whichever source they came from. Repeated keys get a suffix: "a", "a_2". Thread-safe.
const EventType& intern(EventType type);

// The size of every payload of these fields, unless one of them has a length word.
std::optional<std::size_t> fixed_size(const std::vector<Field>& fields);

std::string_view name_of(Kind kind);
std::string_view name_of(Level level);

}  // namespace lookback
