// Which blocks and outlines a reading needs, going by their summaries alone.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "packed/file.hpp"
#include "stream/trace.hpp"

namespace lookback::packed {

// A block or a section of the outline, and which of its records to take.
struct Portion {
  File* file;
  const BlockEntry* entry;
  std::shared_ptr<const stream::Periods> periods;
};

// Records before `since` are not needed at all.
std::vector<Portion> choose(const Files& files, const stream::Interest& interest, Time since);

// See stream::Trace::sample().
std::optional<stream::Sampling> sample(const Files& files, std::string_view name, Time until);

}  // namespace lookback::packed
