// Describes in the catalog the modules that recorded code addresses are in, so that a reader can
// name them. A record lists its own, and so stays right when another is loaded in the same place.
#pragma once

#include <cstdint>
#include <span>

#include <lookback/detail/modules.hpp>

#include "runtime/process.hpp"

namespace lookback::runtime {

std::string_view path_of(const lookback::detail::modules::Module& module) noexcept;

// At set-up, since /proc or the system call may be out of reach later.
void note_program_path() noexcept;

// Fills `entries` with those of the modules that the return addresses lead into, and gives how
// many.
std::size_t describe_code(Process& process, std::span<const std::uint64_t> addresses,
                          std::span<ring::EntryOffset> entries) noexcept;

}  // namespace lookback::runtime
