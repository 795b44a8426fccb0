#pragma once

#include <cstdint>
#include <optional>

#include <lookback/api.h>

#include "ring/layout.hpp"
#include "runtime/text.hpp"
#include "settings/channel_list.hpp"
#include "settings/profile_items.hpp"

namespace lookback::runtime {

enum class ClockChoice : std::uint8_t { automatic, counter, monotonic };

// The options and the environment, read once: servers overwrite their environment before they
// fork, and their children must still find it. It lives in zero-filled memory.
struct Configuration {
  bool off;
  bool prefault;
  bool in_memory;  // LOOKBACK_DIR=none
  ClockChoice clock;
  ring::Keep keep;
  std::uint32_t panic;
  std::uint32_t available_parts;
  settings::ProfileItems profile;
  settings::ChannelList channels;
  std::size_t rules_size;
  Path folder;   // absolute; empty for the default
  Path control;  // empty unless under `record`
  std::byte rules[ring::kRulesSize / 2];
};

// Mistakes in the environment are reported and passed over. Returns false for one in `options`.
bool configure(Configuration& configuration, const lookback_options* options) noexcept;

// Notes the control file's name before main() can clear the environment.
void remember_control_variable() noexcept;

// A struct that begins with its own size, as the caller's version of it was. Null has size 0.
template <class T>
T read_sized(const T* given) noexcept {
  T whole{};
  if (given != nullptr) std::memcpy(&whole, given, std::min(given->struct_size, sizeof whole));
  return whole;
}

// One of an array of such structs.
template <class T>
T read_sized(const T* array, std::size_t index) noexcept {
  return read_sized(reinterpret_cast<const T*>(reinterpret_cast<const char*>(array) +
                                               index * array->struct_size));
}

}  // namespace lookback::runtime
