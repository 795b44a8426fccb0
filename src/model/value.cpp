#include <lookback/value.hpp>

namespace lookback {

double Value::as_real() const {
  switch (shape()) {
    case Shape::real:
      return field_->size == sizeof(float) ? static_cast<double>(load<float>()) : load<double>();
    case Shape::signed_int:
    case Shape::duration:
      return static_cast<double>(as_signed());
    default:
      return static_cast<double>(as_unsigned());
  }
}

std::optional<std::string_view> Value::label() const {
  if (shape() != Shape::signed_int && shape() != Shape::unsigned_int) return std::nullopt;
  const std::uint64_t bits = as_unsigned();
  for (const Label& candidate : field_->labels) {
    if (bits - static_cast<std::uint64_t>(candidate.value) <= candidate.more) return candidate.name;
  }
  return std::nullopt;
}

std::size_t Value::structure_size() const {
  std::size_t size = 0;
  for (const Field& member : field_->members) size += Value{member, data_ + size}.stored_size();
  return size;
}

std::optional<Value> Values::find(std::string_view key) const {
  for (const Value value : *this) {
    if (value.key() == key) return value;
  }
  return std::nullopt;
}

std::optional<Value> Values::at(std::size_t index) const {
  if (index >= count_) return std::nullopt;
  return *std::next(begin(), static_cast<std::ptrdiff_t>(index));
}

}  // namespace lookback
