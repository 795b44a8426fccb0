// Checks a user's filter against what call sites can run and record. Mistakes throw UsageError.
#pragma once

#include "base/options.hpp"
#include "buffer/buffer.hpp"

namespace lookback::buffer {

// The bytecode of a filter that call sites can run; empty if there is none.
std::vector<std::byte> recording_filter(const base::Option& text);

// A log's message is no field, but a reader can filter on it.
enum class FilteredBy : std::uint8_t { site, reader };

// Throws if the filter names a field that none of the sites that `globs` pick has. Returns whether
// they pick any.
bool check_against_sites(const Buffers& buffers, std::string_view globs,
                         const base::Option& channel, const std::vector<std::byte>& program,
                         FilteredBy by = FilteredBy::site);

}  // namespace lookback::buffer
