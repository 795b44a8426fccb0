#include "buffer/blocks.hpp"

#include <lookback/detail/code.hpp>

#include "base/bytes.hpp"

namespace lookback::buffer {

void BlockDecoder::make_branch(Record& record, const EventType& module, bool is_own_lane,
                               const CodeNames& names) {
  using detail::code::kAfterPause;
  Block block{&module};
  // Threads move between shared lanes, and a signal handler's records there have no number.
  bool follows = record.origin->tid == last_tid_ && (is_own_lane || record.seq == next_seq_);
  if (record.fields.size() == sizeof(std::uint32_t)) {
    const auto value = base::load<std::uint32_t>(record.fields.data());
    block.offset = value & ~kAfterPause;
    follows = follows && (value & kAfterPause) == 0;
  } else {
    block.offset = base::load<std::uint64_t>(record.fields.data());
  }
  const Block from = follows ? last_ : Block{};
  last_ = record.seq ? block : Block{};
  last_tid_ = record.origin->tid;
  next_seq_ = record.seq.value_or(0) + 1;

  const auto [entry, is_new] = known_.try_emplace({from, block});
  if (is_new) {
    const auto place_of = [&](const Block& end) {
      return end.module != nullptr ? names.block_at(end.module->format, end.offset)
                                   : CodeNames::Place{};
    };
    const CodeNames::Place origin = place_of(from);
    const CodeNames::Place target = place_of(block);
    entry->second = {model::branch_fields(origin.address, target.address, BranchKind::block),
                     model::branch_stack(origin.frames, target.frames)};
  }
  record.fields = entry->second.fields;
  record.stack = entry->second.stack;
}

}  // namespace lookback::buffer
