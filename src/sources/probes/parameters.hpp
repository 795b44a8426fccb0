// Where a function's arguments are as it starts, and their types, from DWARF or from x86-64's
// calling convention.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sources/probes/function_code.hpp"
#include "sources/probes/probe_text.hpp"
#include "sources/probes/uprobes.hpp"

namespace lookback::sources {

struct EntryValues {
  std::uint64_t address;  // at which they can all be fetched
  std::vector<ProbeValue> values{};
  std::optional<ProbeValue> result{};
};

// Throws Error, with a cause that can follow "F can't be probed: ".
EntryValues find_values(ProbedFile& file, std::uint64_t start, const FunctionCode& code,
                        const std::vector<WantedValue>& wanted);

// Empty without DWARF.
std::vector<std::string> parameter_names(ProbedFile& file, std::uint64_t start);

// As the kernel names the register with that DWARF number. Nothing if it can't fetch it.
std::optional<std::string> register_place(std::uint64_t number);

}  // namespace lookback::sources
