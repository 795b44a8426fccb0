// Opens whatever a user names as a source.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <lookback/reader.hpp>
#include <optional>

#include "buffer/buffer.hpp"
#include "model/stacks.hpp"
#include "packed/file.hpp"
#include "stream/trace.hpp"

namespace lookback::reader {

struct OpenedSource {
  std::unique_ptr<stream::BatchSource> records;  // without durations
  std::vector<std::string> notes{};              // what the user should know about it
  std::string host{};                            // the machine that it is from; empty if unknown
  // Starts another reading, without unpacking or parsing anything a second time.
  std::function<std::unique_ptr<stream::BatchSource>(bool needs_stacks)> again{};
  bool lacks_stacks = false;  // `records` leaves out its stacks, since they were not needed
  std::optional<Duration> epoch_offset{};  // of a buffer: its wall clock less its monotonic one
  stream::Index index = stream::Index::none;
  packed::Files packed{};  // if that is what it is
};

// A trace, a pid, a buffer file, a core file or a Chrome trace, an archive of one, or a pipe that
// gives such a file. Throws Error with the cause. Its stacks go into `stacks`, which must outlast
// the result.
OpenedSource open_source(std::string_view name, model::StackPool& stacks, bool needs_stacks = true);

// Every reading has the same records, though the process goes on writing.
OpenedSource open_history(const buffer::Buffers& buffers, model::StackPool& stacks);

}  // namespace lookback::reader
