// One target for each thing that Lookback parses. Any bytes must give a result or an Error.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include <lookback/record.hpp>

namespace lookback::fuzz {

struct Target {
  std::string_view name;
  void (*parse)(ByteView input);

  // Returns false if the input was refused with an Error.
  [[nodiscard]] bool accepts(ByteView input) const;
};

std::span<const Target> targets();

// Random bytes would never pass a magic number or a checksum. So these take the input as a list of
// edits to a stored file.
void read_edited_buffer(ByteView input);
void read_edited_core(ByteView input);
void read_edited_trace(ByteView input);
void read_edited_packed(ByteView input);

// The input picks a command that reads, and the records of a sound trace to give it.
void answer_about_odd_records(ByteView input);

// In a folder that is removed at exit.
std::filesystem::path scratch_path(const std::string& name);

// Aborts unless runs of records give what single ones do.
void drain_as_record_does(const std::string& path, Sink& trace);

inline constexpr const char* kStoredBuffer = FORMATS_STORED "/version-1-code/buffer";
inline constexpr const char* kStoredTrace = FORMATS_STORED "/version-1-code/trace";
inline constexpr const char* kStoredPacked = FORMATS_STORED "/packed-1/packed";
inline constexpr const char* kStoredOutlined = FORMATS_STORED "/packed-1/outlined";

}  // namespace lookback::fuzz
