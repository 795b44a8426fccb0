#include "state/tracker.hpp"

#include <algorithm>
#include <utility>

#include "base/durations.hpp"
#include "model/keys.hpp"

namespace lookback::state {
namespace {

using model::Role;

// A thread that is in no known state is remembered only for its name.
constexpr std::size_t kIdleThreadsKept = std::size_t{1} << 16;

}  // namespace

Tracker::Tracker(Observer& observer, Detail detail)
    : observer_(&observer),
      detail_(detail),
      spans_(stream::OpenSpans::Keep::values,
             [this](const stream::OpenSpan& span) { abandon(span); }),
      locks_(observer),
      sources_(std::size_t{1} << (32 - model::kPidBits)) {}

stream::Remarks Tracker::read(stream::BatchSource& source) {
  for (stream::Batch batch; !(batch = source.next_batch()).empty();) {
    for (const Record& record : batch) take(record);
  }
  stream::Remarks remarks = source.remarks();
  finish(remarks.fates);
  stream::append(remarks.warnings, spans_.warnings());
  return remarks;
}

void Tracker::take(const Record& record) {
  if (const std::uint32_t key = model::process_key(record);
      last_process_ == nullptr || key != last_process_key_) [[unlikely]]
    turn_to_process(key, record.time);
  Process& process = *last_process_;
  process.last = record.time;
  if (record.type->pairing != Pairing::none) return take_edge(record, process);
  if (model::role_of(record) != Role::none) {
    if (!take_built_in(record, process)) return;
  } else if (detail_ == Detail::threads) {
    thread_of(record);
  }
  observer_->on_interval(
      {Interval::Of::instant, &record, record.time, record.time, false, 0, is_kept(record)});
}

[[gnu::noinline]] void Tracker::take_edge(const Record& record, const Process& process) {
  if (model::role_of(record) == Role::wait && is_seen_twice(record)) return;
  Thread* const thread = detail_ == Detail::threads ? &thread_of(record) : nullptr;
  if (thread != nullptr && record.type->pairing == Pairing::thread) end_slice(*thread, record.time);
  const bool is_wait = thread != nullptr && model::role_of(record) == Role::wait;
  const stream::OpenSpan* const span = spans_.take(record);
  if (span == nullptr) {
    if (is_wait) locks_.cut_wait(*thread, record.time);
    const Time from = std::min(
        record.time, std::max(process.first, spans_.losses().reach(model::thread_key(record),
                                                                   record.type->pairing)));
    observer_->on_interval({Interval::Of::span_end, &record, from, record.time});
  } else if (record.type->kind == Kind::begin) {
    if (const auto wait = is_wait ? model::wait_begin_of(record) : std::nullopt) {
      locks_.begin_wait(*thread, record, *wait);
    }
    observer_->on_begin(record, span->ordinal);
  } else {
    const Record& whole = spans_.whole(*span, record);
    if (is_wait) locks_.end_wait(*thread, whole);
    observer_->on_interval({Interval::Of::span, &whole, span->from, record.time, false,
                            span->ordinal, is_kept(record), span->vouched_until != Time::min()});
  }
}

// The profile library and the kernel may both see a wait. The library's begins first, and knows
// more.
bool Tracker::is_seen_twice(const Record& wait) const {
  if (wait.origin->channel != model::kWaitsChannel) return false;
  const stream::SpanPath path = spans_.path_of(model::thread_key(wait));
  const auto outer = std::ranges::find(
      path, Role::wait, [](const stream::OpenSpan& span) { return model::role_of(*span.type); });
  return outer != path.end() && outer->origin->channel != model::kWaitsChannel;
}

// Returns false for a record that would count something twice.
bool Tracker::take_built_in(const Record& record, Process& process) {
  const Role role = model::role_of(record);
  if (role == Role::loss) {
    take_loss(record);
    return true;
  }
  if (role == Role::outlier) take_outlier(record);
  if (role == Role::sample && model::is_from_profile_library(record)) {
    if (process.has_kernel_samples) return false;
  } else if (role == Role::sample && !process.has_kernel_samples) {
    const std::optional<model::Sample> sample = model::sample_of(record);
    process.has_kernel_samples = sample && sample->shows_cpu_use();
  }
  if (role == Role::still_waiting ||
      (role == Role::exit && record.origin->tid == record.origin->pid)) {
    process.has_ended = true;
  }
  if (detail_ == Detail::threads) {
    Thread& thread = thread_of(record);
    if (role == Role::sched) take_switch(thread, record);
    if (role == Role::usage) end_slice(thread, record.time);
    if (role == Role::exit) end_thread(thread, record.time);
    if (const auto lock = role == Role::release ? model::released_address(record) : std::nullopt) {
      locks_.release(record, *lock);
    }
  }
  if (role == Role::exit) spans_.end_thread(model::thread_key(record), record.time);
  return true;
}

void Tracker::take_outlier(const Record& record) {
  spans_.note_outlier(record);
  const std::optional<model::Outlier> outlier = model::outlier_of(record);
  if (!outlier || !outlier->is_past || !outlier->until) return;
  note_kept(record, base::plus(*outlier->until, stream::OpenSpans::kSameMoment));
}

void Tracker::note_kept(const Record& note, Time until) {
  Time& known = kept_until_[model::thread_key(note)];
  known = std::max(known, until);
  last_kept_ = std::max(last_kept_, until);
}

bool Tracker::is_inside_outlier(const Record& record) const {
  const auto is_kept_for = [&](std::uint64_t thread) {
    const auto kept = kept_until_.find(thread);
    return kept != kept_until_.end() && record.time <= kept->second;
  };
  return is_kept_for(model::thread_key(record)) ||
         is_kept_for(model::thread_key(model::process_key(record), 0));
}

void Tracker::take_switch(Thread& thread, const Record& record) {
  SourceState& source = source_of(thread.key);
  if (record.time < source.blind_until) return;
  end_slice(thread, record.time);
  end_scheduling(thread, record.time);
  const std::optional<model::Switch> next = model::switch_of(record);
  if (!next) return;
  if (next->state == model::SchedState::running && next->cpu) {
    const Thread*& running = source.on_cpu[*next->cpu];
    if (running != nullptr) leave_cpu(*running, record.time);
    running = &thread;
  }
  thread.scheduled = next;
  thread.last_switch.assign(record);
}

void Tracker::take_loss(const Record& lost) {
  // The profile library records each wait whole, so no loss leaves half of one.
  if (model::is_from_profile_library(lost)) return;
  if (model::is_from_archive(lost)) return note_kept(lost, loss_of(lost).until);
  const bool is_of_kernel = model::is_from_kernel(lost);
  for (auto& [key, thread] : model::threads_hit_by(lost, threads_)) {
    end_slice(thread, lost.time);
    if (is_of_kernel) {
      end_scheduling(thread, lost.time);
    } else if (thread.wait && thread.wait->object.call.empty() && model::is_from_program(lost)) {
      locks_.cut_wait(thread, lost.time);
    }
  }
  spans_.take(lost);
  if (!is_of_kernel) return;
  Time& blind_until = source_of(model::thread_key(lost)).blind_until;
  blind_until = std::max(blind_until, loss_of(lost).until);
}

void Tracker::end_slice(Thread& thread, Time time) {
  if (!thread.since) return;
  observer_->on_slice(thread, *thread.since, time);
  thread.since = time;
}

void Tracker::leave_cpu(const Thread& thread, Time time) {
  if (!thread.scheduled || !thread.scheduled->cpu) return;
  const std::uint32_t cpu = *thread.scheduled->cpu;
  if (running_beside(thread.key, cpu) != &thread) return;
  observer_->on_cpu_left(thread, cpu, time);
  source_of(thread.key).on_cpu[cpu] = nullptr;
}

void Tracker::end_scheduling(Thread& thread, Time time) {
  if (!thread.scheduled) return;
  leave_cpu(thread, time);
  Record whole = thread.last_switch.view();
  const Time from = std::exchange(whole.time, time);
  whole.duration = base::between(from, time);
  // A thread is born with its parent's name, and takes its own while it runs.
  Origin renamed;
  if (whole.origin->thread != thread.origin.thread) {
    renamed = *std::exchange(whole.origin, &renamed);
    renamed.thread = thread.origin.thread;
  }
  observer_->on_interval({Interval::Of::scheduling, &whole, from, time});
  thread.scheduled.reset();
}

void Tracker::end_thread(Thread& thread, Time time) {
  end_slice(thread, time);
  locks_.cut_wait(thread, time);
  end_scheduling(thread, time);
  thread.since.reset();
}

void Tracker::finish(stream::Fates fates) {
  fates_ = std::move(fates);
  is_finishing_ = true;
  for (const auto& [key, process] : processes_) {
    Time& last = source_of(model::thread_key(key, 0)).last;
    last = std::max(last, process.last);
  }
  for (auto& [key, thread] : threads_) end_thread(thread, end_of(model::process_of(key)));
  spans_.abandon_all();
}

void Tracker::abandon(const stream::OpenSpan& span) {
  const Record begin = span.begin();
  const Time end = std::min(span.thread_exit, end_of(model::process_key(begin)));
  const Time until = std::max(span.from, end);
  const bool is_sure = span.vouched_until == Time::max() || model::is_from_profile_library(begin) ||
                       begin.origin->channel == model::kWaitsChannel;
  const std::optional<Time> doubt =
      is_sure
          ? std::nullopt
          : spans_.losses().first_doubt(model::thread_key(begin), begin.type->pairing, begin.time);
  // Before the end of the trace, a span is abandoned when its number comes again or there is no
  // room, and then too it is unknown whether it ended.
  observer_->on_interval({Interval::Of::open_span, &begin, span.from,
                          std::min(until, doubt.value_or(until)), doubt || !is_finishing_,
                          span.ordinal, false, span.vouched_until != Time::min()});
}

Time Tracker::end_of(std::uint32_t process) {
  const Process& known = processes_.at(process);
  if (known.has_ended || !is_finishing_) return known.last;
  for (const std::uint32_t key : {process, model::source_key(process)}) {
    const auto fate = fates_.find(key);
    if (const auto alive = fate != fates_.end() ? fate->second.alive_until : std::nullopt)
      return std::max(known.last, *alive);
  }
  return source_of(model::thread_key(process, 0)).last;
}

Tracker::SourceState& Tracker::source_of(std::uint64_t thread) {
  return sources_[model::process_of(thread) >> model::kPidBits];
}

[[gnu::noinline]] void Tracker::turn_to_process(std::uint32_t key, Time time) {
  last_process_ = &processes_.try_emplace(key, Process{time, time}).first->second;
  last_process_key_ = key;
}

Thread& Tracker::thread_of(const Record& record) {
  const std::uint64_t key = model::thread_key(record);
  const Origin& origin = *record.origin;
  if (last_thread_ == nullptr || key != last_thread_->key) {
    if (threads_.size() >= sweep_at_) {
      std::erase_if(threads_, [this](const auto& entry) {
        return entry.second.state() == State::unknown && spans_.path_of(entry.first).empty();
      });
      sweep_at_ = 2 * threads_.size() + kIdleThreadsKept;
    }
    last_thread_ = &threads_[key];
  }
  Thread& thread = *last_thread_;
  if (!thread.since) [[unlikely]] {
    thread.key = key;
    thread.origin = {origin.pid, origin.tid, origin.process, origin.thread};
    thread.source = record.source;
    thread.since = record.time;
  } else if (!origin.thread.empty() && !base::same_text(origin.thread, thread.origin.thread)) {
    thread.origin.thread = origin.thread;
  }
  return thread;
}

const Thread* Tracker::find(std::uint64_t thread) const {
  const auto found = threads_.find(thread);
  return found != threads_.end() ? &found->second : nullptr;
}

const Thread* Tracker::running_beside(std::uint64_t thread, std::uint32_t cpu) const {
  const auto& on_cpu = sources_[model::process_of(thread) >> model::kPidBits].on_cpu;
  const auto found = on_cpu.find(cpu);
  return found != on_cpu.end() ? found->second : nullptr;
}

}  // namespace lookback::state
