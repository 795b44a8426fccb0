// Who this process and this thread are.
#pragma once

#include <pthread.h>

#include <cstdint>

#include "ring/layout.hpp"

namespace lookback::runtime {

// A vfork child runs in its parent's memory and on its parent's thread, so whatever it sets up is
// the parent's afterwards. Call this at load and after a fork, to tell such a child from the owner.
void note_owner_of_memory() noexcept;

void identify(ring::Identity& identity) noexcept;

// The id of this thread, which belongs to the process `pid`.
std::uint32_t own_tid(std::uint32_t pid) noexcept;

// 0 if the thread has ended.
std::uint32_t tid_known_to_libc(pthread_t thread) noexcept;

}  // namespace lookback::runtime
