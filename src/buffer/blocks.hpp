// Turns the compiled-in blocks of one lane into branches, each from the block before.
#pragma once

#include <cstdint>
#include <unordered_map>

#include "buffer/code_names.hpp"
#include "model/branches.hpp"

namespace lookback::buffer {

class BlockDecoder {
 public:
  // `record` has a block's stored value for its fields, and `module` is its stored type.
  void make_branch(Record& record, const EventType& module, bool is_own_lane,
                   const CodeNames& names);
  // Records are missing here, so the next block comes from an unknown place.
  void break_off() { last_ = {}; }

 private:
  struct Block {
    const EventType* module = nullptr;
    std::uint64_t offset = 0;

    bool operator==(const Block&) const = default;
  };
  using Edge = std::pair<Block, Block>;
  struct EdgeHash {
    std::size_t operator()(const Edge& edge) const {
      return edge.first.offset * 0x9E37'79B9 + edge.second.offset;
    }
  };
  struct Named {
    model::BranchFields fields;
    const Stack* stack;
  };

  std::unordered_map<Edge, Named, EdgeHash> known_;
  Block last_;
  std::uint32_t last_tid_ = 0;
  std::uint64_t next_seq_ = 0;
};

}  // namespace lookback::buffer
