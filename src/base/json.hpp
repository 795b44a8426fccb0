// The one writer of JSON.
#pragma once

#include <cmath>
#include <concepts>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>

#include "base/digits.hpp"
#include "base/escape.hpp"

namespace lookback::base {

// Appends to a buffer, and puts in the commas. It has no state of its own, since the last byte of
// the buffer tells whether one is due. So members that many lines share can be written once, into a
// buffer apart, and copied in with raw().
class JsonWriter {
 public:
  explicit JsonWriter(ByteBuffer& out) : out_(&out) {}

  // For a key that the user chose.
  JsonWriter& key(std::string_view name) {
    value(name);
    out_->put(':');
    return *this;
  }
  // For a key of Lookback's own, which needs no escaping.
  template <std::size_t N>
  [[gnu::always_inline]] JsonWriter& key(const char (&name)[N]) {
    separate().put('"');
    out_->append(std::string_view(name, N - 1));
    out_->append("\":");
    return *this;
  }

  // Besides text, numbers and truth values: a duration or a time, as nanoseconds; an enumeration,
  // as its number; an optional, as null if it is empty; and a range of any of these. NaN and the
  // infinities become strings.
  template <typename T>
  JsonWriter& value(const T& item) {
    if constexpr (std::convertible_to<T, std::string_view>) {
      append_json_string(separate(), item);
    } else if constexpr (std::same_as<T, bool>) {
      raw(item ? "true" : "false");
    } else if constexpr (std::integral<T>) {
      append_number(separate(), item);
    } else if constexpr (std::is_enum_v<T>) {
      value(static_cast<std::underlying_type_t<T>>(item));
    } else if constexpr (std::floating_point<T>) {
      if (std::isnan(item)) return value("nan");
      if (std::isinf(item)) return value(item > 0 ? "inf" : "-inf");
      append_number(separate(), item);
    } else if constexpr (std::same_as<T, Duration>) {
      value(item.count());
    } else if constexpr (std::same_as<T, Time>) {
      value(item.time_since_epoch());
    } else if constexpr (std::ranges::range<T>) {
      open_array();
      for (const auto& element : item) value(element);
      close_array();
    } else {
      item ? value(*item) : null();
    }
    return *this;
  }
  JsonWriter& null() { return raw("null"); }
  // One value or several members, which are JSON already.
  JsonWriter& raw(std::string_view json) {
    if (!json.empty()) separate().append(json);
    return *this;
  }

  template <typename Key, typename T>
  [[gnu::always_inline]] JsonWriter& add(const Key& name, const T& item) {
    key(name);
    if constexpr (std::integral<T> && !std::same_as<T, bool>) {
      append_number(*out_, item);
      return *this;
    } else {
      return value(item);
    }
  }
  template <typename Key>
  JsonWriter& add_unless_empty(const Key& name, std::string_view text) {
    return text.empty() ? *this : add(name, text);
  }
  // An array with an object for each item. `fill(*this, item)` writes its members.
  template <typename Key, typename Items, typename Fill>
  JsonWriter& add_objects(const Key& name, const Items& items, Fill fill) {
    key(name).open_array();
    for (const auto& item : items) {
      fill(open(), item);
      close();
    }
    return close_array();
  }

  JsonWriter& open() { return put(separate(), '{'); }
  [[gnu::always_inline]] JsonWriter& close() { return put(*out_, '}'); }
  JsonWriter& open_array() { return put(separate(), '['); }
  JsonWriter& close_array() { return put(*out_, ']'); }

  // The buffer, ready for a value that the caller writes itself.
  [[gnu::always_inline]] ByteBuffer& separate() {
    const char last = out_->size() != 0 ? out_->text().back() : '\n';
    if (last != ':' && last != '{' && last != '[' && last != '\n' && last != ',') out_->put(',');
    return *out_;
  }

 private:
  [[gnu::always_inline]] JsonWriter& put(ByteBuffer& out, char bracket) {
    out.put(bracket);
    return *this;
  }

  ByteBuffer* out_;
};

// One object, whose members `fill(writer)` writes.
template <typename Fill>
std::string json_object(Fill fill) {
  ByteBuffer out;
  JsonWriter json(out);
  fill(json.open());
  json.close();
  return std::string(out.text());
}

}  // namespace lookback::base
