// One event type as one kind of stream stores it. The body of an event is
//
//   | truncated u64 | span u32 or id u64 | format u8 | stack u32 | context values | field values |
//
// where the first four are there only for the classes that need them.
#pragma once

#include <cstdint>

#include <lookback/record.hpp>

#include "base/bytes.hpp"
#include "ctf/byte_reader.hpp"
#include "ctf/layout.hpp"
#include "ctf/payload_codec.hpp"
#include "ctf/stack_table.hpp"

namespace lookback::ctf {

// Where decoded values live when they differ from the stored ones.
struct DecodeScratch {
  base::ByteBuffer context;
  base::ByteBuffer fields;
  std::uint32_t stack = 0;  // its number in the StackTable
};

class EventClass {
 public:
  // `type` is interned and sound.
  EventClass(std::uint32_t id, const EventType& type, StreamClass stream, bool truncated);

  [[nodiscard]] std::uint32_t id() const { return id_; }
  [[nodiscard]] const EventType& type() const { return *type_; }
  [[nodiscard]] StreamClass stream() const { return stream_; }
  // Whether this is the twin for records with a value cut short.
  [[nodiscard]] bool truncated() const { return truncated_; }
  // Whether events carry a byte whose label is the format, for other readers to show.
  [[nodiscard]] bool shows_format() const { return shows_format_; }
  // Whether the body is the record's fields as they are.
  [[nodiscard]] bool is_plain() const { return plain_; }

  // Whether the body is the first lead_size() bytes of the record's span, then its fields.
  [[nodiscard]] bool is_flat() const { return flat_; }
  [[nodiscard]] std::size_t lead_size() const { return lead_size_; }
  [[nodiscard]] std::size_t flat_size() const { return fields_.fixed_size(); }

  void encode(const Record& record, StackTableWriter& stacks, base::ByteBuffer& out) const;

  // Sets all of `record` but its origin, time, seq and stack. False if the bytes are malformed.
  bool decode(ByteReader& in, DecodeScratch& scratch, Record& record) const {
    record.type = type_;
    record.truncated = truncated_;
    record.span = 0;
    scratch.stack = 0;
    record.context = {};
    return plain_ ? in.take_bytes(fields_.fixed_size(), record.fields)
                  : decode_parts(in, scratch, record);
  }

 private:
  bool decode_parts(ByteReader& in, DecodeScratch& scratch, Record& record) const;

  const EventType* type_;
  PayloadCodec context_;
  PayloadCodec fields_;
  std::uint32_t id_;
  StreamClass stream_;
  bool truncated_;
  bool shows_format_;
  bool flat_;
  std::uint8_t lead_size_;
  bool plain_;
};

// The writer of a thread packet, or of one event of a mixed packet.
void encode_origin(const Origin& origin, base::ByteBuffer& out);
bool decode_origin(ByteReader& in, Origin& origin);

}  // namespace lookback::ctf
