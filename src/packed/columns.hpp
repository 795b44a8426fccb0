// The values of one field in all records of a block that have it.
//
// Numbers are stored as they are or as differences, whichever makes them smaller, and then a byte
// at a time: all the lowest bytes, then all the next. Each such plane has bytes that are alike, so
// the compressor can give it a code of its own.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "packed/numbers.hpp"

namespace lookback::packed {

// A block before it is compressed.
struct Body {
  // Tells the compressor that other kinds of bytes follow.
  void mark() { marks.push_back(bytes.size()); }

  // Keeps its memory, since fresh pages cost more than filling them does.
  void clear() {
    bytes.clear_and_trim(std::size_t{16} << 20);
    marks.clear();
  }

  base::ByteBuffer bytes;
  std::vector<std::size_t> marks;
  std::vector<std::uint64_t> room;  // for whoever makes the columns
};

void put_numbers(Body& body, std::span<const std::uint64_t> numbers);
void take_numbers(Unread& in, std::span<std::uint64_t> numbers);

// Each is a length word and its bytes, as in a payload. One that repeats is stored once.
void put_texts(Body& body, std::span<const ByteView> texts);

struct StoredText {
  std::uint32_t length_word;
  const std::byte* bytes;
};
std::vector<StoredText> take_texts(Unread& in, std::size_t count);

// A payload's values in their order, without its structures.
struct Leaf {
  std::uint8_t size;  // 0 for one with a length word
  bool is_signed;
};
void add_leaves(const std::vector<Field>& fields, std::vector<Leaf>& leaves);

}  // namespace lookback::packed
