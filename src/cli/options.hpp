// Options that several commands share, and their values as people type them. Mistakes throw
// UsageError.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <lookback/reader.hpp>

#include "capture/buffer.hpp"
#include "cli/command.hpp"

namespace lookback::cli {

inline constexpr const char* kSourceHelp = "A trace folder, a pid, a buffer file or a core file";
inline constexpr const char* kProcessHelp = "A running process, or its buffer file";

std::uint64_t size_value(std::string_view option, std::string_view text);
// 0, or enough for a ring.
std::uint64_t buffer_size_value(std::string_view option, std::string_view text);
Duration duration_value(std::string_view option, std::string_view text);
std::uint64_t count_value(std::string_view option, std::string_view text, std::uint64_t least = 0);
// The place of `text` among `choices`, in any letter case.
std::size_t choice_value(std::string_view option, std::string_view text,
                         std::span<const std::string_view> choices);
const std::string& required(std::string_view option, const Option& value);

// The bytecode of a filter that call sites can run; empty if there is none.
std::vector<std::byte> recording_filter(const Option& text);

// A log's message is no field, but a reader can filter on it.
enum class FilteredBy : std::uint8_t { site, reader };

// Throws if the filter names a field that none of the sites that `globs` pick has. Returns whether
// they pick any.
bool check_against_sites(const capture::Buffers& buffers, std::string_view globs,
                         const Option& channel, const std::vector<std::byte>& program,
                         FilteredBy by = FilteredBy::site);

struct SelectionOptions {
  void declare(Parser& parser);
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

// A repeated option as one comma-separated list.
std::string joined(const std::vector<std::string>& lists);

}  // namespace lookback::cli
