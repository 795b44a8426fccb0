// Names what a call waits for: a file by its path, and a socket by its peer.
#pragma once

#include "ring/thread_slots.hpp"
#include "runtime/text.hpp"

namespace lookback::profile {

using Name = runtime::Text<sizeof(ring::ThreadSlot::object) + 1>;

struct Object {
  // As the record of a connection has it.
  [[nodiscard]] runtime::Text<3 * sizeof(Name)> with_addresses() const noexcept;

  ring::WaitKind kind;
  Name name;  // a long one ends in "..."
  ring::ConnectionHead connection{};
  Name local{};
  Name remote{};
};

// Each leaves the name empty if it can't be found out. This one also settles WaitKind::descriptor.
void name_descriptor(int fd, Object& object) noexcept;

// These two read the program's memory, and check the pointer first.
void name_socket_address(const void* address, std::size_t size, Object& object) noexcept;
void copy_programs_text(const char* text, Object& object) noexcept;

}  // namespace lookback::profile
