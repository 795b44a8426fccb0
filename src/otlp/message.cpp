#include "otlp/message.hpp"

#include <algorithm>

#include "base/durations.hpp"
#include "model/render.hpp"

namespace lookback::otlp {

MessageWriter::MessageWriter(Encoding encoding) : is_json_(encoding == Encoding::json) {
  open_.emplace_back(bytes_);
}

void MessageWriter::open(Key key, bool is_item) {
  if (!is_json_) return void(open_.emplace_back(open_.back(), key.number));
  (is_item ? json_ : json_.key(key.name)).open();
}

void MessageWriter::close() { is_json_ ? void(json_.close()) : open_.pop_back(); }

void MessageWriter::copy_item(Key key, std::string_view fields) {
  is_json_ ? void(json_.open().raw(fields).close())
           : open_.back().add_message(key.number, fields.data(), fields.size());
}

void MessageWriter::text(Key key, std::string_view value) {
  is_json_ ? void(json_.add(key.name, value)) : output::add_text(open_.back(), key.number, value);
}

void MessageWriter::id(Key key, std::span<const std::uint64_t> words) {
  std::string bytes;
  for (const std::uint64_t word : words) {
    for (int shift = 56; shift >= 0; shift -= 8) bytes += static_cast<char>(word >> shift);
  }
  if (!is_json_) return open_.back().add_bytes(key.number, bytes);
  std::string hex;
  model::append_hex(hex, base::bytes_of(bytes));
  json_.add(key.name, hex);
}

// JSON has 64-bit integers as strings, since many parsers would round them.
void MessageWriter::time(Key key, Time value) {
  const auto since_epoch =
      static_cast<std::uint64_t>(std::max<std::int64_t>(base::nanoseconds_of(value), 0));
  is_json_ ? void(json_.add(key.name, std::to_string(since_epoch)))
           : open_.back().add_fixed64(key.number, since_epoch);
}

void MessageWriter::integer(Key key, std::int64_t value) {
  is_json_ ? void(json_.add(key.name, std::to_string(value)))
           : open_.back().add_int64(key.number, value);
}

void MessageWriter::choice(Key key, std::uint32_t value) {
  is_json_ ? void(json_.add(key.name, value)) : open_.back().add_uint32(key.number, value);
}

void MessageWriter::flags(Key key, std::uint32_t value) {
  is_json_ ? void(json_.add(key.name, value)) : open_.back().add_fixed32(key.number, value);
}

void MessageWriter::real(Key key, double value) {
  if (!is_json_) return open_.back().add_double(key.number, value);
  if (std::isfinite(value)) return void(json_.add(key.name, value));
  json_.add(key.name, std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
}

void MessageWriter::boolean(Key key, bool value) {
  is_json_ ? void(json_.add(key.name, value)) : open_.back().add_bool(key.number, value);
}

std::string MessageWriter::take() {
  std::string fields(is_json_ ? text_.text() : bytes_);
  text_.clear();
  bytes_.clear();
  return fields;
}

}  // namespace lookback::otlp
