// Typed views of the built-in records.
//
// A trace stores a switch or a lock wait like any other event, as a name and fields. What a type
// stands for, and where its fields are, is worked out once, when it is interned. A type has a role
// only if it has every field that the role needs, and a field that may be absent is optional in the
// view, so nothing that is missing reads as 0. Each view is empty for a record of another role.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include <lookback/detail/waits.hpp>
#include <lookback/record.hpp>
#include <string>

#include "model/builtin.hpp"

namespace lookback::model {

enum class Role : std::uint8_t {
  none,  // the program's own
  loss,
  sched,
  exit,  // of a thread
  sample,
  throttled,
  wait,           // the begin or the end of a wait, or both together
  release,        // of a lock that a thread waits for
  still_waiting,  // the process or its recording ends here, with waits that have not
  alloc,
  free,
  call,  // the entry or the exit of a function that was built with -finstrument-functions
  branch,
  usage,
  death,
  outlier,      // the records that follow were kept after the ring had overwritten them
  send,         // a write to a socket or a pipe
  resume,       // the begin of a LOOKBACK_RESUME, or the whole of it
  trace,        // likewise of a LOOKBACK_TRACE
  traceparent,  // a header is sent on
};

// What intern() gives: the public type, and what has been found out about it.
struct InternedType : EventType {
  static constexpr std::size_t kKeys = 48;

  InternedType(EventType type, std::uint32_t number);

  Role role = Role::none;
  std::uint32_t name_number;                 // equal for types of equal name
  std::array<std::uint8_t, kKeys> places{};  // of the built-in fields, from 1; 0 if absent
};

inline Role role_of(const EventType& interned) {
  return static_cast<const InternedType&>(interned).role;
}
inline Role role_of(const Record& record) { return role_of(*record.type); }
inline std::uint32_t name_number_of(const EventType& interned) {
  return static_cast<const InternedType&>(interned).name_number;
}

struct Switch {
  SchedState state;
  std::optional<std::uint32_t> cpu;
};
std::optional<Switch> switch_of(const Record& record);
std::string_view name_of_state(SchedState state);

struct Sample {
  [[nodiscard]] bool is_in_nanoseconds() const { return event == "cpu-clock"; }
  [[nodiscard]] bool shows_cpu_use() const { return is_in_nanoseconds() || event == "cycles"; }
  [[nodiscard]] bool is_page_fault() const { return event == "page-faults"; }

  std::string_view event;
  std::uint64_t period;  // how many of the event it stands for
  std::optional<std::uint32_t> cpu;
};
std::optional<Sample> sample_of(const Record& record);

using detail::waits::is_at_address;
using detail::waits::is_lock;
using detail::waits::WaitKind;
std::string_view name_of_wait(WaitKind kind);

// One end of a socket or a pipe.
struct Connection {
  enum class Is : std::uint8_t { pipe, local_socket, network_socket };
  enum class Asker : std::uint8_t { nobody, this_thread, others };  // who last wrote to it

  Is is;
  std::uint64_t inode;
  std::string local;  // addresses; empty where there is none
  std::string remote;
  std::optional<std::uint32_t> peer_pid;
  Asker asker;
};
std::string_view name_of_connection(Connection::Is is);
std::string_view name_of_asker(Connection::Asker asker);
// Of a send, or of the begin of a wait to receive.
std::optional<Connection> connection_of(const Record& record);

struct Send {
  Time at;
  // When and by which thread the request that it answers was read.
  std::optional<Time> asked_at;
  std::uint32_t asked_tid;
};
std::optional<Send> send_of(const Record& record);

struct Resume {
  std::string_view name;  // of the span
  std::uint64_t id;
};
std::optional<Resume> resume_of(const Record& record);
// Its own name or, for a resume, that of the span that it resumes.
std::string_view span_name_of(const EventType& interned);

// What joins a Role::traceparent to the Role::trace that received it. Empty for a new trace.
std::optional<std::uint64_t> parent_id_of(const Record& record);

struct WaitBegin {
  WaitKind kind;
  std::uint64_t address;  // 0 unless is_at_address()
  // A path, a peer, or the name of a global or static variable. Empty if it has none.
  std::string_view name;
  std::string_view call;                    // empty for `record --locks`
  std::optional<std::uint32_t> holder_tid;  // or of the thread that ends the wait
  std::string_view holder_function;         // empty if unknown
  std::optional<std::uint32_t> holder_pid;  // of a lock on a file
  Duration unrecorded;  // in earlier idle waits at the same place, which have no record
  std::optional<std::uint32_t> waker_pid;  // if `holder_tid` is a thread of another process
  std::string_view outside_waker;          // "cron (412)", if the waker was not recorded
};
std::optional<WaitBegin> wait_begin_of(const Record& record);

// Of the end of a wait: whether the thread got the lock, or was signalled.
std::optional<bool> wait_succeeded(const Record& record);
// When the waker signalled, or the end's own time if that is unknown.
Time woken_at(const Record& record);

// The address of the lock that a Role::release gives up, or of the block that a Role::free does.
std::optional<std::uint64_t> released_address(const Record& record);

struct Allocation {
  std::uint64_t address;
  std::uint64_t weight;  // the bytes that it stands for
  bool is_followed;      // a record will tell when it is freed
};
std::optional<Allocation> allocation_of(const Record& record);

// What a thread did between two times.
struct Usage {
  Time from;
  Time until;
  Duration running;
  Duration system;  // the part of `running` in the kernel, which is counted in whole ticks
  Duration queued;  // at least this long, it was ready to run and had no CPU
  std::uint64_t voluntary_switches;
  std::uint64_t minor_faults;
  std::uint64_t major_faults;
};
std::optional<Usage> usage_of(const Record& record);

struct Death {
  std::string_view signal;               // "SIGSEGV"
  std::optional<std::uint64_t> address;  // of a fault
};
std::optional<Death> death_of(const Record& record);

// Its record comes one nanosecond before the first of those that it is about.
struct Outlier {
  Time from;
  std::optional<Time> until;  // empty for a span that has not ended
  // All of it is older than what the ring holds. Otherwise only its begin is.
  bool is_past;
  bool is_cut;  // some of its records or of its evidence had no room
};
std::optional<Outlier> outlier_of(const Record& record);

}  // namespace lookback::model
