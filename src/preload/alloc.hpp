// What the parts of the allocation add-on share: the C functions and the sampling are in alloc.cpp,
// C++'s operators in alloc_operators.cpp, and the search for what passes both in
// alloc_bypasses.cpp.
#pragma once

#include <cstddef>
#include <cstdint>

#include "preload/addon.hpp"

namespace lookback::preload {

inline constinit thread_local std::uint64_t bytes_until_pick = 0;
// Tells a wrapper whether the function behind it has passed through another wrapper.
inline constinit thread_local std::uint64_t allocations_counted = 0;

// Records the allocation, if it is still chosen, and draws the gap to the next.
[[gnu::noinline]] void pick(const void* block, std::uint64_t size, const void* caller);

// Takes every allocation, and gives `block` back.
inline void* count(void* block, std::size_t size, const void* caller) {
  ++allocations_counted;
  if (size < bytes_until_pick) [[likely]] {
    bytes_until_pick -= size;
  } else {
    pick(block, size, caller);
  }
  return block;
}

// Takes every block before it is freed. A second call for the same block does nothing.
void release(const void* block);

// The part of look_up_all() for `new` and `delete`.
void look_up_operators();

// Whether this result of dlsym(RTLD_DEFAULT) is another module's function that hides the add-on's.
bool is_defined_in_front(const void* function);

}  // namespace lookback::preload
