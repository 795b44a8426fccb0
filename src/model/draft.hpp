// Builds a built-in record whose fields vary. A record has only the fields that are known, so each
// kind has a few types, which are interned when they first occur.
#pragma once

#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <vector>

#include <lookback/record.hpp>

#include "base/bytes.hpp"

namespace lookback::model {

// Heads and keys are told apart by their addresses, and must outlast the draft.
class Draft {
 public:
  // `head` is the type without its fields.
  void start(const EventType& head) {
    head_ = &head;
    members_.clear();
    values_.clear();
  }
  [[nodiscard]] const EventType& head() const { return *head_; }

  template <class Value>
  void add(const char* key, Value value) {
    const Shape shape = std::is_same_v<Value, Duration>   ? Shape::duration
                        : std::is_same_v<Value, bool>     ? Shape::boolean
                        : std::is_floating_point_v<Value> ? Shape::real
                        : std::is_signed_v<Value>         ? Shape::signed_int
                                                          : Shape::unsigned_int;
    members_.push_back({key, shape, sizeof value});
    values_.put(value);
  }
  void add_address(const char* key, std::uint64_t address) {
    add(key, address);
    members_.back().shape = Shape::pointer;
  }
  void add_flags(const char* key, std::uint32_t flags) {
    add(key, flags);
    members_.back().is_hex = true;
  }
  // An empty text is left out.
  void add_text(const char* key, std::string_view text);

  // Gives the record its type and its fields, which last until the next start().
  void finish(Record& record);

 private:
  struct Member {
    const char* key;
    Shape shape;
    std::uint8_t size;
    bool is_hex = false;

    bool operator==(const Member&) const = default;
  };
  struct Variant {
    std::vector<Member> members;
    const EventType* type;
  };

  const EventType* head_ = nullptr;
  std::vector<Member> members_;
  base::ByteBuffer values_;
  std::unordered_map<const EventType*, std::vector<Variant>> variants_;  // by head
};

}  // namespace lookback::model
