// Compiles the text of a filter to bytecode. docs/filters.md describes the language.
#pragma once

#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <lookback/schema.hpp>

namespace lookback::filter {

// Returns at most kMaxProgramSize bytes, which verify() accepts. A mistake throws UsageError, whose
// text shows the filter with a caret under the place.
std::vector<std::byte> compile(std::string_view text);

// The keys that a filter could name. A member of a structure is "outer.inner".
struct KnownKeys {
  std::set<std::string> fields{};
  std::set<std::string> context{};

  void add(const EventType& type);
};

// One sentence for each name in `program` that is not known, with the nearest one that is.
std::vector<std::string> unknown_names(std::span<const std::byte> program, const KnownKeys& known);

// Throws the first of unknown_names() as a UsageError.
void check_names(std::span<const std::byte> program, const KnownKeys& known);

// Throws what check_list() finds in a list of globs as a UsageError.
void check_globs(std::string_view globs);

}  // namespace lookback::filter
