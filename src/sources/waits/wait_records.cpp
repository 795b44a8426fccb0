#include "sources/waits/wait_records.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <lookback/detail/addons.hpp>

namespace lookback::sources {
namespace {

using model::WaitKind;

const EventType& wait_head(Kind kind) {
  static const auto head = [](Kind of) {
    return EventType{.name = std::string(model::kWaitName),
                     .kind = of,
                     .pairing = Pairing::thread,
                     .has_stack = of == Kind::begin};
  };
  static const EventType begin = head(Kind::begin);
  static const EventType end = head(Kind::end);
  return kind == Kind::begin ? begin : end;
}

void describe_call(OutsideWait& wait, const CallInProgress& call, const PerfSample& sample,
                   Tasks& tasks, const std::function<OpenFile(int)>& name_descriptor) {
  wait.call = call.call->name;
  wait.kind = call.call->wait;
  wait.object = call.text();
  if (wait.kind == WaitKind::futex) {
    wait.address = call.arguments[0];
    wait.object = tasks.space_of(wait.begin.pid).variable_at(wait.address);
  } else if (wait.call == "wait4" && static_cast<int>(call.arguments[0]) > 0) {
    wait.object = fmt::format("process {}", static_cast<int>(call.arguments[0]));
  }
  const auto fd = awaited_descriptor(call, sample);
  if (!fd || !wait.object.empty()) return;
  const OpenFile file = name_descriptor(*fd);
  wait.object = file.name.empty() ? fmt::format("descriptor {}", *fd) : file.name;
  if (wait.kind == WaitKind::descriptor) wait.kind = file.kind;
}

}  // namespace

std::optional<int> awaited_descriptor(const CallInProgress& call, const PerfSample& sample) {
  if (call.call->name != "poll" && call.call->name != "ppoll") return call.descriptor();
  // A client waits for its one socket like this, with the list on its stack.
  const auto entry =
      call.arguments[1] == 1 ? stack_copy_of(sample).word_at(call.arguments[0]) : std::nullopt;
  return entry ? std::optional(static_cast<int>(*entry)) : std::nullopt;
}

void describe_wait(OutsideWait& wait, const CallInProgress* call, const PerfSample& sample,
                   Tasks& tasks, const std::function<OpenFile(int)>& name_descriptor) {
  tasks.unwind(wait.begin.pid, sample, wait.stack);
  if (call != nullptr && call->call != nullptr)
    return describe_call(wait, *call, sample, tasks, name_descriptor);
  if (!wait.call.empty()) return;
  // Outside a system call, a thread blocks for a page from disk, or is stopped.
  wait.call = call != nullptr ? "fault_or_stop" : "unknown";
  wait.kind = call != nullptr ? WaitKind::file : WaitKind::descriptor;
}

Record WaitWriter::begin_of(const OutsideWait& wait) {
  draft_.start(wait_head(Kind::begin));
  draft_.add_text("call", wait.call);
  draft_.add_text("wait", model::name_of_wait(wait.kind));
  draft_.add_text("object", wait.object);
  if (wait.address != 0) draft_.add_address("lock", wait.address);
  if (wait.waker) draft_.add("waker_tid", wait.waker->tid);
  if (wait.waker && wait.waker->pid != wait.begin.pid) draft_.add("waker_pid", wait.waker->pid);
  draft_.add_text("waker", wait.outside_waker);
  if (wait.began_earlier) draft_.add("began_earlier", true);
  if (wait.is_polled) draft_.add("polled", true);
  Record record{.span = static_cast<std::uint32_t>(wait.begin.time)};
  draft_.finish(record);
  static const Frame& unknown = intern(Frame{.function = "[unknown]"});
  const Frame* const only = &unknown;
  record.stack = stack_.set(wait.stack.frames.empty() ? model::Frames(&only, 1) : wait.stack.frames,
                            !wait.stack.is_whole);
  return record;
}

void WaitWriter::write(const OutsideWait& wait, int error, Sink& sink) {
  ++count_;
  Record record = begin_of(wait);
  tasks_.emit(wait.begin, Tasks::Writer::waits, record, sink);
  draft_.start(wait_head(Kind::end));
  draft_.add("result", std::int32_t{error});
  draft_.finish(record);
  record.stack = nullptr;
  tasks_.emit({wait.begin.pid, wait.begin.tid, wait.end}, Tasks::Writer::waits, record, sink);
}

void WaitWriter::show(const OutsideWait& wait, Sink& sink) {
  tasks_.show(wait.begin, Tasks::Writer::waits, begin_of(wait), sink);
}

void WaitWriter::show_still_waiting(const ThreadMoment& at, Sink& sink) {
  static const EventType& type = intern(EventType{.name = detail::addons::kStillWaiting});
  tasks_.show(at, Tasks::Writer::waits, {.type = &type}, sink);
}

}  // namespace lookback::sources
