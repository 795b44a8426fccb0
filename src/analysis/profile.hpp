// Adds up records by thread and stack.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>

#include <lookback/record.hpp>

#include "model/stacks.hpp"
#include "stream/selection.hpp"

namespace lookback::analysis {

enum class View : std::uint8_t {
  samples,
  blocked,  // waits for locks, and other time off the CPU by the thread's own choice
  alloc,    // all that was allocated
  live,     // what was not freed by the end
};

inline constexpr std::array<std::string_view, 4> kViewNames{"samples", "blocked", "alloc", "live"};

enum class Unit : std::uint8_t { nanoseconds, bytes, events };

struct Weight {
  Weight& operator+=(const Weight& other) {
    value += other.value;
    count += other.count;
    return *this;
  }

  std::uint64_t value = 0;  // in the profile's unit
  std::uint64_t count = 0;  // of records
};

struct ThreadProfile {
  std::string name;
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  const SourceLabel* source = nullptr;
  std::unordered_map<const Stack*, Weight> stacks{};  // no key is null
};

struct LockWaits {
  Weight waited;
  std::uint64_t longest = 0;
};

struct Profile {
  View view = View::samples;
  Unit unit = Unit::nanoseconds;
  std::string event;  // what was sampled
  Weight total;
  std::map<std::uint64_t, ThreadProfile> threads;
  // By the lock and its holder, such as "mutex cache_lock" and "refill on thread 4121".
  std::map<std::tuple<std::string, std::string>, LockWaits> locks;

  bool has_records = false;           // of the kind that the view needs, selected or not
  bool has_selected_records = false;  // inside the spans or not
  std::uint64_t spans = 0;            // of the name asked for
  bool has_calls = false;             // or branches, which are for a Flow
  bool has_kept = false;              // see state::Interval::is_kept
  std::uint64_t selected_spans = 0;
  std::uint64_t other_samples = 0;  // left out, since they are on another event
  std::uint64_t truncated = 0;      // records counted whose stack is cut short
  std::uint64_t unfollowed = 0;     // allocations that View::live can't count: their end is unknown
  std::uint64_t lost = 0;
  std::uint64_t throttled = 0;
  stream::Remarks remarks;
  // The stacks that the profile adds a frame to.
  std::shared_ptr<model::StackPool> own_stacks = std::make_shared<model::StackPool>();
};

// With a `span`, only what happens inside spans of that name counts, and the selection's filter
// picks among those spans. The profile lasts no longer than the trace.
Profile collect_profile(const stream::Trace& trace, const stream::Selection& selection, View view,
                        const std::string& span);

// One sentence for each reason why the profile is empty or may be off. `source` names its trace.
std::vector<std::string> caveats_of(const Profile& profile, const std::string& source,
                                    const std::string& span);

}  // namespace lookback::analysis
