// Between a record's payload and CTF's. Numbers are the same in both; text is a string that ends
// in NUL; bytes and arrays follow their count of elements, unless something else gives that.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <lookback/record.hpp>

#include "base/bytes.hpp"
#include "ctf/byte_reader.hpp"

namespace lookback::ctf {

// Which of a record's first 64 values with a length word were cut, one bit each.
class CutMask {
 public:
  explicit CutMask(std::uint64_t bits = 0) : bits_(bits) {}

  void push(bool cut) {
    if (cut) bits_ |= next_;
    next_ <<= 1;
  }
  bool pop() {
    const bool cut = (bits_ & next_) != 0;
    next_ <<= 1;
    return cut;
  }
  [[nodiscard]] std::uint64_t bits() const { return bits_; }

 private:
  std::uint64_t bits_;
  std::uint64_t next_ = 1;
};

// In a record that was cut short, every array counts itself.
std::vector<Field> as_stored(std::vector<Field> fields, bool truncated);

class PayloadCodec {
 public:
  explicit PayloadCodec(const std::vector<Field>& fields) { add(fields); }

  // Whether both forms are the same fixed_size() bytes.
  [[nodiscard]] bool is_fixed() const { return steps_.empty(); }
  [[nodiscard]] std::size_t fixed_size() const { return tail_; }

  void encode(ByteView payload, base::ByteBuffer& out, CutMask& cuts) const {
    out.append(is_fixed() ? payload : encode_steps(payload, out, cuts));
  }

  // `payload` then points into `in` or `scratch`. False if the bytes are malformed.
  bool decode(ByteReader& in, base::ByteBuffer& scratch, CutMask& cuts, ByteView& payload) const {
    return is_fixed() ? in.take_bytes(tail_, payload) : decode_steps(in, scratch, cuts, payload);
  }

 private:
  // Numbers, then one value with a length word.
  struct Step {
    std::size_t numbers_size;
    std::uint32_t element_size;  // 0 for text
    Counted counted;
    std::uint32_t count;  // of elements; with Counted::by_previous, the size of that number
  };

  void add(const std::vector<Field>& fields);
  // Gives the numbers after the last step.
  ByteView encode_steps(ByteView payload, base::ByteBuffer& out, CutMask& cuts) const;
  bool decode_steps(ByteReader& in, base::ByteBuffer& scratch, CutMask& cuts,
                    ByteView& payload) const;

  std::vector<Step> steps_;
  std::size_t tail_ = 0;  // the size of the numbers after the last step
};

}  // namespace lookback::ctf
