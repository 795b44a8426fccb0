// The values that LOOKBACK_CONTEXT has put on a thread. They are copies, off the stack, so that a
// longjmp leaves nothing dangling.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/sites.hpp"

namespace lookback::runtime {

struct ScopedContexts {
  static constexpr std::uint32_t kMost = 16;

  struct Value {
    Site* site;             // null unless the rest is complete
    std::uint32_t shadows;  // a bit for each outer value with the same key
    std::uint32_t size;
    std::byte bytes[496];
  };

  Value values[kMost];
};

void release_scoped_contexts() noexcept;

}  // namespace lookback::runtime
