// What the decoding process sends to its parent: messages of a tag, a 32-bit size and a body.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <lookback/record.hpp>

#include "base/bytes.hpp"

namespace lookback::foreign {

enum class Tag : std::uint8_t {
  note,     // a sentence; only before `ready`
  failure,  // a sentence, in place of `ready`
  ready,    // the host's name, whether a trace is of a kernel, and that kernel's release
  damage,   // a sentence
  type,     // an origin and a type, which takes the next number
  event,    // a type's number, a time, the context and the fields
  loss,     // an origin, two times, a count and a cause
  end,
};

inline constexpr std::size_t kMessageHead = sizeof(Tag) + sizeof(std::uint32_t);

// The channel of a kernel trace's events and losses.
inline constexpr std::string_view kKernelTraceChannel = "kernel";

class Outbox {
 public:
  explicit Outbox(int pipe) : pipe_(pipe) {}

  void begin(Tag tag);
  template <typename T>
  void put(const T& value) {
    bytes_.put(value);
  }
  void put_bytes(ByteView bytes) { bytes_.append(bytes); }
  void put_text(std::string_view text);
  void put_origin(const Origin& origin);
  void put_type(const EventType& type);
  void finish();

  void send(Tag tag, std::string_view sentence = {});

  // Writes the finished messages, and ends the process if nobody reads. Safe in a signal handler.
  void flush();

 private:
  void put_fields(const std::vector<Field>& fields);

  int pipe_;
  base::ByteBuffer bytes_;
  std::size_t finished_ = 0;
};

// Taking more than it has gives zeros, and clears `is_sound`.
struct Message {
  template <typename T>
  T take() {
    const ByteView bytes = take_bytes(sizeof(T));
    return is_sound ? base::load<T>(bytes.data()) : T{};
  }
  ByteView take_bytes(std::size_t size);
  std::string take_text();
  Origin take_origin();
  EventType take_type();
  std::vector<Field> take_fields(int depth);

  Tag tag;
  ByteView rest;
  bool is_sound = true;
};

}  // namespace lookback::foreign
