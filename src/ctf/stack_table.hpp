// The stacks of a trace, with their symbols. An event holds only the number of its stack.
//
// The file is a row of blocks, each | size u32 | XXH3 u64 | entries |. An entry is a tag and
// LEB128 numbers, and refers only to earlier ones. Each sort is numbered from 1; 0 is none.
//
//   text   | 1 | length | bytes |
//   frame  | 2 | function | file | module | build id | line | offset | inlined |
//   stack  | 3 | frame | caller | truncated |
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <lookback/stack.hpp>

#include "base/bytes.hpp"
#include "ctf/files.hpp"
#include "model/stacks.hpp"

namespace lookback::ctf {

class StackTableWriter {
 public:
  explicit StackTableWriter(std::filesystem::path path) : path_(std::move(path)) {}

  // A new stack is on disk when this returns, and so before any packet that uses it. The stack need
  // not outlast the call.
  std::uint32_t number_of(const Stack* stack);

  // Nothing before the first stack: a trace without stacks has no such file.
  [[nodiscard]] std::optional<std::uint64_t> size() const {
    return file_ ? std::optional(file_->size()) : std::nullopt;
  }

 private:
  struct Known {
    const Frame* frame = nullptr;  // null in an empty slot
    std::uint32_t caller = 0;      // for the outermost frame, 0 or kBeyondTheCut
    std::uint32_t number = 0;
  };

  Known& slot_of(const Frame* frame, std::uint32_t caller);
  void make_room();
  std::uint32_t add_text(std::string_view text);
  std::uint32_t add_frame(const Frame& frame);
  void write_block();

  std::filesystem::path path_;
  std::optional<AppendFile> file_;
  base::ByteBuffer entries_;
  std::unordered_map<std::string_view, std::uint32_t> texts_;
  std::unordered_map<const Frame*, std::uint32_t> frames_;
  std::vector<Known> known_;  // a hash table
  std::size_t known_count_ = 0;
  std::uint32_t stack_count_ = 0;
  std::vector<const Frame*> chain_;
};

struct StackTable {
  std::uint64_t count = 0;
  std::vector<const Stack*> by_number{nullptr};
  bool damaged = false;     // reading stopped at a block that is wrong
  bool ends_short = false;  // or at one that is not whole

  // Null for a stack that was not read.
  [[nodiscard]] const Stack* find(std::uint32_t number) const {
    return number < by_number.size() ? by_number[number] : nullptr;
  }
};

// Without a pool, the stacks are only checked and counted.
StackTable read_stacks(InputFile& file, model::StackPool* pool);

}  // namespace lookback::ctf
