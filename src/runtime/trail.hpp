// A thread's trail is what the library remembers of its recent past while the process is profiled:
// the spans that it is in, where their records are, and its last reading of usage.
//
// The library learns of spans because their switches then lead to it, and not to the inline path.
// Other events stay inline. The trail also ends the cursor's window one threshold after each
// reading, so the first record after any long silence comes to the library too.
#pragma once

#include <cstdint>

#include "runtime/host.hpp"
#include "runtime/sites.hpp"
#include "runtime/thread.hpp"
#include "runtime/usage.hpp"

namespace lookback::runtime {

// A record that the thread has just written.
struct Step {
  ring::Nanos time;
  ring::RecordPlace place;
  std::uint32_t end;  // of its bytes in the sub-buffer
  ring::TypeId type;
  std::uint8_t channel;
};

struct OpenScope {
  Step begin;
  std::uint32_t number;
  std::uint32_t cell;  // its index + 1, once the begin has been saved there
};

struct Trail {
  // Past this depth the outermost but one is forgotten, and is never kept as an outlier.
  static constexpr std::uint32_t kMaxScopes = 48;
  static constexpr std::uint32_t kCheckpoints = 8;

  // The switch of a span that has no filter and no context, and what it would be otherwise.
  struct UsualSwitch {
    const std::uint32_t* switches;
    const ring::Word32* parts_on;
    const ring::Word32* max_field;
    std::uint32_t planned;
    std::uint32_t plain;  // without the type
    std::uint32_t max_field_in_plain;
  };

  UsualSwitch usual;
  std::uint32_t parts;  // that were on when it was last looked at; 0 makes it start afresh
  std::uint32_t depth;
  ring::Nanos threshold;
  std::uint64_t latest_id;  // the key of the latest span with an id that it began
  std::uint32_t checkpoint_count;
  Usage usage;
  OpenScope scopes[kMaxScopes];
  Step checkpoints[kCheckpoints];  // records from which a fragment can start
};

static_assert(sizeof(Trail) <= 4096);

// Call these around each of the program's records that the library writes the long way. The first
// returns the time at which the library wants to see a record again.
ring::Nanos before_record(Process& process) noexcept;
void after_record(Process& process, const Site& site, std::uint64_t lead,
                  const Step& step) noexcept;

void end_scope_slowly(Process& process, Trail& trail, std::uint32_t number,
                      const Step& end) noexcept;

// Shorter spans are not worth the microseconds that keeping one takes.
inline ring::Nanos least_outlier(const Trail& trail) noexcept { return trail.threshold / 8; }

Work present_work() noexcept;
void release_trail() noexcept;

}  // namespace lookback::runtime
