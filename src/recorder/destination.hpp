// Where a trace is to be kept, and in which form.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "stream/trace_sink.hpp"

namespace lookback::recorder {

// Of the packed files that Lookback names itself. Any name will do for reading.
inline constexpr const char* kPackedSuffix = ".lbp";

struct Destination {
  std::filesystem::path path;
  bool is_packed = false;  // one file, or with "-" standard output, and not a CTF folder
  bool force = false;      // to replace a trace of the same form
  // The machine that the records are from: this one unless given, and empty for unknown.
  std::optional<std::string> host{};
};

// Throws Error with the cause.
std::unique_ptr<stream::TraceSink> start_trace(const Destination& destination);

}  // namespace lookback::recorder
