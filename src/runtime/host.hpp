// What the profile library needs of the recording library.
//
// The profile library contains a recording library, and usually records through that. But a program
// that is linked statically has a copy of its own, and the evidence must go into the same buffer as
// the program's spans. So each copy offers this table, and the profile library uses the program's
// if there is one. It finds that through an ELF note, since a program exports no symbols. The two
// may be of different versions, so a change to these types needs a new kHostVersion.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "ring/bytes.hpp"
#include "ring/thread_slots.hpp"
#include "ring/timeline.hpp"

namespace lookback::runtime {

inline constexpr char kHostNoteName[] = "Lookback";
inline constexpr std::uint32_t kHostVersion = 1;  // the type of the note

// What the recording library tells the profile library. Each may be called in a signal handler.
struct ProfileHooks {
  void (*buffer_was_replaced)() noexcept;
  void (*parts_have_changed)() noexcept;
  void (*process_is_exiting)() noexcept;
};

struct RawEvidence {
  ring::Evidence kind;
  ring::Bytes head;
  std::string_view object{};
  std::span<const std::uint64_t> addresses{};  // return addresses; a last 0 says there were more
  std::span<const ring::EntryOffset> modules{};
  const ring::ThreadName* thread = nullptr;  // if the caller knows its latest name
};

// Whether the calling thread works on a span.
enum class Work : std::uint8_t {
  none,
  maybe,  // the process has spans that cross threads
  span,
};

// All of these are safe in a signal handler.
struct Host {
  void (*attach)(const ProfileHooks& hooks) noexcept;
  // Sets up if need be. Null if recording is off or impossible, or if this thread is setting up.
  ring::Header* (*header)() noexcept;
  // Null if there is no memory for it.
  ring::ThreadSlot* (*slot)(std::uint32_t index) noexcept;
  ring::Instant (*now)() noexcept;
  ring::EntryOffset (*module_at)(std::uint64_t address) noexcept;
  void (*write)(const RawEvidence& evidence) noexcept;
  Work (*work)() noexcept;
  // From now on, the library makes no system call that the program hasn't asked for.
  void (*confine)() noexcept;
};

extern "C" [[gnu::visibility("hidden")]] const Host lookback_host;

}  // namespace lookback::runtime
