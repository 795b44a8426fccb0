// What --probe and --usdt can reach.
#pragma once

#include <string>
#include <vector>

#include "sources/data_source.hpp"

namespace lookback::sources {

struct Probeable {
  enum class Is : std::uint8_t { usdt, function };

  auto operator<=>(const Probeable&) const = default;

  Is is;
  std::string file;
  std::string name;
  std::vector<std::string> arguments;  // a function's are known only from DWARF
};

// Of a process, or of a program and the libraries that it needs. Without `globs`, the functions are
// only the program's own. Throws Error if it has no file that can be read.
std::vector<Probeable> find_probeable(const Target& target, std::string_view globs);

// What to do about a target that records nothing, if it has USDT or LTTng probes. Otherwise empty.
std::string advice_on_other_probes(const Target& target);

}  // namespace lookback::sources
