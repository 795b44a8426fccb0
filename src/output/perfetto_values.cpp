#include "output/perfetto_values.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <set>
#include <vector>

#include <lookback/value.hpp>

#include "model/render.hpp"
#include "output/perfetto_fields.hpp"

namespace lookback::output::perfetto {
namespace {

using Names = std::span<const std::string_view>;

// `reserved` has the names of the entries that the caller adds beside these.
void add_entries(Message& parent, Number field, const Values& values, Names reserved = {});

// Perfetto joins nested keys into a path such as "a.b[0]", and so turns these characters into '_'.
bool is_path_syntax(char letter) { return letter == '.' || letter == '[' || letter == ']'; }

// A name for each value that is still its own once Perfetto has changed it, or none if the keys
// will do. Keys that Perfetto leaves alone come first, and the others get a suffix: "a.b_2".
std::vector<std::string> distinct_names(const Values& values, Names reserved) {
  const auto may_collide = [reserved](std::string_view key) {
    return std::ranges::any_of(key, is_path_syntax) || std::ranges::count(reserved, key) != 0;
  };
  bool any_may = false;
  for (const Value value : values) any_may |= may_collide(value.key());
  if (!any_may) return {};

  std::vector<std::string> names;
  std::set<std::string> taken(reserved.begin(), reserved.end());
  for (const Value value : values) {
    names.emplace_back(value.key());
    if (!may_collide(value.key())) taken.emplace(value.key());
  }
  for (std::string& name : names) {
    if (!may_collide(name)) continue;
    std::string changed = name;
    std::ranges::replace_if(changed, is_path_syntax, '_');
    std::string suffix;
    for (int count = 2; !taken.insert(changed + suffix).second; ++count) {
      suffix = '_' + std::to_string(count);
    }
    name += suffix;
  }
  return names;
}

void set_value(Message& out, const Value& value) {
  if (const auto label = value.label()) return add_text(out, annotation::kString, *label);
  switch (value.shape()) {
    case Shape::boolean:
      return out.add_bool(annotation::kBool, value.as_bool());
    case Shape::unsigned_int:
      return out.add_uint64(annotation::kUnsigned, value.as_unsigned());
    case Shape::signed_int:
    case Shape::duration:
      return out.add_int64(annotation::kSigned, value.as_signed());
    case Shape::real:
      return out.add_double(annotation::kDouble, value.as_real());
    case Shape::pointer:
      return out.add_uint64(annotation::kPointer, value.as_unsigned());
    // Perfetto keeps only the leaves of a value, so an empty one is written as text.
    case Shape::structure:
      if (value.field().members.empty()) {
        return add_text(out, annotation::kString, value.field().is_list ? "[]" : "{}");
      }
      return add_entries(out, annotation::kEntries, value.members());
    case Shape::array:
      if (value.element_count() == 0) return add_text(out, annotation::kString, "[]");
      for (std::size_t index = 0; index < value.element_count(); ++index) {
        Message element(out, annotation::kElements);
        set_value(element, value.element(index));
      }
      return;
    case Shape::text:
    case Shape::bytes:
      break;
  }
  std::string text;
  model::append_value(text, value);
  add_text(out, annotation::kString, text);
}

template <typename Fill>
void add_named(Message& parent, Number field, std::string_view name, Fill fill) {
  Message entry(parent, field);
  add_text(entry, annotation::kName, name);
  fill(entry);
}

void add_entries(Message& parent, Number field, const Values& values, Names reserved) {
  const std::vector<std::string> names = distinct_names(values, reserved);
  std::size_t index = 0;
  for (const Value value : values) {
    add_named(parent, field, names.empty() ? value.key() : std::string_view(names[index++]),
              [&value](Message& entry) { set_value(entry, value); });
  }
}

std::string bytes_in_hex(std::string_view hex) {
  std::string bytes;
  for (; hex.size() >= 2; hex.remove_prefix(2)) {
    unsigned char byte = 0;
    std::from_chars(hex.data(), hex.data() + 2, byte, 16);
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

template <typename Map>
std::uint64_t intern_text(Message& data, Number field, Map& known, std::string_view text) {
  return number_of(known, text, [&](std::uint64_t number) {
    Message entry(data, field);
    entry.add_uint64(interned::kIid, number);
    field == interned::kBuildIds ? entry.add_bytes(interned::kText, bytes_in_hex(text))
                                 : add_text(entry, interned::kText, text);
  });
}

}  // namespace

void annotate(Message& track_event, const Record& record, std::string_view missing,
              const state::Kin& kin) {
  const auto add = [&track_event](std::string_view name, auto fill) {
    add_named(track_event, event::kAnnotations, name, fill);
  };
  const auto add_string = [&add](std::string_view name, std::string_view text) {
    add(name, [text](Message& entry) { add_text(entry, annotation::kString, text); });
  };
  if (record.type->kind == Kind::log) {
    add_string("message", message_of(record));
  } else {
    std::array<std::string_view, 7> own;
    std::size_t count = 0;
    if (!record.type->context.empty()) own[count++] = "_context";
    if (record.type->pairing == Pairing::id) own[count++] = "_id";
    if (record.stack != nullptr) own[count++] = "_stack";
    if (record.truncated) own[count++] = "_truncated";
    if (kin.is_linked) own[count++] = "_span_id";
    if (kin.is_linked) own[count++] = "_parent_id";
    if (!missing.empty()) own[count++] = "_missing";
    add_entries(track_event, event::kAnnotations, fields_of(record), Names(own).first(count));
  }
  if (!record.type->context.empty()) {
    add("_context",
        [&](Message& entry) { add_entries(entry, annotation::kEntries, context_of(record)); });
  }
  if (record.type->pairing == Pairing::id) add_string("_id", std::to_string(record.span));
  if (record.stack != nullptr) {
    add("_stack", [&record](Message& entry) {
      for (const Stack* at = record.stack; at != nullptr; at = at->caller) {
        Message element(entry, annotation::kElements);
        add_text(element, annotation::kString, at->frame->function);
      }
    });
  }
  if (record.truncated) {
    add("_truncated", [](Message& entry) { entry.add_bool(annotation::kBool, true); });
  }
  if (!missing.empty()) add_string("_missing", missing);
  if (!kin.is_linked) return;
  const auto add_number = [&add](std::string_view name, std::uint64_t number) {
    add(name, [number](Message& entry) { entry.add_uint64(annotation::kUnsigned, number); });
  };
  add_number("_span_id", kin.number);
  if (kin.parent) add_number("_parent_id", *kin.parent);
}

std::uint64_t Callstacks::intern(Message& data, const Stack& stack) {
  return number_of(stacks_, &stack, [&](std::uint64_t number) {
    std::vector<std::uint64_t> frames;
    for (const Stack* at = &stack; at != nullptr; at = at->caller) {
      frames.push_back(intern_frame(data, *at->frame));
    }
    std::ranges::reverse(frames);  // the outermost first
    Message entry(data, interned::kCallstacks);
    entry.add_uint64(interned::kIid, number);
    for (const std::uint64_t frame : frames) entry.add_uint64(interned::kFrameIds, frame);
  });
}

std::uint64_t Callstacks::intern_frame(Message& data, const Frame& frame) {
  return number_of(frames_, &frame, [&](std::uint64_t number) {
    const auto function = intern_text(data, interned::kFunctionNames, functions_, frame.function);
    const auto mapping = intern_mapping(data, frame);
    Message entry(data, interned::kFrames);
    entry.add_uint64(interned::kIid, number);
    entry.add_uint64(interned::kFunctionNameId, function);
    entry.add_uint64(interned::kMappingId, mapping);
    entry.add_uint64(interned::kRelativePc, frame.offset);
  });
}

std::uint64_t Callstacks::intern_mapping(Message& data, const Frame& frame) {
  return number_of(mappings_, {frame.module, frame.build_id}, [&](std::uint64_t number) {
    const auto build_id = intern_text(data, interned::kBuildIds, build_ids_, frame.build_id);
    std::vector<std::uint64_t> parts;
    for (std::string_view rest = frame.module; !rest.empty();) {
      const std::string_view part = rest.substr(0, rest.find('/'));
      rest.remove_prefix(std::min(part.size() + 1, rest.size()));
      if (part.empty()) continue;
      parts.push_back(intern_text(data, interned::kMappingPaths, path_parts_, part));
    }
    Message entry(data, interned::kMappings);
    entry.add_uint64(interned::kIid, number);
    entry.add_uint64(interned::kBuildId, build_id);
    for (const std::uint64_t part : parts) entry.add_uint64(interned::kPathIds, part);
  });
}

}  // namespace lookback::output::perfetto
