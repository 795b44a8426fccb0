// JSON values as fields and their payload.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <vector>

#include <lookback/schema.hpp>

#include "foreign/chrome_json.hpp"

namespace lookback::foreign::chrome {

// Nothing unless all of the node's text is a number of this type.
template <typename Number>
std::optional<Number> number_in(const Node& node) {
  Number number{};
  const char* const end = node.text.data() + node.text.size();
  const auto [stop, error] = std::from_chars(node.text.data(), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

// Appends the value to `payload`, and gives the field that describes it.
Field add_value(std::string key, const Node& value, std::string& payload);

// Appends a text that is the same only for the same fields.
void add_signature(const std::vector<Field>& fields, std::string& signature);

}  // namespace lookback::foreign::chrome
