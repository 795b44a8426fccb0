// Typed views over the payload of a record. Part of the reader library (C++20).
//
//   for (const Value value : fields_of(record)) use(value.key(), value.shape());
//   if (auto rows = fields_of(record).find("rows")) total += rows->as_unsigned();
//
// A view copies nothing, and lasts as long as the record that it came from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <optional>
#include <string_view>
#include <vector>

#include <lookback/record.hpp>
#include <lookback/schema.hpp>

namespace lookback {

constexpr bool has_length_word(Shape shape) {
  return shape == Shape::text || shape == Shape::bytes || shape == Shape::array;
}

class Values;

// One value. An accessor that doesn't suit its shape gives zero or something empty.
class Value {
 public:
  // `data` is where the value starts in a validated payload.
  Value(const Field& field, const std::byte* data) : field_(&field), data_(data) {}

  [[nodiscard]] const Field& field() const { return *field_; }
  [[nodiscard]] std::string_view key() const { return field_->key; }
  [[nodiscard]] Shape shape() const { return field_->shape; }

  // A null C string.
  [[nodiscard]] bool is_null() const {
    return shape() == Shape::text && (length_word() & kLengthNull) != 0;
  }
  // Text, bytes or an array that the writer cut short.
  [[nodiscard]] bool is_cut() const { return (length_word() & kLengthCut) != 0; }

  // Of a boolean (0 or 1), an integer, a pointer or a duration. Signs convert as in a cast.
  [[nodiscard]] std::uint64_t as_unsigned() const;
  [[nodiscard]] std::int64_t as_signed() const { return static_cast<std::int64_t>(as_unsigned()); }
  [[nodiscard]] bool as_bool() const { return as_unsigned() != 0; }
  [[nodiscard]] Duration as_duration() const { return Duration{as_signed()}; }
  // Of any number.
  [[nodiscard]] double as_real() const;

  // Of text, bytes or an array: what follows the length word.
  [[nodiscard]] ByteView as_bytes() const {
    if (!has_length_word(shape())) return {};
    return {data_ + sizeof(std::uint32_t), length_word() & kLengthMask};
  }
  [[nodiscard]] std::string_view as_text() const {
    const ByteView bytes = as_bytes();
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }

  // The name of this value of an enumeration, where it has one.
  [[nodiscard]] std::optional<std::string_view> label() const;

  // Of an array. `index` is less than element_count().
  [[nodiscard]] std::size_t element_count() const {
    return shape() == Shape::array ? as_bytes().size() / field_->members.front().size : 0;
  }
  [[nodiscard]] Value element(std::size_t index) const {
    const Field& type = field_->members.front();
    return {type, as_bytes().data() + index * type.size};
  }

  // Of a structure.
  [[nodiscard]] Values members() const;

  // The bytes that the value takes in its payload.
  [[nodiscard]] std::size_t stored_size() const {
    if (shape() == Shape::structure) return structure_size();
    return has_length_word(shape()) ? sizeof(std::uint32_t) + as_bytes().size() : field_->size;
  }

 private:
  template <typename T>
  [[nodiscard]] T load() const {
    T value;
    std::memcpy(&value, data_, sizeof value);
    return value;
  }
  [[nodiscard]] std::uint32_t length_word() const {
    return has_length_word(shape()) ? load<std::uint32_t>() : 0;
  }
  [[nodiscard]] std::uint64_t zero_extended() const;
  [[nodiscard]] std::size_t structure_size() const;

  const Field* field_;
  const std::byte* data_;
};

// The values of a payload or a structure, in order.
class Values {
 public:
  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = Value;
    using difference_type = std::ptrdiff_t;
    using pointer = void;
    using reference = Value;

    Iterator() = default;
    Iterator(const Field* field, const std::byte* data) : field_(field), data_(data) {}

    Value operator*() const { return {*field_, data_}; }
    Iterator& operator++() {
      data_ += (**this).stored_size();
      ++field_;
      return *this;
    }
    Iterator operator++(int) {
      const Iterator before = *this;
      ++*this;
      return before;
    }
    bool operator==(const Iterator& other) const { return field_ == other.field_; }

   private:
    const Field* field_ = nullptr;
    const std::byte* data_ = nullptr;
  };

  Values() = default;
  // `payload` is already validated against `fields`.
  Values(const std::vector<Field>& fields, ByteView payload) : Values(fields, payload.data()) {}

  [[nodiscard]] Iterator begin() const { return {first_, data_}; }
  [[nodiscard]] Iterator end() const { return {first_ + count_, nullptr}; }
  [[nodiscard]] std::size_t size() const { return count_; }
  [[nodiscard]] bool empty() const { return count_ == 0; }

  [[nodiscard]] std::optional<Value> find(std::string_view key) const;
  [[nodiscard]] std::optional<Value> at(std::size_t index) const;

 private:
  friend class Value;
  Values(const std::vector<Field>& fields, const std::byte* data)
      : first_(fields.data()), count_(fields.size()), data_(data) {}

  const Field* first_ = nullptr;
  std::size_t count_ = 0;
  const std::byte* data_ = nullptr;
};

inline Values fields_of(const Record& record) { return {record.type->fields, record.fields}; }
inline Values context_of(const Record& record) { return {record.type->context, record.context}; }

inline Values Value::members() const {
  return shape() == Shape::structure ? Values{field_->members, data_} : Values{};
}

inline std::uint64_t Value::zero_extended() const {
  switch (field_->size) {
    case 1:
      return load<std::uint8_t>();
    case 2:
      return load<std::uint16_t>();
    case 4:
      return load<std::uint32_t>();
    default:
      return load<std::uint64_t>();
  }
}

inline std::uint64_t Value::as_unsigned() const {
  switch (shape()) {
    case Shape::boolean:
      return load<std::uint8_t>() != 0 ? 1 : 0;
    case Shape::unsigned_int:
    case Shape::pointer:
    case Shape::duration:
      return zero_extended();
    case Shape::signed_int: {
      const std::uint64_t sign = std::uint64_t{1} << (field_->size * 8 - 1);
      return (zero_extended() ^ sign) - sign;
    }
    default:
      return 0;
  }
}

}  // namespace lookback
