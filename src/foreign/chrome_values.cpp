#include "foreign/chrome_values.hpp"

#include <algorithm>

namespace lookback::foreign::chrome {
namespace {

using Type = Node::Type;

template <typename T>
void put(std::string& bytes, T value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void put_text(std::string& bytes, std::string_view text) {
  const auto size = static_cast<std::uint32_t>(std::min<std::size_t>(text.size(), kLengthMask));
  put(bytes, size < text.size() ? size | kLengthCut : size);
  bytes += text.substr(0, size);
}

template <typename Number>
bool add_number(const Node& value, Shape shape, Field& field, std::string& payload) {
  const std::optional<Number> number = number_in<Number>(value);
  if (value.type != Type::number || !number) return false;
  put(payload, *number);
  field.shape = shape;
  field.size = sizeof(Number);
  return true;
}

template <typename Number>
bool add_numbers(const Node& array, Shape shape, Field& field, std::string& payload) {
  std::string numbers;
  Field element{.key = "", .shape = shape, .size = sizeof(Number)};
  for (const Node& child : array.children) {
    if (!add_number<Number>(child, shape, element, numbers)) return false;
  }
  if (numbers.size() > kLengthMask) return false;
  put_text(payload, numbers);
  field.shape = Shape::array;
  field.members = {element};
  return true;
}

}  // namespace

Field add_value(std::string key, const Node& value, std::string& payload) {
  Field field{.key = std::move(key), .shape = Shape::text};
  switch (value.type) {
    case Type::null:
      put(payload, kLengthNull);
      return field;
    case Type::boolean:
      put(payload, value.text == "true");
      return {.key = std::move(field.key), .shape = Shape::boolean, .size = 1};
    case Type::number:
      if (add_number<std::int64_t>(value, Shape::signed_int, field, payload) ||
          add_number<std::uint64_t>(value, Shape::unsigned_int, field, payload) ||
          add_number<double>(value, Shape::real, field, payload)) {
        return field;
      }
      [[fallthrough]];
    case Type::text:
      put_text(payload, value.text);
      return field;
    case Type::array:
      if (add_numbers<std::int64_t>(value, Shape::signed_int, field, payload) ||
          add_numbers<std::uint64_t>(value, Shape::unsigned_int, field, payload) ||
          add_numbers<double>(value, Shape::real, field, payload)) {
        return field;
      }
      field.is_list = true;
      break;
    case Type::object:
      break;
  }
  field.shape = Shape::structure;
  for (const Node& child : value.children) {
    field.members.push_back(add_value(
        field.is_list ? std::to_string(field.members.size()) : child.key, child, payload));
  }
  return field;
}

void add_signature(const std::vector<Field>& fields, std::string& signature) {
  put(signature, fields.size());
  for (const Field& field : fields) {
    put_text(signature, field.key);
    put(signature, field.shape);
    put(signature, field.is_list);
    add_signature(field.members, signature);
  }
}

}  // namespace lookback::foreign::chrome
