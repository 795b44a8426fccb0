#include "analysis/profile.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "analysis/span_scope.hpp"
#include "base/durations.hpp"
#include "base/units.hpp"
#include "model/keys.hpp"
#include "state/intervals.hpp"

namespace lookback::analysis {
namespace {

using model::Role;
using state::Awaited;
using state::Interval;
using state::State;

// What the views share: the selection, the spans to look inside, and the profile so far.
class Collector : public state::Observer {
 public:
  Collector(Profile& profile, const stream::Selection& selection, stream::TimeRange range,
            SpanScope* scope)
      : profile_(profile),
        matcher_(selection),
        range_(range),
        scope_(scope),
        tracker_(*this, profile.view == View::blocked ? state::Tracker::Detail::threads
                                                      : state::Tracker::Detail::spans) {}

  void read(const stream::Trace& trace) {
    stream::Part part{.range = {.until = range_.until}};
    // A scope knows its spans by their count from the start, and a free needs its allocation.
    if (scope_ == nullptr && (profile_.view == View::samples || profile_.view == View::blocked))
      part.interest = stream::interest_of({}, range_);
    profile_.remarks = tracker_.read(*trace.read(part));
    finish();
    stream::append(profile_.remarks.warnings, matcher_.warnings());
    stream::append(profile_.remarks.warnings, stream::warnings_about(range_));
  }

  void on_begin(const Record& begin, std::uint64_t ordinal) override {
    if (scope_ != nullptr) scope_->on_begin(begin, ordinal);
  }

  void on_interval(const Interval& interval) final {
    const Record& record = *interval.record;
    const bool is_selected = selects(record);
    if (is_selected && record.type->kind == Kind::lost) profile_.lost += loss_of(record).count;
    if (model::role_of(record) == Role::throttled && range_.is_reached_by(record))
      ++profile_.throttled;
    profile_.has_kept |= interval.is_kept && is_selected && scope_ == nullptr;
    profile_.has_calls |= model::role_of(record) == Role::call || record.type->kind == Kind::branch;
    take(interval, is_selected);
  }

 protected:
  virtual void take(const Interval& interval, bool is_selected) = 0;
  virtual void finish() {}

  Profile& profile() { return profile_; }
  bool selects(const Record& record) {
    return range_.is_reached_by(record) && matcher_.matches(record);
  }
  [[nodiscard]] bool is_in_scope(const Record& record) const {
    return scope_ == nullptr || scope_->covers(record, tracker_);
  }

  [[nodiscard]] bool has_whole_time() const {
    return scope_ == nullptr && range_.since == Time::min();
  }

  // The nanoseconds of it that are in the selected time.
  [[nodiscard]] std::uint64_t selected_part(Time from, Time until) const {
    const Duration length = base::between(std::max(from, range_.since), until);
    return static_cast<std::uint64_t>(std::max(length, Duration{}).count());
  }

  // The thread to count a record of the view under, or null if the record is left out.
  ThreadProfile* thread_for(const Record& record, bool is_selected, bool is_in_scope) {
    profile_.has_records = true;
    profile_.has_selected_records |= is_selected;
    if (!is_selected || !is_in_scope) return nullptr;
    const Origin& origin = *record.origin;
    ThreadProfile& thread = profile_.threads[model::thread_key(record)];
    thread.name = origin.thread.empty() ? origin.process : origin.thread;
    thread.pid = origin.pid;
    thread.tid = origin.tid;
    thread.source = record.source;
    return &thread;
  }

  void add(ThreadProfile* thread, const Stack* stack, std::uint64_t value) {
    if (thread == nullptr) return;
    if (stack == nullptr) stack = with_frame("[unknown]", nullptr);
    thread->stacks[stack] += {value, 1};
    profile_.total += {value, 1};
    if (stack->truncated) ++profile_.truncated;
  }

  const Stack* with_frame(std::string_view name, const Stack* caller) {
    return profile_.own_stacks->add({&intern(Frame{.function = name}), caller});
  }

 private:
  Profile& profile_;
  stream::Matcher matcher_;
  stream::TimeRange range_;
  SpanScope* scope_;
  state::Tracker tracker_;
};

class Samples final : public Collector {
 public:
  using Collector::Collector;

 private:
  void take(const Interval& interval, bool is_selected) override {
    const Record& record = *interval.record;
    const std::optional<model::Sample> sample = model::sample_of(record);
    if (!sample) return;
    // Among several events, the one that shows where the time went is wanted, whichever came first.
    const bool is_better = is_selected && sample->shows_cpu_use() && !shows_cpu_use_;
    if (!profile().has_selected_records || is_better) {
      profile().other_samples += std::exchange(profile().total, {}).count;
      profile().threads.clear();
      profile().truncated = 0;
      shows_cpu_use_ = sample->shows_cpu_use();
      profile().event = sample->event;
      profile().unit = sample->is_in_nanoseconds() ? Unit::nanoseconds : Unit::events;
    } else if (is_selected && sample->event != profile().event) {
      ++profile().other_samples;
      return;
    }
    add(thread_for(record, is_selected, is_in_scope(record)), record.stack, sample->period);
  }

  bool shows_cpu_use_ = false;
};

class Allocations final : public Collector {
 public:
  using Collector::Collector;

 private:
  using Key = std::pair<std::uint32_t, std::uint64_t>;  // the process and the address
  struct Block {
    ThreadProfile* thread;
    const Stack* stack;
    std::uint64_t weight;
  };

  void take(const Interval& interval, bool is_selected) override {
    const Record& record = *interval.record;
    if (const auto made = model::allocation_of(record)) {
      ThreadProfile* const thread = thread_for(record, is_selected, is_in_scope(record));
      if (profile().view == View::alloc) {
        add(thread, record.stack, made->weight);
      } else if (made->is_followed) {
        live_.emplace(Key{model::process_key(record), made->address},
                      Block{thread, record.stack, made->weight});
      } else if (thread != nullptr) {
        ++profile().unfollowed;
      }
    } else if (const auto freed = model::role_of(record) == Role::free
                                      ? model::released_address(record)
                                      : std::nullopt) {
      // The oldest: realloc tells of a block's end only when its address may be in use again.
      const Key key{model::process_key(record), *freed};
      const auto block = live_.lower_bound(key);
      if (block != live_.end() && block->first == key) live_.erase(block);
    }
  }

  void finish() override {
    for (const auto& [key, block] : live_) add(block.thread, block.stack, block.weight);
  }

  std::multimap<Key, Block> live_;
};

// A thread that is blocked inside a wait for a lock counts once, as that wait. Whether a wait is
// inside the spans is decided when it begins, and whether it is selected when it has ended.
class Waits final : public Collector {
 public:
  using Collector::Collector;

  void on_begin(const Record& begin, std::uint64_t ordinal) override {
    Collector::on_begin(begin, ordinal);
    if (model::role_of(begin) == Role::wait)
      pending_[model::thread_key(begin)].wait_is_in_scope = is_in_scope(begin);
  }

  void on_slice(const state::Thread& thread, Time from, Time until) override {
    // The end of a wait and the switch that follows it may have the same time.
    if (thread.wait || thread.state() != state::State::blocked || from == until) return;
    std::optional<std::uint64_t>& blocked = pending_[thread.key].blocked;
    blocked = blocked.value_or(0) + selected_part(from, until);
  }

  void on_hold(const state::Thread& waiter, const state::Wait& wait, Time until) override {
    if (!wait.holder || !wait.object.is_lock()) return;
    const auto& [tid, function, pid] = *wait.holder;
    const std::string holder =
        fmt::format("{}{}thread {}", function, function.empty() ? "" : " on ", tid);
    pending_[waiter.key].holds[holder] += selected_part(wait.held_since, until);
  }

  void on_wait(const state::Thread& waiter, const state::Wait& wait, const Record& whole) override {
    Pending& pending = pending_[waiter.key];
    auto holds = std::exchange(pending.holds, {});
    ThreadProfile* const thread = thread_for(whole, selects(whole), pending.wait_is_in_scope);
    if (thread == nullptr) return;
    const Awaited& object = wait.object;
    const bool is_at_address = model::is_at_address(object.kind);
    const std::string_view kind = is_at_address ? model::name_of_wait(object.kind) : object.call;
    const bool has_name = !object.name.empty();
    const std::string lock = has_name ? fmt::format("{} {}", kind, object.name)
                                      : fmt::format("{} {:#x}", kind, object.address);
    const Record begin = wait.begin.view();
    const std::uint64_t waited = selected_part(begin.time, whole.time);
    // Idle waits are summed up in the next one that is recorded, and are inside no span.
    const auto view = has_whole_time() ? model::wait_begin_of(begin) : std::nullopt;
    const auto unrecorded = static_cast<std::uint64_t>(view ? view->unrecorded.count() : 0);
    // An address would make a new stack of every object on the heap.
    add(thread, with_frame(fmt::format("[{}]", has_name ? lock : kind), begin.stack),
        waited + unrecorded);
    if (object.state() == State::blocked) return;

    std::uint64_t rest = waited;
    for (const auto& [holder, held] : holds) rest -= held;
    holds[object.is_lock() ? "(waking up, or unknown)" : ""] = rest;
    for (const auto& [holder, held] : holds) {
      if (held == 0) continue;
      LockWaits& waits = profile().locks[{lock, holder}];
      waits.waited += {held, 1};
      waits.longest = std::max(waits.longest, held);
    }
  }

 private:
  struct Pending {
    bool switch_is_in_scope = false;
    std::optional<std::uint64_t> blocked;  // since the last switch, outside waits for locks
    bool wait_is_in_scope = false;
    std::map<std::string, std::uint64_t> holds;
  };

  void take(const Interval& interval, bool is_selected) override {
    const Record& record = *interval.record;
    const Role role = model::role_of(record);
    if (role == Role::exit) pending_.erase(model::thread_key(record));
    if (role != Role::sched) return;
    Pending& pending = pending_[model::thread_key(record)];
    if (interval.of == Interval::Of::instant) {
      pending.switch_is_in_scope = is_in_scope(record);
      return;
    }
    ThreadProfile* const thread = thread_for(record, is_selected, pending.switch_is_in_scope);
    if (const auto blocked = std::exchange(pending.blocked, std::nullopt))
      add(thread, other_, *blocked);
  }

  const Stack* other_ = with_frame("[blocked]", nullptr);
  std::unordered_map<std::uint64_t, Pending> pending_;  // by thread
};

}  // namespace

Profile collect_profile(const stream::Trace& trace, const stream::Selection& selection, View view,
                        const std::string& span) {
  Profile profile;
  profile.view = view;
  stream::Selection of_records = selection;
  if (!span.empty()) of_records.filter.clear();
  const stream::TimeRange range = state::range_with_last(trace, of_records);
  std::optional<SpanScope> scope;
  SpanScope* const inside =
      span.empty() ? nullptr : &scope.emplace(trace, span, selection.filter, range.until);
  if (view == View::samples) {
    Samples(profile, of_records, range, inside).read(trace);
  } else if (view == View::blocked) {
    Waits(profile, of_records, range, inside).read(trace);
  } else {
    profile.unit = Unit::bytes;
    Allocations(profile, of_records, range, inside).read(trace);
  }
  if (scope) {
    profile.spans = scope->spans_seen();
    profile.selected_spans = scope->spans_picked();
    stream::append(profile.remarks.warnings, scope->warnings());
  }
  return profile;
}

std::vector<std::string> caveats_of(const Profile& profile, const std::string& source,
                                    const std::string& span) {
  static constexpr std::array kRecordedWith{"--sample 999", "--locks or --sched", "--alloc",
                                            "--alloc"};
  const auto view = static_cast<std::size_t>(profile.view);
  if (!profile.has_records) {
    return {fmt::format("{} has nothing for the view '{}', which comes from {}'lookback record {}'",
                        source, kViewNames.at(view),
                        profile.unit == Unit::bytes ? "" : "'lookback run', or from ",
                        kRecordedWith.at(view))};
  }
  if (!profile.has_selected_records) {
    return {
        fmt::format("the selection leaves out all that {} has for the view '{}'. To look inside "
                    "the spans that a filter picks, add --span NAME",
                    source, kViewNames.at(view))};
  }
  std::vector<std::string> notes;
  const auto add = [&notes](bool applies, std::string note) {
    if (applies) notes.push_back(std::move(note));
  };
  add(!span.empty() && profile.spans == 0, fmt::format("{} has no span named '{}'", source, span));
  add(profile.spans != 0 && profile.selected_spans == 0,
      fmt::format("the filter picks none of the spans named '{}' in {}", span, source));
  add(profile.other_samples != 0,
      fmt::format("{} on other events than {} are left out: --filter 'on == \"EVENT\"' picks those",
                  base::count_text(profile.other_samples, "sample"), profile.event));
  add(profile.lost != 0, fmt::format("{} lost {}, so its figures may be off", source,
                                     base::count_text(profile.lost, "record")));
  add(profile.has_kept,
      fmt::format(
          "{} has evidence that was kept with outliers, so slow spans weigh more than they should",
          source));
  add(profile.unfollowed != 0,
      fmt::format("{} has {} whose end was not followed, so its figures may be too low: record "
                  "with a larger --alloc-every",
                  source, base::count_text(profile.unfollowed, "allocation")));
  add(profile.throttled != 0,
      fmt::format("the kernel throttled the sampling of {}: use a lower rate", source));
  // A few always are, at the start of each process.
  add(profile.truncated * 20 > profile.total.count,
      fmt::format("{} of the {} stacks are truncated, so outer functions' totals are too low",
                  base::count_text(profile.truncated), base::count_text(profile.total.count)));
  return notes;
}

}  // namespace lookback::analysis
