#include "symbols/late_names.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

namespace lookback::symbols {
namespace {

bool has_placeholder(const Stack* stack) {
  for (; stack != nullptr; stack = stack->caller) {
    if (JitMap::is_placeholder(*stack->frame)) return true;
  }
  return false;
}

}  // namespace

void LateNames::write(const Record& record, const std::shared_ptr<JitMap>& names, Sink& sink) {
  if (!has_placeholder(record.stack)) return sink.write(record);
  Held held{record, *record.origin,          {record.fields.begin(), record.fields.end()},
            {},     record.stack->truncated, names};
  for (const Stack* at = record.stack; at != nullptr; at = at->caller)
    held.frames.push_back(at->frame);
  bytes_ += held.size();
  held_[record.origin->pid].push_back(std::move(held));

  while (bytes_ > most_bytes_) {
    const auto largest =
        std::ranges::max_element(held_, {}, [](const auto& entry) { return entry.second.size(); });
    Held& oldest = largest->second.front();
    if (!settle(oldest, sink)) {
      notes_.add(
          fmt::format("the older samples of generated code in {} have no names, because too many "
                      "waited for its map file",
                      oldest.origin.process));
    }
    largest->second.pop_front();
    if (largest->second.empty()) held_.erase(largest);
  }
}

void LateNames::release(std::uint32_t pid, Sink& sink) {
  const auto process = held_.extract(pid);
  if (!process) return;
  const JitMap* fresh = nullptr;
  for (Held& held : process.mapped()) {
    if (std::exchange(fresh, held.names.get()) != held.names.get()) held.names->read_new_lines();
    if (!settle(held, sink) && !held.names->has_names()) {
      notes_.add(
          fmt::format("generated code in {} has no names: it wrote no /tmp/perf-PID.map, or that "
                      "file is another user's",
                      held.origin.process));
    }
  }
}

void LateNames::release_all(Sink& sink) {
  while (!held_.empty()) release(held_.begin()->first, sink);
}

bool LateNames::settle(Held& held, Sink& sink) {
  for (const Frame*& frame : held.frames) {
    if (JitMap::is_placeholder(*frame)) frame = &held.names->frame_at(frame->offset);
  }
  held.record.origin = &held.origin;
  held.record.fields = held.fields;
  held.record.stack = stack_.set(held.frames, held.is_truncated);
  sink.write(held.record);
  bytes_ -= held.size();
  return !has_placeholder(held.record.stack);
}

}  // namespace lookback::symbols
