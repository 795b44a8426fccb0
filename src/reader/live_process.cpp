#include "reader/live_process.hpp"

#include "buffer/finder.hpp"
#include "buffer/present.hpp"

namespace lookback::reader {

LiveProcess::LiveProcess(std::string_view name, const std::vector<stream::EventPair>& pairs,
                         const SourceLabel* label)
    : process_(std::make_shared<buffer::FollowedProcess>(
          buffer::find_process(name, buffer::Access::read, buffer::Wanted::any),
          buffer::Access::read)),
      pairs_(pairs),
      label_(label),
      follower_(process_, std::nullopt),
      pairer_(pairs) {}

std::size_t LiveProcess::read(const Take& take) {
  follower_.look();
  std::size_t count = 0;
  for (; const Record* const next = follower_.next(); ++count) {
    Record record = *next;
    record.source = label_;
    if (record.stack != nullptr && record.type->kind != Kind::sample)
      record.stack = stacks_.copy(record.stack);
    if (!pairs_.empty()) pairer_.convert(record);
    take(record);
  }
  return count;
}

void LiveProcess::read_present_waits(const Take& take) {
  const buffer::Buffers buffers = process_->buffers();
  for (std::size_t index = 0; index < buffers.size(); ++index) {
    buffer::Buffer& buffer = *buffers[index];
    if (buffer.profile_area().cell_count() == 0 || has_called_exec(buffers, index)) continue;
    buffer::Provenance provenance(buffer, buffers.front()->identity().epoch_offset, &stacks_);
    buffer::PresentWaits(buffer).visit(provenance, [&](Record begin) {
      begin.source = label_;
      take(begin);
    });
  }
}

Time LiveProcess::now() const {
  return Time(ring::read_clock() + process_->buffers().front()->identity().epoch_offset);
}

std::uint32_t LiveProcess::pid() const { return process_->buffers().front()->identity().pid; }

stream::Fate LiveProcess::fate() const {
  stream::Fate fate;
  for (const auto& each : process_->buffers()) update(fate, fate_of(*each));
  if (fate.ending == stream::Ending::running) fate.alive_until = now();
  return fate;
}

std::unique_ptr<OpenedTrace> LiveProcess::history() const {
  return std::make_unique<OpenedTrace>(process_->buffers(), pairs_);
}

}  // namespace lookback::reader
