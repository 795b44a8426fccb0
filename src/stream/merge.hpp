// The order of records, and many sources read as one.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <lookback/record.hpp>

#include "stream/batch.hpp"

namespace lookback::stream {

// Orders one thread's records of equal time: by seq, and those without one last. The exception is
// a loss that takes no time, which explains the gap before the records of that time.
std::uint64_t tie_rank(const Record& record);

// By time, then pid, tid and tie_rank().
bool comes_before(const Record& a, const Record& b);

// Widens `extent` to cover `other`.
void widen(std::optional<Source::Extent>& extent, const std::optional<Source::Extent>& other);

// Yields the records of all `sources` in the order of comes_before(); among equals, those of the
// earlier source first.
std::unique_ptr<BatchSource> merge(std::vector<std::unique_ptr<Source>> sources);

}  // namespace lookback::stream
