// What the records of samples and those of branches make alike of the kernel's messages.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include <lookback/record.hpp>

#include "model/builtin.hpp"
#include "sources/perf/perf_messages.hpp"
#include "symbols/address_space.hpp"

namespace lookback::sources {

inline symbols::Mapping mapping_of(const PerfMapping& mapping, std::uint32_t pid, Time mapped) {
  return {.start = mapping.start,
          .end = mapping.start + mapping.size,
          .file_offset = mapping.file_offset,
          .file = {.path = mapping.path,
                   .build_id = symbols::hex_of(mapping.build_id),
                   .inode = mapping.inode,
                   .pid = pid,
                   .mapped = mapped}};
}

// Of `count` messages that found a ring full.
inline void write_ring_loss(Sink& sink, std::string_view channel, std::uint32_t pid,
                            std::uint64_t count, Time since, Time until, bool in_batches = false) {
  const Origin origin{.pid = pid, .channel = std::string(channel)};
  const Loss loss{.count = count, .until = until, .cause = in_batches ? "full_batch" : "full"};
  sink.write(model::LossRecord(&origin, std::min(since, until), loss).record());
}

}  // namespace lookback::sources
