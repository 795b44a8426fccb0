#include "analysis/profile.hpp"

#include <algorithm>
#include <optional>

#include <fmt/format.h>

#include <lookback/detail/addons.hpp>

#include "analysis/functions.hpp"
#include "analysis/span_scope.hpp"
#include "model/durations.hpp"
#include "model/keys.hpp"
#include "model/profiling.hpp"

namespace lookback::analysis {
namespace {

using model::number_in;
using model::text_in;

const Stack* with_frame(std::string_view name, const Stack* caller) {
  return &intern(Stack{.frame = &intern(Frame{.function = name}), .caller = caller});
}

// What the views share: the profile so far, and whether a record is inside the chosen spans.
class Totals {
 public:
  Totals(Profile& profile, const std::string& span) : profile_(profile) {
    if (!span.empty()) scope_.emplace(span);
  }

  void observe(const Record& record) {
    if (record.type->kind == Kind::lost) profile_.lost += loss_of(record).count;
    if (record.type->name == model::kThrottledName) ++profile_.throttled;
    if (!scope_) return;
    scope_->observe(record);
    profile_.spans = scope_->spans_seen();
  }

  // The thread to count a record of the view under, or null if it is outside the spans.
  ThreadProfile* thread_for(const Record& record) {
    profile_.has_records = true;
    const Origin& origin = *record.origin;
    if (scope_ && !scope_->covers(record)) return nullptr;
    ThreadProfile& thread = profile_.threads[model::thread_key(record)];
    thread.name = origin.thread.empty() ? origin.process : origin.thread;
    thread.pid = origin.pid;
    thread.tid = origin.tid;
    return &thread;
  }

  void add(ThreadProfile& thread, const Stack* stack, std::uint64_t value) {
    if (stack == nullptr) stack = with_frame("[unknown]", nullptr);
    thread.stacks[stack] += {value, 1};
    profile_.total += {value, 1};
    if (stack->truncated) ++profile_.truncated;
  }

  Profile& profile() { return profile_; }

 private:
  Profile& profile_;
  std::optional<SpanScope> scope_;
};

class Samples {
 public:
  explicit Samples(Totals& totals) : totals_(totals) {}

  void take(const Record& record) {
    if (record.type->kind != Kind::sample) return;
    Profile& profile = totals_.profile();
    if (!profile.has_records) {
      profile.event = text_in(record, "on");
      profile.unit = profile.event == model::kCpuClock ? Unit::nanoseconds : Unit::events;
    }
    if (ThreadProfile* thread = totals_.thread_for(record)) {
      totals_.add(*thread, record.stack, number_in(record, "period"));
    }
  }

  void finish() {}

 private:
  Totals& totals_;
};

class Allocations {
 public:
  explicit Allocations(Totals& totals) : totals_(totals) { totals.profile().unit = Unit::bytes; }

  void take(const Record& record) {
    if (record.type->name == model::kAllocName) {
      const Block block{totals_.thread_for(record), record.stack, number_in(record, "weight")};
      if (totals_.profile().view == View::alloc) {
        count(block);
      } else if (number_in(record, "followed") != 0) {
        live_.emplace(key_of(record), block);
      } else if (block.thread != nullptr) {
        ++totals_.profile().unfollowed;
      }
    } else if (record.type->name == model::kFreeName) {
      // The oldest: realloc tells of a block's end only when its address may be in use again.
      const auto block = live_.lower_bound(key_of(record));
      if (block != live_.end() && block->first == key_of(record)) live_.erase(block);
    }
  }

  void finish() {
    for (const auto& [key, block] : live_) count(block);
  }

 private:
  using Key = std::tuple<std::uint32_t, std::uint64_t>;
  struct Block {
    ThreadProfile* thread;
    const Stack* stack;
    std::uint64_t weight;
  };

  static Key key_of(const Record& record) {
    return {model::process_key(record), number_in(record, "address")};
  }

  void count(const Block& block) {
    if (block.thread != nullptr) totals_.add(*block.thread, block.stack, block.weight);
  }

  Totals& totals_;
  std::multimap<Key, Block> live_;
};

// A thread that is blocked inside a wait for a lock counts once, as that wait.
class Waits {
 public:
  explicit Waits(Totals& totals) : totals_(totals) {}

  void take(const Record& record) {
    latest_ = record.time;
    const EventType& type = *record.type;
    const std::uint64_t key = model::thread_key(record);
    if (type.kind == Kind::sched) {
      switched(record);
    } else if (type.name == model::kLockName && type.kind == Kind::begin) {
      begin_lock(record);
    } else if (type.name == model::kLockName || type.name == model::kExitName) {
      if (const auto wait = waits_.extract(key)) count(wait.mapped());
    } else if (type.name == model::kUnlockName) {
      name_holder(record);
    } else if (type.name == detail::addons::kStillWaiting) {
      end_lock_waits_of(model::process_key(record));
    } else if (type.kind == Kind::lost) {
      forget(record);
    }
  }

  // What still waits at the end, as in a deadlock, has waited until then.
  void finish() {
    for (const auto& [key, wait] : waits_) count(wait);
  }

 private:
  struct Wait {
    ThreadProfile* thread = nullptr;
    Time since{};
    const Stack* stack = nullptr;
    std::string lock{};  // empty for other blocked time
    std::uint64_t address = 0;
    std::uint64_t holder_tid = 0;
    std::string holder_function{};
  };

  void switched(const Record& record) {
    ThreadProfile* const thread = totals_.thread_for(record);
    const std::uint64_t key = model::thread_key(record);
    if (const auto wait = waits_.find(key); wait != waits_.end()) {
      if (!wait->second.lock.empty()) return;
      count(wait->second);
      waits_.erase(wait);
    }
    if (text_in(record, "state") == "blocked") waits_[key] = {thread, record.time, other_};
  }

  void begin_lock(const Record& record) {
    const std::uint64_t address = number_in(record, "lock");
    const std::string_view name = text_in(record, "lock_name");
    const std::string_view kind = text_in(record, "wait");
    const std::string lock =
        name.empty() ? fmt::format("{} {:#x}", kind, address) : fmt::format("{} {}", kind, name);
    waits_[model::thread_key(record)] = {
        .thread = totals_.thread_for(record),
        .since = record.time,
        // An address would make a new stack of every object on the heap.
        .stack = with_frame(fmt::format("[{}]", name.empty() ? kind : lock), record.stack),
        .lock = lock,
        .address = address,
        .holder_tid = number_in(record, "holder_tid"),
        .holder_function = std::string(text_in(record, "holder_function"))};
  }

  // In code built without inlining, the caller of the lock is only the C++ library.
  void name_holder(const Record& unlock) {
    const std::uint64_t address = number_in(unlock, "lock");
    for (auto& [key, wait] : waits_) {
      if (key >> 32 != model::process_key(unlock) || wait.address != address ||
          !wait.holder_function.empty()) {
        continue;
      }
      wait.holder_tid = unlock.origin->tid;
      wait.holder_function = own_function(unlock.stack);
    }
  }

  void end_lock_waits_of(std::uint32_t process) {
    std::erase_if(waits_, [&](const auto& entry) {
      if (entry.first >> 32 != process || entry.second.lock.empty()) return false;
      count(entry.second);
      return true;
    });
  }

  // The end of a wait may be among the lost.
  void forget(const Record& lost) {
    std::erase_if(waits_, [&](const auto& entry) {
      if (model::is_from_kernel(lost)) return entry.second.lock.empty();
      return lost.origin->tid != 0 ? entry.first == model::thread_key(lost)
                                   : entry.first >> 32 == model::process_key(lost);
    });
  }

  void count(const Wait& wait) {
    if (wait.thread == nullptr) return;
    const auto waited = static_cast<std::uint64_t>(model::between(wait.since, latest_).count());
    totals_.add(*wait.thread, wait.stack, waited);
    if (wait.lock.empty()) return;
    std::string holder = wait.holder_function;
    if (wait.holder_tid != 0) {
      holder += fmt::format("{}thread {}", holder.empty() ? "" : " on ", wait.holder_tid);
    }
    LockWaits& waits = totals_.profile().locks[{wait.lock, holder}];
    waits.waited += {waited, 1};
    waits.longest = std::max(waits.longest, waited);
  }

  Totals& totals_;
  const Stack* other_ = with_frame("[blocked]", nullptr);
  std::unordered_map<std::uint64_t, Wait> waits_;  // by thread
  Time latest_{};
};

template <typename Collector>
void collect_with(const NextRecord& next, Totals& totals) {
  Collector collector(totals);
  while (const Record* record = next()) {
    totals.observe(*record);
    collector.take(*record);
  }
  collector.finish();
}

}  // namespace

Profile collect_profile(const NextRecord& next, View view, const std::string& span) {
  Profile profile;
  profile.view = view;
  Totals totals(profile, span);
  if (view == View::samples) {
    collect_with<Samples>(next, totals);
  } else if (view == View::blocked) {
    collect_with<Waits>(next, totals);
  } else {
    collect_with<Allocations>(next, totals);
  }
  return profile;
}

}  // namespace lookback::analysis
