#include "sources/syscalls/call_tracker.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <set>

#include "base/console.hpp"
#include "base/socket_address.hpp"
#include "filter/text.hpp"
#include "sources/perf/perf_attributes.hpp"
#include "sources/perf/system.hpp"
#include "sources/syscalls/numbers.hpp"

namespace lookback::sources {
namespace {

using ArgumentIs = model::SystemCall::Argument::Is;

constexpr int kCalls = 0;
constexpr int kCopies = 1;
// At the exit from a signal handler, the kernel has forgotten the call's number.
constexpr std::int64_t kNoNumber = -1;

// These change what a descriptor stands for, and so are followed whichever calls were asked for.
constexpr std::string_view kAboutDescriptors =
    "open openat openat2 creat connect bind close close_range dup dup2 dup3 fcntl execve execveat";

#ifdef SYS_dup2
constexpr std::int64_t kDup2 = SYS_dup2;
#else
constexpr std::int64_t kDup2 = SYS_dup3;
#endif

// Empty for all. The kernel tries each in turn, and takes no more than a page of text.
std::set<std::int64_t> numbers_to_trace(const std::vector<std::int64_t>& wanted) {
  constexpr std::size_t kMostTerms = 100;
  std::set<std::int64_t> all(wanted.begin(), wanted.end());
  for (const auto& [number, name] : numbered_calls()) {
    if (filter::is_one_of(name, kAboutDescriptors)) all.insert(number);
  }
  all.insert(kNoNumber);
  if (wanted.empty() || all.size() > kMostTerms) all.clear();
  return all;
}

bool is_in_outermost_pid_namespace() {
  constexpr ino_t kOutermost = 0xEFFF'FFFC;
  struct stat space {};
  return ::stat("/proc/self/ns/pid", &space) == 0 && space.st_ino == kOutermost;
}

perf_event_attr call_attributes(std::size_t /*ring_size*/) {
  perf_event_attr attributes = tracepoint_attributes();
  // Any register brings the word that tells 32-bit code, whose calls have other numbers.
  attributes.sample_type |= PERF_SAMPLE_REGS_USER;
  attributes.sample_regs_user = 1;
  return attributes;
}

}  // namespace

std::optional<int> CallInProgress::descriptor() const {
  const auto* const argument = call->first(ArgumentIs::descriptor);
  const int fd = argument != nullptr ? static_cast<int>(arguments.at(argument->place)) : -1;
  return fd >= 0 ? std::optional(fd) : std::nullopt;
}

std::string_view CallInProgress::text() const {
  const auto* argument = call->first(ArgumentIs::path);
  if (argument == nullptr) argument = call->first(ArgumentIs::socket_address);
  for (const auto& [place, copy] : texts) {
    if (argument != nullptr && place == argument->place) return copy;
  }
  return {};
}

CallTracker::CallTracker(Recording& recording)
    : tracer_(recording.shared<KernelTracer>()),
      entry_(tracer_.tracefs().format_of("raw_syscalls:sys_enter")),
      exit_(tracer_.tracefs().format_of("raw_syscalls:sys_exit")) {}

void CallTracker::follow(const Target& target, const std::vector<std::int64_t>& numbers) {
  if (!filter_) {
    const std::set<std::int64_t> traced = numbers_to_trace(numbers);
    filter_ = traced.empty() ? "" : fmt::format("id=={}", fmt::join(traced, "||id=="));
    start_copier(traced);
  }
  // In a container, the kernel's ids are learnt from each thread's first calls.
  const bool knows_ids = is_in_outermost_pid_namespace();
  for (const int each : threads_of(target.pid)) {
    const auto tid = static_cast<std::uint32_t>(each);
    threads_.try_emplace(tid);
    if (knows_ids) note_ids({static_cast<std::uint32_t>(target.pid), tid}, tid);
    if (knows_ids && copier_) copier_->add_thread(tid);
  }
  // With the exits first, no call is seen to begin and never end.
  const bool is_new =
      tracer_.follow(target, {.tap = this,
                              .number = kCalls,
                              .attributes = call_attributes,
                              .ring_share = 4,
                              .tracepoints = {{exit_.id, *filter_}, {entry_.id, *filter_}},
                              .losses = has_spans_ ? Tasks::Writer::probes : Tasks::Writer::waits,
                              .is_looked_ahead_in = true});
  // A short command has ended before its first call is decoded.
  for (int fd = 0; is_new && fd <= STDERR_FILENO; ++fd)
    descriptors_.find({static_cast<std::uint32_t>(target.pid), 0, monotonic_now()}, fd);
}

void CallTracker::start_copier(const std::set<std::int64_t>& numbers) {
  try {
    copier_.emplace(tracer_, *this, kCopies, [&numbers](std::int64_t number) {
      return numbers.empty() || numbers.contains(number);
    });
  } catch (const Error& error) {
    base::say(
        fmt::format("{}, so the paths that system calls are given are not recorded. That takes "
                    "root or CAP_BPF",
                    error.what()));
  }
}

const CallInProgress* CallTracker::find(std::uint32_t tid) const {
  const auto thread = threads_.find(tid);
  if (thread == threads_.end() || !thread->second.is_known) return nullptr;
  const Thread& known = thread->second;
  const bool goes_on = known.present.call != nullptr &&
                       known.present.number == SYS_restart_syscall &&
                       known.interrupted.call != nullptr;
  return goes_on ? &known.interrupted : &known.present;
}

std::optional<ThreadMoment> CallTracker::thread_with(std::uint32_t kernel_tid) const {
  const auto found = by_kernel_tid_.find(kernel_tid);
  return found != by_kernel_tid_.end() ? std::optional(found->second) : std::nullopt;
}

void CallTracker::note_ids(const ThreadMoment& thread, std::uint32_t kernel_tid) {
  if (std::exchange(threads_[thread.tid].kernel_tid, kernel_tid) != kernel_tid)
    by_kernel_tid_[kernel_tid] = thread;
}

void CallTracker::look_ahead(const PerfMessage& message) {
  if (std::holds_alternative<PerfLost>(message.what))
    return descriptors_.foresee_close({0, 0, message.time}, DescriptorNames::kAll);
  const auto* const trace = std::get_if<PerfTrace>(&message.what);
  if (trace == nullptr) return;
  const ByteView raw = trace->raw();
  if (TraceFormat::id_in(raw) == exit_.id &&
      static_cast<std::int64_t>(result_.number_in(raw)) == -EBADF) {
    // The descriptor was not open then, whatever it is now. The entry may be in another CPU's ring.
    const auto [tid, fd] = latest_entry_;
    descriptors_.foresee_close(moment_of(message), tid == message.tid ? fd : DescriptorNames::kAll);
  }
  if (TraceFormat::id_in(raw) != entry_.id) return;
  const std::uint32_t kernel_tid = TraceFormat::kernel_tid_in(raw);
  if (copier_ && kernel_tid != message.tid && told_to_copier_.insert(kernel_tid).second)
    copier_->add_thread(kernel_tid);
  const auto number = static_cast<std::int64_t>(entry_number_.number_in(raw));
  const ThreadMoment at = moment_of(message);
  const auto* const descriptor = call_numbered(number).first(ArgumentIs::descriptor);
  latest_entry_ = {message.tid, static_cast<int>(arguments_.number_in(
                                    raw, descriptor != nullptr ? descriptor->place : 0))};
  if (number == SYS_close) {
    descriptors_.foresee_close(at, static_cast<int>(arguments_.number_in(raw, 0)));
  } else if (number == SYS_dup3 || number == kDup2) {
    descriptors_.foresee_close(at, static_cast<int>(arguments_.number_in(raw, 1)));
  } else if (number == SYS_close_range || number == SYS_execve || number == SYS_execveat) {
    descriptors_.foresee_close(at, DescriptorNames::kAll);
  }
}

void CallTracker::take(const PerfMessage& message, Sink& sink) {
  if (std::holds_alternative<PerfLost>(message.what)) {
    for (auto& [tid, thread] : threads_) thread = {.kernel_tid = thread.kernel_tid};
    descriptors_.forget_all();
    return;
  }
  const auto* const trace = std::get_if<PerfTrace>(&message.what);
  if (trace == nullptr) return;
  const ByteView raw = trace->raw();
  if (const auto copy = PathCopier::copy_in(raw)) {
    if (tracer_.tasks().knows(message.pid, message.tid))
      threads_[message.tid].copies.emplace_back(copy->place, base::text_of(copy->bytes));
    return;
  }
  Thread& thread = threads_[message.tid];
  if (!thread.is_known) note_ids(moment_of(message), TraceFormat::kernel_tid_in(raw));
  thread.is_known = true;
  if (TraceFormat::id_in(raw) == entry_.id) return enter(message, *trace, thread, sink);
  const auto number = static_cast<std::int64_t>(exit_number_.number_in(raw));
  // After an exec, the program may have the other set of numbers.
  if (number != thread.present.number && number != kNoNumber && !thread.has_execed)
    thread.present.call = nullptr;
  leave(moment_of(message), thread, static_cast<std::int64_t>(result_.number_in(raw)), sink);
}

void CallTracker::take_copies(Thread& thread) {
  CallInProgress& present = thread.present;
  if (thread.copies.empty()) return;
  for (const auto& [place, bytes] : thread.copies) {
    if (present.call == nullptr) break;
    const auto argument =
        std::ranges::find(present.call->arguments, place, &model::SystemCall::Argument::place);
    if (argument == present.call->arguments.end()) continue;
    if (argument->is == ArgumentIs::path)
      present.texts.emplace_back(place, bytes.substr(0, bytes.find('\0')));
    if (argument->is == ArgumentIs::socket_address)
      present.texts.emplace_back(place, base::socket_address_text(base::bytes_of(bytes)));
  }
  thread.copies.clear();
}

void CallTracker::enter(const PerfMessage& message, const PerfTrace& trace, Thread& thread,
                        Sink& sink) {
  CallInProgress& present = thread.present;
  present.number = static_cast<std::int64_t>(entry_number_.number_in(trace.raw()));
  present.call =
      trace.is_32_bit() ? &model::system_call_named("32_bit") : &call_numbered(present.number);
  for (std::size_t place = 0; place < present.arguments.size(); ++place)
    present.arguments.at(place) = arguments_.number_in(trace.raw(), place);
  present.texts.clear();
  thread.has_execed = false;
  take_copies(thread);
  for (CallObserver* const observer : observers_)
    observer->on_entry(moment_of(message), present, sink);
  if (trace.is_32_bit()) return;
  // Another thread may get the number before this call returns.
  const auto first = static_cast<int>(present.arguments[0]);
  if (present.number == SYS_close) descriptors_.close(message.pid, first);
  if (present.number == SYS_close_range) descriptors_.close_from(message.pid, first);
}

void CallTracker::leave(const ThreadMoment& at, Thread& thread, std::optional<std::int64_t> result,
                        Sink& sink) {
  take_copies(thread);
  for (CallObserver* const observer : observers_)
    observer->on_exit(at, thread.present, result, sink);
  if (thread.present.call != nullptr && result) note_new_descriptor(at, thread.present, *result);
  constexpr std::int64_t kToBeContinued = -516;  // by restart_syscall
  if (result == kToBeContinued && thread.present.number != SYS_restart_syscall)
    thread.interrupted = thread.present;
  thread.present.call = nullptr;
}

void CallTracker::note_new_descriptor(const ThreadMoment& at, const CallInProgress& call,
                                      std::int64_t result) {
  const std::string& name = call.call->name;
  const auto first = static_cast<int>(call.arguments[0]);
  const auto command = static_cast<int>(call.arguments[1]);
  if (result == -EBADF) {
    descriptors_.close(at.pid, call.descriptor().value_or(first));
  } else if (call.call->first(ArgumentIs::socket_address) != nullptr) {
    if (result != 0 && result != -EINPROGRESS) return;
    const bool is_own = name == "bind" && !call.text().empty();
    descriptors_.open(
        at.pid, first,
        {std::string(call.text()) + (is_own ? " (local)" : ""), model::WaitKind::socket});
  } else if (result < 0) {
    return;
  } else if (name.starts_with("open") || name == "creat") {
    descriptors_.open(at.pid, static_cast<int>(result),
                      {std::string(call.text()), model::WaitKind::file});
  } else if (name.starts_with("dup") ||
             (name == "fcntl" && (command == F_DUPFD || command == F_DUPFD_CLOEXEC))) {
    descriptors_.duplicate(at, first, static_cast<int>(result));
  }
}

void CallTracker::observe(const PerfMessage& message, Sink& sink) {
  if (const auto* const fork = std::get_if<PerfFork>(&message.what)) {
    if (has_seen(fork->parent_tid)) threads_[message.tid] = {};
    if (fork->parent_pid != message.pid) descriptors_.fork(fork->parent_pid, message.pid);
  } else if (const auto* const name = std::get_if<PerfName>(&message.what)) {
    if (!name->by_exec || !(has_seen(message.tid) || has_just_ended(message.tid))) return;
    descriptors_.exec(message.pid);
    Thread& thread = threads_[message.tid];
    thread.has_execed = true;
    // A command's own exec was copied before its calls were traced.
    thread.copies.clear();
  } else if (std::holds_alternative<PerfExit>(message.what)) {
    if (auto ended = threads_.extract(message.tid)) {
      Thread& thread = ended.mapped();
      // Readers order records of equal time as they like, and nothing may follow the thread's exit.
      const ThreadMoment before{message.pid, message.tid, message.time - 1};
      if (thread.present.call != nullptr) leave(before, thread, std::nullopt, sink);
      ended_.at(message.tid % ended_.size()) = message.tid;
      by_kernel_tid_.erase(thread.kernel_tid);
      told_to_copier_.erase(thread.kernel_tid);
    }
    if (tracer_.tasks().is_last_thread(message.pid)) descriptors_.forget(message.pid);
  }
}

}  // namespace lookback::sources
