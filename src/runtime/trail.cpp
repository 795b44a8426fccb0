#include "runtime/trail.hpp"

#include "runtime/evidence.hpp"
#include "runtime/open_ids.hpp"
#include "runtime/outliers.hpp"

namespace lookback::runtime {
namespace {

// An error is kept with the span around it, unless that is older than this.
constexpr ring::Nanos kLongestErrorSpan = std::chrono::seconds(10);
// Otherwise it is kept with this much of the time before it.
constexpr ring::Nanos kBeforeError = std::chrono::milliseconds(10);

std::span<OpenScope> scopes_of(Trail& trail) noexcept { return {trail.scopes, trail.depth}; }

void remove_scope(Process& process, Trail& trail, std::uint32_t index) noexcept {
  forget_open_span(process, trail.scopes[index]);
  std::copy(trail.scopes + index + 1, trail.scopes + trail.depth, trail.scopes + index);
  --trail.depth;
}

// While spans were not followed, their ends went by unseen.
void start_afresh(Process& process, Trail& trail, std::uint32_t parts) noexcept {
  // After a fork, the cells are the parent's.
  while (trail.parts != 0 && trail.depth != 0) remove_scope(process, trail, trail.depth - 1);
  trail.depth = trail.checkpoint_count = 0;
  trail.latest_id = 0;
  trail.usage = {};
  trail.threshold = ring::Nanos(process.profile().threshold);
  trail.parts = parts;
}

Work work_of(const Process& process, const Trail* trail) noexcept {
  if (trail != nullptr && trail->parts != 0 && trail->depth != 0) return Work::span;
  const OpenIds* const ids = process.open_ids.load();
  if (ids == nullptr) return Work::none;
  return trail != nullptr && ids->has(trail->latest_id) ? Work::span : Work::maybe;
}

// The start of the innermost span that has lasted a threshold, or 0.
ring::Nanos long_span_since(Trail& trail, ring::Nanos now) noexcept {
  for (std::uint32_t index = trail.depth; index-- != 0;) {
    const ring::Nanos since = trail.scopes[index].begin.time;
    if (now - since >= trail.threshold) return since;
  }
  return {};
}

// The usage must be in the ring before the span is copied from there.
void end_long_span(Process& process, Trail& trail, const Step& begin, const ring::Owner& beginner,
                   const Step& end, const OpenScope* scope) noexcept {
  const ring::KeepErrno keep;
  if (process.profile().is_on(ring::Part::usage) && end.time - begin.time >= trail.threshold) {
    trail.usage.read(process, {Work::span, begin.time, trail.threshold});
    trail.usage.flush(process);
  }
  if (process.profile().is_on(ring::Part::outliers))
    consider_span(process, trail, {begin, beginner, end, scope});
}

ring::Owner owner_for(const Step& step) noexcept {
  const Thread& thread = this_thread();
  return step.place.generation != 0 ? thread.seat->lanes[step.channel].owner()
                                    : ring::Owner{0, thread.tid, thread.name, 0};
}

void begin_scope(Process& process, Trail& trail, std::uint32_t number, const Step& step) noexcept {
  if (trail.depth == Trail::kMaxScopes) remove_scope(process, trail, 1);
  trail.scopes[trail.depth++] = {step, number, 0};
}

void follow_id(Process& process, Trail& trail, const Site& site, std::uint64_t id,
               const Step& step) noexcept {
  OpenIds* const ids = OpenIds::of(process);
  if (ids == nullptr) return;
  const std::uint64_t key = OpenIds::key_of(site.text, id);
  if (site.kind == LOOKBACK_KIND_BEGIN) {
    ids->add(trail.latest_id = key, {step, owner_for(step)});
  } else if (OpenIds::Begin begin;
             ids->remove(key, begin) && step.time - begin.step.time >= least_outlier(trail)) {
    end_long_span(process, trail, begin.step, begin.owner, step, nullptr);
  }
}

void follow_error(Process& process, Trail& trail, const Step& step) noexcept {
  const ring::KeepErrno keep;
  const auto scopes = scopes_of(trail);
  const auto around = std::ranges::find_if(scopes, [&](const OpenScope& scope) {
    return step.time - scope.begin.time < kLongestErrorSpan;
  });
  Step begin{step.time - kBeforeError, {}, 0, step.type, step.channel};
  if (around != scopes.end()) begin = around->begin;
  consider_error(process, trail, {begin, owner_for(begin), step, nullptr});
}

}  // namespace

ring::Nanos before_record(Process& process) noexcept {
  Thread& thread = thread_of(process);
  const Raised on_trail(thread.is_on_trail);
  if (on_trail.was_raised() || thread.is_in_lane) return ring::Nanos::max();
  const std::uint32_t parts = process.profile().on.load(std::memory_order_relaxed);
  if (thread.trail == nullptr) {
    const ring::KeepErrno keep;
    if (!thread.has_ended && watch_thread()) thread.trail = map_private<Trail>();
    if (thread.trail == nullptr) return ring::Nanos::max();
  }
  Trail& trail = *thread.trail;
  if (trail.parts != parts) {
    const ring::KeepErrno keep;
    start_afresh(process, trail, parts);
    tell_of_changed_parts(process);
  }
  if (!process.profile().is_on(ring::Part::usage)) return ring::Nanos::max();
  if (const ring::Nanos now = process.timeline.now().time();
      now - trail.usage.last_reading() >= trail.threshold) {
    const ring::KeepErrno keep;
    trail.usage.read(process,
                     {work_of(process, &trail), long_span_since(trail, now), trail.threshold});
  }
  return trail.usage.last_reading() + trail.threshold;
}

void after_record(Process& process, const Site& site, std::uint64_t lead,
                  const Step& step) noexcept {
  Thread& thread = this_thread();
  const Raised on_trail(thread.is_on_trail);
  if (on_trail.was_raised() || thread.is_in_lane || thread.trail == nullptr) return;
  Trail& trail = *thread.trail;
  const Step& checkpoint = trail.checkpoints[(trail.checkpoint_count - 1) % Trail::kCheckpoints];
  if (trail.checkpoint_count == 0 || step.time - checkpoint.time >= trail.threshold ||
      step.place.sub_index != checkpoint.place.sub_index) {
    trail.checkpoints[trail.checkpoint_count++ % Trail::kCheckpoints] = step;
    if (process.profile().is_on(ring::Part::outliers)) {
      for (OpenScope& scope : scopes_of(trail)) protect_open_span(process, trail, scope, step);
    }
  }
  if (!process.profile().follows_spans() || (site.file != nullptr && site.file[0] == '<')) return;
  if (site.kind == LOOKBACK_DETAIL_SPAN_BEGIN) {
    begin_scope(process, trail, static_cast<std::uint32_t>(lead), step);
  } else if (site.kind == LOOKBACK_DETAIL_SPAN_END) {
    end_scope_slowly(process, trail, static_cast<std::uint32_t>(lead), step);
  } else if (site.kind == LOOKBACK_KIND_BEGIN || site.kind == LOOKBACK_KIND_END) {
    follow_id(process, trail, site, lead, step);
  } else if (site.level >= LOOKBACK_LEVEL_ERROR && process.profile().is_on(ring::Part::outliers)) {
    follow_error(process, trail, step);
  }
}

// Fibers end their spans in any order.
[[gnu::noinline]] void end_scope_slowly(Process& process, Trail& trail, std::uint32_t number,
                                        const Step& end) noexcept {
  for (std::uint32_t index = trail.depth; index-- != 0;) {
    const OpenScope& scope = trail.scopes[index];
    if (scope.number != number) continue;
    if (end.time - scope.begin.time >= least_outlier(trail))
      end_long_span(process, trail, scope.begin, owner_for(scope.begin), end, &scope);
    return remove_scope(process, trail, index);
  }
}

Work present_work() noexcept {
  const Process* const process = existing_process();
  const Thread& thread = this_thread();
  if (process == nullptr) return Work::none;
  return work_of(*process, thread.process == process ? thread.trail : nullptr);
}

void release_trail() noexcept {
  Thread& thread = this_thread();
  Trail* const trail = std::exchange(thread.trail, nullptr);
  if (trail == nullptr) return;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (Process* const process = existing_process(); process != nullptr && process == thread.process)
    start_afresh(*process, *trail, 0);
  syscall(SYS_munmap, trail, sizeof *trail);
}

}  // namespace lookback::runtime
