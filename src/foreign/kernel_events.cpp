#include "foreign/kernel_events.hpp"

#include <sched.h>

#include <charconv>
#include <limits>
#include <optional>

#include <lookback/value.hpp>

#include "foreign/wire.hpp"

namespace lookback::foreign {
namespace {

// Nothing for a negative one too: perf gives -1 for a thread that has been reaped.
std::optional<std::uint32_t> find_id(const Values& values, std::string_view key) {
  const std::optional<Value> value = values.find(key);
  if (!value || value->as_unsigned() > std::numeric_limits<std::int32_t>::max()) return {};
  return static_cast<std::uint32_t>(value->as_unsigned());
}

std::uint32_t id_in(const Values& values, std::string_view key) {
  return find_id(values, key).value_or(0);
}

std::string_view name_in(const Values& values, std::string_view key) {
  const std::optional<Value> value = values.find(key);
  return value && value->shape() == Shape::text ? value->as_text() : std::string_view();
}

// LTTng has the ids in contexts, or for the whole trace. An exiting thread's vtid is 0.
ThreadIds ids_in_context(const Record& record, const Values& context) {
  ThreadIds ids{id_in(context, "tid"), id_in(context, "pid"), name_in(context, "procname")};
  if (ids.tid == 0) ids.tid = id_in(context, "vtid");
  ids.is_pid_uncertain = ids.pid == 0;
  if (ids.pid == 0) ids.pid = id_in(context, "vpid");
  if (ids.pid == 0) ids.pid = record.origin->pid;
  return ids;
}

// The scheduler's events have the kernel's own tids, so those win over a namespace's.
void set_kernel_tid(ThreadEvent& event, std::optional<std::uint32_t> tid) {
  if (!tid) return;
  ThreadIds& own = event.own;
  event.owner = Owner::named;
  if (own.tid != 0 && own.tid != *tid) {
    event.is_in_namespace = true;
    own.pid = 0;
  }
  own.tid = *tid;
}

void read_switch(ThreadEvent& event, const Values& fields) {
  const std::optional<Value> state = fields.find("prev_state");
  const bool is_lttng = fields.find("prev_tid").has_value();
  set_kernel_tid(event, id_in(fields, is_lttng ? "prev_tid" : "prev_pid"));
  if (const std::string_view name = name_in(fields, "prev_comm"); !name.empty()) {
    event.own.name = name;
  }
  if (!state) return;
  event.role = Role::switches;
  event.state = state->as_unsigned();
  event.subject = {id_in(fields, is_lttng ? "next_tid" : "next_pid"), 0,
                   name_in(fields, "next_comm")};
}

void set_subject(ThreadEvent& event, Role role, const ThreadIds& subject) {
  event.role = role;
  event.subject = subject;
}

void read_exit(ThreadEvent& event, std::uint32_t tid, std::string_view name) {
  if (tid == 0) return;
  set_kernel_tid(event, tid);
  set_subject(event, Role::exits, {tid, 0, name});
}

// After an exec a thread leads its process, so its tid is its pid.
void read_exec(ThreadEvent& event, std::uint32_t tid, std::uint32_t old_tid) {
  if (tid == 0) return;
  event.owner = Owner::named;
  event.own = {tid, tid, event.own.name};
  if (old_tid != tid) set_subject(event, Role::execs, {old_tid});
}

void read_lttng_event(ThreadEvent& event, std::string_view name, const Values& fields) {
  if (name == "lttng_statedump_process_state") {
    set_subject(event, Role::describes,
                {id_in(fields, "tid"), id_in(fields, "pid"), name_in(fields, "name")});
  } else if (name == "sched_process_fork") {
    if (const std::uint32_t parent = id_in(fields, "parent_tid")) {
      set_kernel_tid(event, parent);
      if (const std::uint32_t pid = id_in(fields, "parent_pid")) {
        event.own = {parent, pid, name_in(fields, "parent_comm")};
      }
    }
    set_subject(
        event, Role::forks,
        {id_in(fields, "child_tid"), id_in(fields, "child_pid"), name_in(fields, "child_comm")});
  } else if (name == "sched_process_exit") {
    read_exit(event, id_in(fields, "tid"), name_in(fields, "comm"));
  } else if (name == "sched_process_exec") {
    read_exec(event, id_in(fields, "tid"), id_in(fields, "old_tid"));
  }
}

// In the kernel's own tracepoints, every field that is called a pid holds a tid.
void read_perf_tracepoint(ThreadEvent& event, std::string_view name, const Values& fields) {
  if (name == "sched:sched_process_fork") {
    set_subject(event, Role::forks, {id_in(fields, "child_pid"), 0, name_in(fields, "child_comm")});
  } else if (name == "task:task_newtask") {
    ThreadIds child{id_in(fields, "pid"), 0, name_in(fields, "comm")};
    if (const std::optional<Value> flags = fields.find("clone_flags")) {
      const bool is_thread = (flags->as_unsigned() & CLONE_THREAD) != 0;
      child.pid = is_thread ? event.own.pid : child.tid;
    }
    set_subject(event, Role::forks, child);
  } else if (name == "sched:sched_process_exit") {
    read_exit(event, id_in(fields, "pid"), name_in(fields, "comm"));
  } else if (name == "sched:sched_process_exec") {
    read_exec(event, id_in(fields, "pid"), id_in(fields, "old_pid"));
  }
}

// `perf data convert --all` adds these. They all claim CPU 0, and belong to the thread they name.
void read_perf_task_event(ThreadEvent& event, std::string_view name, const Values& fields) {
  const Role role = name == "perf_fork"   ? Role::forks
                    : name == "perf_exit" ? Role::exits
                                          : Role::describes;
  set_subject(event, role, {id_in(fields, "tid"), id_in(fields, "pid"), name_in(fields, "comm")});
  event.owner = Owner::subject;
}

constexpr std::uint64_t kLowBits = 0xFF;
constexpr std::uint64_t kDeadOrZombie = 0x30;
constexpr std::uint64_t kOldDead = 0x40;
constexpr std::uint64_t kRawDead = 0x80;
constexpr std::uint64_t kPreempted = 0x100;
constexpr std::uint64_t kOldParked = 0x200;
constexpr std::pair kFirstWithParking{3, 9};
constexpr std::pair kFirstRenumbered{4, 14};
constexpr std::pair kUnknown{0, 0};

}  // namespace

ThreadEvent thread_event_of(const Record& record) {
  const Values context = context_of(record);
  ThreadEvent event{.is_kernel = record.origin->channel == kKernelTraceChannel,
                    .own = ids_in_context(record, context)};
  if (!event.is_kernel) return event;

  const Values fields = fields_of(record);
  event.cpu = find_id(fields, "perf_cpu").value_or(id_in(context, "cpu_id"));
  if (const std::optional<std::uint32_t> tid = find_id(fields, "perf_tid")) {
    event.own = {*tid, id_in(fields, "perf_pid")};
  } else if (event.own.tid == 0) {
    event.owner = Owner::on_cpu;
  }
  set_kernel_tid(event, find_id(fields, "common_pid"));

  const std::string_view name = record.type->name;
  if (name == "sched_switch" || name == "sched:sched_switch") {
    read_switch(event, fields);
  } else if (name == "perf_comm" || name == "perf_fork" || name == "perf_exit" ||
             name == "perf_mmap" || name == "perf_mmap2") {
    read_perf_task_event(event, name, fields);
  } else if (name.find(':') != std::string_view::npos) {
    read_perf_tracepoint(event, name, fields);
  } else {
    read_lttng_event(event, name, fields);
  }
  return event;
}

SwitchStates::SwitchStates(std::string_view release) {
  const char* const end = release.data() + release.size();
  const char* const dot = std::from_chars(release.data(), end, version_.first).ptr;
  if (dot == end || std::from_chars(dot + 1, end, version_.second).ec != std::errc()) version_ = {};
}

bool SwitchStates::is_runnable(std::uint64_t state) const {
  if (state == kOldParked) return version_ < kFirstWithParking;
  return (state & kLowBits) == 0;
}

bool SwitchStates::is_dead(std::uint64_t state) const {
  return (state & kDeadOrZombie) != 0 ||
         (state == kOldDead && version_ != kUnknown && version_ < kFirstRenumbered);
}

bool SwitchStates::may_be_dead(std::uint64_t state) const {
  return state == kRawDead || (state == kOldDead && version_ == kUnknown);
}

void SwitchStates::see(std::uint64_t state) { is_raw_ = is_raw_ || state > kPreempted; }

bool SwitchStates::was_dead(std::uint64_t state) const { return state == kOldDead || is_raw_; }

}  // namespace lookback::foreign
