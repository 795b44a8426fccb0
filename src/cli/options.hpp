// Options that several commands share. Mistakes throw UsageError.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include <lookback/reader.hpp>

#include "cli/command.hpp"

namespace lookback::cli {

inline constexpr const char* kSourceHelp =
    "A trace or its archive, a pid, a buffer file, a core file, a Chrome trace, or - for a pipe";
inline constexpr const char* kPackHelp = "Write one compressed file with an index, not a folder";
inline constexpr const char* kProcessHelp = "A running process, or its buffer file";

using base::choice_value;
using base::count_value;
using base::duration_value;
using base::joined;
using base::required;
using base::size_value;

// 0, or enough for a ring.
std::uint64_t buffer_size_value(std::string_view option, std::string_view text);

// The globs of all --name options.
std::string process_names_value(const std::vector<std::string>& lists);

struct SelectionOptions {
  enum class Times : std::uint8_t { included, left_out };

  void declare(Parser& parser, Times times = Times::included);
  [[nodiscard]] Selection selection() const;

  std::vector<std::string> events;
  Option filter;
  Option channel;
  Option since;
  Option until;
  Option last;
  std::vector<std::string> pairs;
};

struct OutputOptions {
  void declare(Parser& parser);
  [[nodiscard]] std::unique_ptr<Sink> printer() const;

  bool json = false;
  Option colour;
};

}  // namespace lookback::cli
