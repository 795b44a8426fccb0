#include "foreign/fields.hpp"

#include <dlfcn.h>

#include <bit>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "model/payload.hpp"

namespace lookback::foreign {
namespace {

bool is_a(const bt_field_class* of, bt_field_class_type type) {
  return bt_field_class_type_is(bt_field_class_get_type(of), type) != 0;
}

bool is_number(const bt_field_class* of) {
  return is_a(of, BT_FIELD_CLASS_TYPE_INTEGER) || is_a(of, BT_FIELD_CLASS_TYPE_REAL);
}

// Blobs came with libbabeltrace2 2.1, which may run a program that was built with the headers of
// 2.0. So their constant is spelled out here, and their functions are looked up.
bool is_blob(const bt_field_class* of) {
  constexpr std::uint64_t kBlob = std::uint64_t{1} << 29;
  return (bt_field_class_get_type(of) & kBlob) != 0;
}

ByteView bytes_in(const bt_field* blob) {
  static const auto data = reinterpret_cast<const std::uint8_t* (*)(const bt_field*)>(
      dlsym(RTLD_DEFAULT, "bt_field_blob_get_data_const"));
  static const auto length = reinterpret_cast<std::uint64_t (*)(const bt_field*)>(
      dlsym(RTLD_DEFAULT, "bt_field_blob_get_length"));
  return std::as_bytes(std::span(data(blob), length(blob)));
}

std::uint8_t integer_size(const bt_field_class* of) {
  return static_cast<std::uint8_t>(
      std::bit_ceil((bt_field_class_integer_get_field_value_range(of) + 7) / 8));
}

const char* key_at(const bt_field_class* structure, std::uint64_t index) {
  return bt_field_class_structure_member_get_name(
      bt_field_class_structure_borrow_member_by_index_const(structure, index));
}

void add_signed_labels(const bt_field_class* of, std::uint64_t index, std::vector<Label>& labels) {
  const auto* const mapping =
      bt_field_class_enumeration_signed_borrow_mapping_by_index_const(of, index);
  const char* const name = bt_field_class_enumeration_mapping_get_label(
      bt_field_class_enumeration_signed_mapping_as_mapping_const(mapping));
  const auto* const ranges = bt_field_class_enumeration_signed_mapping_borrow_ranges_const(mapping);
  const std::uint64_t count =
      bt_integer_range_set_get_range_count(bt_integer_range_set_signed_as_range_set_const(ranges));
  for (std::uint64_t at = 0; at < count; ++at) {
    const auto* const range = bt_integer_range_set_signed_borrow_range_by_index_const(ranges, at);
    const std::int64_t first = bt_integer_range_signed_get_lower(range);
    const auto last = static_cast<std::uint64_t>(bt_integer_range_signed_get_upper(range));
    labels.push_back({name, first, last - static_cast<std::uint64_t>(first)});
  }
}

void add_unsigned_labels(const bt_field_class* of, std::uint64_t index,
                         std::vector<Label>& labels) {
  const auto* const mapping =
      bt_field_class_enumeration_unsigned_borrow_mapping_by_index_const(of, index);
  const char* const name = bt_field_class_enumeration_mapping_get_label(
      bt_field_class_enumeration_unsigned_mapping_as_mapping_const(mapping));
  const auto* const ranges =
      bt_field_class_enumeration_unsigned_mapping_borrow_ranges_const(mapping);
  const std::uint64_t count = bt_integer_range_set_get_range_count(
      bt_integer_range_set_unsigned_as_range_set_const(ranges));
  for (std::uint64_t at = 0; at < count; ++at) {
    const auto* const range = bt_integer_range_set_unsigned_borrow_range_by_index_const(ranges, at);
    const std::uint64_t first = bt_integer_range_unsigned_get_lower(range);
    labels.push_back({name, static_cast<std::int64_t>(first),
                      bt_integer_range_unsigned_get_upper(range) - first});
  }
}

void describe_number(const bt_field_class* of, Field& field) {
  if (is_a(of, BT_FIELD_CLASS_TYPE_REAL)) {
    field.shape = Shape::real;
    field.size = is_a(of, BT_FIELD_CLASS_TYPE_SINGLE_PRECISION_REAL) ? 4 : 8;
    return;
  }
  const bool is_signed = is_a(of, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER);
  field.shape = is_signed ? Shape::signed_int : Shape::unsigned_int;
  field.size = integer_size(of);
  field.hex = bt_field_class_integer_get_preferred_display_base(of) ==
              BT_FIELD_CLASS_INTEGER_PREFERRED_DISPLAY_BASE_HEXADECIMAL;
  if (!is_a(of, BT_FIELD_CLASS_TYPE_ENUMERATION)) return;
  for (std::uint64_t at = 0; at < bt_field_class_enumeration_get_mapping_count(of); ++at) {
    (is_signed ? add_signed_labels : add_unsigned_labels)(of, at, field.labels);
  }
}

// Whether the field before the array gives its length, as in LTTng's sequences.
bool is_counted_by(const bt_field* array, const bt_field* previous) {
  return previous != nullptr &&
         bt_field_get_class_type(previous) == BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER &&
         bt_field_integer_unsigned_get_value(previous) == bt_field_array_get_length(array);
}

// For what has no type of its own here. Enumerations are spelled as their numbers.
std::string spelled(const bt_field* value) {
  const bt_field_class* const of = bt_field_borrow_class_const(value);
  std::vector<std::string> parts;
  if (is_a(of, BT_FIELD_CLASS_TYPE_STRUCTURE)) {
    for (std::uint64_t at = 0; at < bt_field_class_structure_get_member_count(of); ++at) {
      parts.push_back(key_at(of, at) + std::string("=") +
                      spelled(bt_field_structure_borrow_member_field_by_index_const(value, at)));
    }
    return fmt::format("{{{}}}", fmt::join(parts, ", "));
  }
  if (is_a(of, BT_FIELD_CLASS_TYPE_ARRAY)) {
    for (std::uint64_t at = 0; at < bt_field_array_get_length(value); ++at) {
      parts.push_back(spelled(bt_field_array_borrow_element_field_by_index_const(value, at)));
    }
    return fmt::format("[{}]", fmt::join(parts, ", "));
  }
  if (is_a(of, BT_FIELD_CLASS_TYPE_VARIANT)) {
    return spelled(bt_field_variant_borrow_selected_option_field_const(value));
  }
  if (is_a(of, BT_FIELD_CLASS_TYPE_STRING)) {
    return fmt::format("\"{}\"", bt_field_string_get_value(value));
  }
  if (is_a(of, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER)) {
    return std::to_string(bt_field_integer_signed_get_value(value));
  }
  if (is_a(of, BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER)) {
    return std::to_string(bt_field_integer_unsigned_get_value(value));
  }
  if (is_a(of, BT_FIELD_CLASS_TYPE_SINGLE_PRECISION_REAL)) {
    return fmt::to_string(bt_field_real_single_precision_get_value(value));
  }
  if (is_a(of, BT_FIELD_CLASS_TYPE_DOUBLE_PRECISION_REAL)) {
    return fmt::to_string(bt_field_real_double_precision_get_value(value));
  }
  if (is_a(of, BT_FIELD_CLASS_TYPE_BOOL)) {
    return bt_field_bool_get_value(value) != 0 ? "true" : "false";
  }
  if (is_a(of, BT_FIELD_CLASS_TYPE_BIT_ARRAY)) {
    return fmt::format("{:#x}", bt_field_bit_array_get_value_as_integer(value));
  }
  if (is_a(of, BT_FIELD_CLASS_TYPE_OPTION)) {
    const bt_field* const content = bt_field_option_borrow_field_const(value);
    return content != nullptr ? spelled(content) : "null";
  }
  if (is_blob(of)) {
    for (const std::byte byte : bytes_in(value)) {
      parts.push_back(fmt::format("{:02x}", std::to_integer<unsigned>(byte)));
    }
    return fmt::format("{}", fmt::join(parts, ""));
  }
  return "?";  // CTF 2 has nothing else
}

}  // namespace

void Flattener::start(Varying varying) {
  varying_ = varying;
  payload_.clear();
  form_.assign(1, static_cast<char>(varying));
  elements_ = 0;
}

void Flattener::add_scope(const bt_field* structure, std::vector<Field>* fields) {
  if (structure != nullptr) add_members(structure, 0, fields);
}

void Flattener::add_members(const bt_field* structure, int depth, std::vector<Field>* fields) {
  const bt_field_class* const of = bt_field_borrow_class_const(structure);
  const std::uint64_t count = bt_field_class_structure_get_member_count(of);
  const bt_field* previous = nullptr;
  for (std::uint64_t at = 0; at < count; ++at) {
    const bt_field* const member =
        bt_field_structure_borrow_member_field_by_index_const(structure, at);
    add(member, depth, previous,
        fields != nullptr ? &fields->emplace_back(Field{.key = key_at(of, at)}) : nullptr);
    previous = member;
  }
}

void Flattener::add(const bt_field* value, int depth, const bt_field* previous, Field* field) {
  const bt_field_class* const of = bt_field_borrow_class_const(value);
  const bool may_nest = depth + 1 < model::kMaxNesting;
  const bool may_vary = varying_ == Varying::typed;
  if (is_number(of)) {
    if (field != nullptr) describe_number(of, *field);
    add_number(value);
  } else if (is_a(of, BT_FIELD_CLASS_TYPE_STRING)) {
    add_text(bt_field_string_get_value(value), field);
  } else if (is_a(of, BT_FIELD_CLASS_TYPE_ARRAY) &&
             is_number(bt_field_class_array_borrow_element_field_class_const(of))) {
    add_numbers(value, previous, field);
  } else if (is_a(of, BT_FIELD_CLASS_TYPE_ARRAY) && may_nest && may_vary) {
    add_list(value, depth, field);
  } else if (is_a(of, BT_FIELD_CLASS_TYPE_STRUCTURE) && may_nest) {
    if (field != nullptr) field->shape = Shape::structure;
    add_members(value, depth + 1, field != nullptr ? &field->members : nullptr);
  } else if (is_a(of, BT_FIELD_CLASS_TYPE_VARIANT) && may_vary) {
    add_to_form(bt_field_variant_get_selected_option_index(value));
    add(bt_field_variant_borrow_selected_option_field_const(value), depth, nullptr, field);
  } else if (is_a(of, BT_FIELD_CLASS_TYPE_OPTION) && may_vary) {
    add_option(value, depth, field);
  } else if (is_a(of, BT_FIELD_CLASS_TYPE_BOOL)) {
    if (field != nullptr) *field = {.key = field->key, .shape = Shape::boolean, .size = 1};
    payload_.put(bt_field_bool_get_value(value) != 0);
  } else if (is_a(of, BT_FIELD_CLASS_TYPE_BIT_ARRAY)) {
    if (field != nullptr)
      *field = {.key = field->key, .shape = Shape::unsigned_int, .size = 8, .hex = true};
    payload_.put(bt_field_bit_array_get_value_as_integer(value));
  } else if (is_blob(of)) {
    add_text(base::text_of(bytes_in(value)), field);
    if (field != nullptr) field->shape = Shape::bytes;
  } else {
    add_text(spelled(value), field);
  }
}

// One that is absent becomes a null text.
void Flattener::add_option(const bt_field* option, int depth, Field* field) {
  const bt_field* const content = bt_field_option_borrow_field_const(option);
  add_to_form(content != nullptr ? 1 : 0);
  if (content != nullptr) return add(content, depth, nullptr, field);
  if (field != nullptr) field->shape = Shape::text;
  payload_.put(kLengthNull);
}

void Flattener::add_number(const bt_field* value) {
  const bt_field_class* const of = bt_field_borrow_class_const(value);
  if (is_a(of, BT_FIELD_CLASS_TYPE_INTEGER)) {
    const std::uint64_t bits =
        is_a(of, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER)
            ? static_cast<std::uint64_t>(bt_field_integer_signed_get_value(value))
            : bt_field_integer_unsigned_get_value(value);
    std::byte* const out = payload_.room(sizeof bits);
    base::store(out, bits);
    payload_.commit(out + integer_size(of));
  } else if (is_a(of, BT_FIELD_CLASS_TYPE_SINGLE_PRECISION_REAL)) {
    payload_.put(bt_field_real_single_precision_get_value(value));
  } else {
    payload_.put(bt_field_real_double_precision_get_value(value));
  }
}

void Flattener::add_numbers(const bt_field* array, const bt_field* previous, Field* field) {
  const bt_field_class* const of = bt_field_borrow_class_const(array);
  const std::uint64_t length = bt_field_array_get_length(array);
  const bool is_fixed = is_a(of, BT_FIELD_CLASS_TYPE_STATIC_ARRAY);
  const bool is_counted = !is_fixed && is_counted_by(array, previous);
  if (!is_fixed) form_.push_back(is_counted ? 'p' : 'i');

  const std::size_t word = payload_.size();
  payload_.put(std::uint32_t{0});
  for (std::uint64_t at = 0; at < length; ++at) {
    add_number(bt_field_array_borrow_element_field_by_index_const(array, at));
  }
  base::store(payload_.data() + word,
              static_cast<std::uint32_t>(payload_.size() - word - sizeof(std::uint32_t)));

  if (field == nullptr) return;
  field->shape = Shape::array;
  describe_number(bt_field_class_array_borrow_element_field_class_const(of),
                  field->members.emplace_back());
  if (is_counted) field->counted = Counted::by_previous;
  if (is_fixed) {
    field->counted = Counted::by_type;
    field->count = static_cast<std::uint32_t>(length);
  }
}

void Flattener::add_list(const bt_field* array, int depth, Field* field) {
  const std::uint64_t length = bt_field_array_get_length(array);
  add_to_form(length);
  elements_ += length;
  if (field != nullptr) {
    field->shape = Shape::structure;
    field->is_list = true;
  }
  for (std::uint64_t at = 0; at < length; ++at) {
    add(bt_field_array_borrow_element_field_by_index_const(array, at), depth + 1, nullptr,
        field != nullptr ? &field->members.emplace_back(Field{.key = std::to_string(at)})
                         : nullptr);
  }
}

void Flattener::add_text(std::string_view text, Field* field) {
  if (field != nullptr) field->shape = Shape::text;
  payload_.put(static_cast<std::uint32_t>(text.size()));
  payload_.append(text);
}

void Flattener::add_to_form(std::uint64_t choice) {
  form_.append(reinterpret_cast<const char*>(&choice), sizeof(std::uint32_t));
}

}  // namespace lookback::foreign
