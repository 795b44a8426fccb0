// Drops the routine detail from some time of one process.
//
// What stays of each minute is a lookback.minute with the figures of each name, the slowest span of
// each name, and for the most unusual of those what `explain` needs. Errors, marks and losses stay
// too, and so does any edge whose span goes on in another file. One loss counts the rest.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "stream/batch.hpp"

namespace lookback::archive {

// Gives the same records each time.
using StartReading = std::function<std::unique_ptr<stream::BatchSource>(bool needs_stacks)>;

// So many of a process's last records stay whole, unless it has exited.
inline constexpr std::uint64_t kLastRecords = 10'000;

// `earlier` is the time before, of which only the spans that are open at its end matter. The last
// `whole_records` stay. Gives the damage that it met.
std::vector<std::string> thin(stream::BatchSource& earlier, const StartReading& read, Sink& out,
                              std::uint64_t whole_records);

}  // namespace lookback::archive
