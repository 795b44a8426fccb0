// Reads .eh_frame, in the format of DWARF's section 6.4 and of the Linux Standard Base.
#pragma once

#include <cstdint>

#include "profile/unwind_rules.hpp"

namespace lookback::profile {

struct FoundRule {
  Rule rule;
  std::uint64_t function;  // its start; 0 if the tables have none there
};

// `header` is the module's .eh_frame_hdr. The rule has no module yet.
FoundRule find_rule(const void* header, std::uint64_t address) noexcept;

}  // namespace lookback::profile
