#include "ctf/tsdl.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <unordered_set>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ctf/text_codec.hpp"

namespace lookback::ctf {
namespace {

constexpr std::string_view kTypesAndTrace = R"(/* CTF 1.8 */

typealias integer { size = 8; align = 8; signed = false; } := u8;
typealias integer { size = 16; align = 8; signed = false; } := u16;
typealias integer { size = 32; align = 8; signed = false; } := u32;
typealias integer { size = 64; align = 8; signed = false; } := u64;
typealias integer { size = 8; align = 8; signed = true; } := i8;
typealias integer { size = 16; align = 8; signed = true; } := i16;
typealias integer { size = 32; align = 8; signed = true; } := i32;
typealias integer { size = 64; align = 8; signed = true; } := i64;
typealias floating_point { exp_dig = 8; mant_dig = 24; align = 8; } := f32;
typealias floating_point { exp_dig = 11; mant_dig = 53; align = 8; } := f64;

trace {
  major = 1;
  minor = 8;
  byte_order = le;
  packet.header := struct {
    u32 magic;
    u32 stream_id;
  };
};

clock {
  name = "monotonic";
  description = "Monotonic time plus one fixed offset to the Unix epoch";
  freq = 1000000000;
  absolute = true;
};

typealias integer { size = 32; align = 8; signed = false; map = clock.monotonic.value; } := time32;
typealias integer { size = 64; align = 8; signed = false; map = clock.monotonic.value; } := time64;

struct event_header {
  enum : u16 { compact = 0 ... 65534, extended = 65535 } id;
  variant <id> {
    struct { time32 timestamp; } compact;
    struct { u32 id; time64 timestamp; } extended;
  } v;
};
)";

constexpr std::string_view kEnvironmentAndStreams = R"(
/* Lookback keeps checksums in the padding before each packet context. */

env {{
  tracer_name = "lookback";
  lookback_format = {version};
}};

stream {{
  id = 0;
  event.header := struct event_header;
  packet.context := struct {{{packet}{writer}
  }} align(512);
}};

stream {{
  id = 1;
  event.header := struct event_header;
  packet.context := struct {{{packet}
  }} align(512);
  event.context := struct {{{writer}
    i64 _seq;
  }};
}};
)";

constexpr std::string_view kPacketMembers = R"(
    time64 timestamp_begin;
    time64 timestamp_end;
    u64 content_size;
    u64 packet_size;
    u64 events_discarded;)";

constexpr std::string_view kWriterMembers = R"(
    u32 _pid;
    u32 _tid;
    string _process;
    string _thread;
    string _channel;)";

// Readers disagree on numeric escapes, so control characters that have no letter become '?'.
std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char c : escaped(text)) {
    if (c == '"' || c == '\\') {
      literal += {'\\', c};
    } else if (c == '\n' || c == '\t') {
      literal += c == '\n' ? "\\n" : "\\t";
    } else {
      literal += static_cast<unsigned char>(c) < ' ' || c == '\x7F' ? '?' : c;
    }
  }
  return literal + '"';
}

// Gives the members of one structure distinct identifiers. Each starts with an underscore, which
// readers drop and which keeps it from being a keyword.
class MemberNames {
 public:
  // A key that is already an identifier keeps it, though an earlier one is changed to the same.
  explicit MemberNames(const std::vector<Field>& fields) {
    for (const Field& field : fields) {
      if (sanitised(field.key) == field.key) reserved_.insert(field.key);
    }
  }

  std::string for_key(const std::string& key) {
    const bool is_own = reserved_.contains(key) && take(key);
    return is_own ? '_' + key : fresh(sanitised(key));
  }

  // A name that Lookback itself adds, which a key then can't have.
  std::string claim(const std::string& name) {
    used_.insert(name);
    return '_' + name;
  }

  std::string fresh(const std::string& base) {
    std::string name = base;
    for (int suffix = 2; reserved_.contains(name) || !take(name); ++suffix) {
      name = fmt::format("{}_{}", base, suffix);
    }
    return '_' + name;
  }

 private:
  // babeltrace2 compares a new name before it drops the underscore with earlier ones after, and
  // so takes "a" for a duplicate of "_a".
  bool take(const std::string& name) {
    return !used_.contains('_' + name) && used_.insert(name).second;
  }

  static std::string sanitised(std::string key) {
    for (char& c : key) {
      if (!(c >= 'a' && c <= 'z') && !(c >= 'A' && c <= 'Z') && !(c >= '0' && c <= '9')) c = '_';
    }
    // The underscore would make keywords of these three.
    if (key.empty() || key == "Bool" || key == "Complex" || key == "Imaginary") key += '_';
    return key;
  }

  std::unordered_set<std::string> reserved_;
  std::unordered_set<std::string> used_;
};

std::string integer_type(int size, bool is_signed, bool hex) {
  if (!hex) return fmt::format("{}{}", is_signed ? 'i' : 'u', size * 8);
  return fmt::format("integer {{ size = {}; align = 8; signed = {}; base = 16; }}", size * 8,
                     is_signed);
}

// Trace Compass reads a label's digits as a signed 64-bit number, and rejects the whole trace if
// they don't fit. So labels are cut to what it can read. The sidecar has them whole.
std::string integer_or_enum_type(const Field& field) {
  constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
  const bool is_signed = field.shape == Shape::signed_int;
  const int value_bits = std::min(8 * field.size - (is_signed ? 1 : 0), 63);
  const std::int64_t highest = kMost >> (63 - value_bits);
  const std::int64_t lowest = is_signed ? -highest - 1 : 0;
  std::vector<std::string> entries;
  for (const Label& label : field.labels) {
    if (label.value < lowest || label.value > highest || label.name.empty()) continue;
    const auto bits = static_cast<std::uint64_t>(label.value);
    const auto last = static_cast<std::int64_t>(
        bits + std::min(label.more, static_cast<std::uint64_t>(highest) - bits));
    const std::int64_t first = std::max(label.value, -kMost);
    if (last < first) continue;
    entries.push_back(fmt::format("{} = {}", string_literal(label.name), first));
    if (label.more != 0) entries.back() += fmt::format(" ... {}", last);
  }
  std::string integer = integer_type(field.size, is_signed, field.hex);
  if (entries.empty()) return integer;
  return fmt::format("enum : {} {{ {} }}", integer, fmt::join(entries, ", "));
}

std::string member_lines(const std::vector<Field>& fields, MemberNames names, std::size_t indent);

// For bytes and arrays, the type of an element.
std::string type_of(const Field& field, std::size_t indent) {
  switch (field.shape) {
    case Shape::boolean:
      return R"(enum : u8 { "false" = 0, "true" = 1 ... 255 })";
    case Shape::unsigned_int:
    case Shape::signed_int:
      return integer_or_enum_type(field);
    case Shape::real:
      return field.size == sizeof(float) ? "f32" : "f64";
    case Shape::pointer:
      return integer_type(8, false, true);
    case Shape::duration:
      return "i64";
    case Shape::text:
      return "string";
    case Shape::bytes:
      return integer_type(1, false, true);
    case Shape::array:
      return type_of(field.members.front(), indent);
    case Shape::structure:
      break;
  }
  return "struct {\n" + member_lines(field.members, MemberNames(field.members), indent + 2) +
         std::string(indent, ' ') + '}';
}

std::string member_lines(const std::vector<Field>& fields, MemberNames names, std::size_t indent) {
  const std::string margin(indent, ' ');
  std::string lines;
  std::string declarator;
  for (const Field& field : fields) {
    const std::string previous = std::exchange(declarator, names.for_key(field.key));
    if (field.counted == Counted::by_type) {
      declarator += fmt::format("[{}]", field.count);
    } else if (field.counted == Counted::by_previous) {
      declarator += fmt::format("[{}]", previous);
    } else if (field.shape == Shape::bytes || field.shape == Shape::array) {
      const std::string length = names.fresh(declarator + "_length");
      lines += fmt::format("{}u32 {};\n", margin, length);
      declarator += fmt::format("[{}]", length);
    }
    lines += fmt::format("{}{} {};\n", margin, type_of(field, indent), declarator);
  }
  return lines;
}

bool holds_sequence(const std::vector<Field>& fields) {
  return std::any_of(fields.begin(), fields.end(), [](const Field& field) {
    return field.shape == Shape::bytes || field.shape == Shape::array ||
           holds_sequence(field.members);
  });
}

std::string context_lines(const EventClass& event_class, const std::vector<Field>& context) {
  const EventType& type = event_class.type();
  MemberNames names(context);
  std::string lines;
  const auto add = [&](std::string_view declared_as, const std::string& name) {
    lines += fmt::format("    {} {};\n", declared_as, names.claim(name));
  };
  if (event_class.truncated()) add("u64", "truncated");
  if (type.pairing == Pairing::thread) add("u32", "span");
  if (type.pairing == Pairing::id) add("u64", "id");
  if (event_class.shows_format()) {
    add(fmt::format("enum : u8 {{ {} = 0 }}", string_literal(type.format)), "format");
  }
  if (type.has_stack) add("u32", "stack");
  return lines + member_lines(context, std::move(names), 4);
}

std::string event_name(const EventType& type) {
  if (type.kind == Kind::begin) return type.name + ":begin";
  if (type.kind == Kind::end) return type.name + ":end";
  return type.name.empty() ? "_" : type.name;
}

}  // namespace

std::string tsdl_preamble() {
  return std::string(kTypesAndTrace) +
         fmt::format(fmt::runtime(kEnvironmentAndStreams), fmt::arg("version", kFormatVersion),
                     fmt::arg("packet", kPacketMembers), fmt::arg("writer", kWriterMembers));
}

std::string tsdl_for(const EventClass& event_class) {
  static constexpr std::array<int, 5> kLogLevels{14, 7, 6, 4, 3};  // by Level, on syslog's scale
  const EventType& type = event_class.type();
  std::string text =
      fmt::format("\nevent {{\n  name = {};\n  id = {};\n  stream_id = {};\n  loglevel = {};\n",
                  string_literal(event_name(type)), event_class.id(),
                  static_cast<unsigned>(event_class.stream()),
                  kLogLevels.at(static_cast<std::size_t>(type.level)));

  // babeltrace2 2.0 aborts on a sequence in an event's context. Such a context is declared as the
  // first of the fields, which describes the same bytes.
  std::vector<Field> context = as_stored(type.context, event_class.truncated());
  std::vector<Field> fields = as_stored(type.fields, event_class.truncated());
  if (holds_sequence(context)) {
    fields.insert(fields.begin(), {.key = "lookback.context",
                                   .shape = Shape::structure,
                                   .members = std::exchange(context, {})});
  }
  if (const std::string lines = context_lines(event_class, context); !lines.empty()) {
    text += "  context := struct {\n" + lines + "  };\n";
  }
  return text + "  fields := struct {\n" + member_lines(fields, MemberNames(fields), 4) +
         "  };\n};\n";
}

}  // namespace lookback::ctf
