// Evidence is what the process records about itself when it is profiled: usage, waits, sends,
// samples and its death.
//
// All of it is stored as records of one event type, so that the ring and older readers need to know
// nothing about it. The values are:
//
//   u8 Evidence | head | object | addresses | modules        (the last four with a u32 size)
//
// The head is one of the structures below. A later version may add members at its end. The reader
// turns each record into the public one of its kind: see buffer/evidence.hpp.
#pragma once

#include <cstdint>
#include <string_view>

#include <lookback/detail/waits.hpp>

#include "ring/layout.hpp"

namespace lookback::ring {

inline constexpr std::string_view kEvidenceName = "lookback.evidence";
inline constexpr std::string_view kEvidenceChannel = "lookback.profile";

enum class Evidence : std::uint8_t { usage, wait, release, sample, death, send };

// What a thread did between two readings.
struct UsageHead {
  Nanos since;
  Nanos until;
  Nanos cpu;
  Nanos system;  // the part of `cpu` in the kernel, which is counted in whole ticks
  Nanos queued;  // at least this long, it was ready to run and had no CPU
  std::uint32_t voluntary_switches;
  std::uint32_t involuntary_switches;
  std::uint32_t minor_faults;
  std::uint32_t major_faults;
};

using lookback::detail::waits::is_at_address;
using lookback::detail::waits::is_lock;
using lookback::detail::waits::WaitKind;

struct BlockingCall {
  std::string_view name;
  WaitKind kind;
};

// A buffer stores positions in this list, so new calls go at its end.
inline constexpr BlockingCall kBlockingCalls[] = {
    {"pthread_mutex_lock", WaitKind::mutex},
    {"pthread_rwlock_rdlock", WaitKind::read},
    {"pthread_rwlock_wrlock", WaitKind::write},
    {"pthread_cond_wait", WaitKind::condition},
    {"read", WaitKind::descriptor},
    {"pread", WaitKind::descriptor},
    {"readv", WaitKind::descriptor},
    {"preadv", WaitKind::descriptor},
    {"write", WaitKind::descriptor},
    {"pwrite", WaitKind::descriptor},
    {"writev", WaitKind::descriptor},
    {"pwritev", WaitKind::descriptor},
    {"sendfile", WaitKind::descriptor},
    {"splice", WaitKind::descriptor},
    {"fflush", WaitKind::descriptor},
    {"recv", WaitKind::socket},
    {"recvfrom", WaitKind::socket},
    {"recvmsg", WaitKind::socket},
    {"recvmmsg", WaitKind::socket},
    {"send", WaitKind::socket},
    {"sendto", WaitKind::socket},
    {"sendmsg", WaitKind::socket},
    {"sendmmsg", WaitKind::socket},
    {"accept", WaitKind::socket},
    {"connect", WaitKind::socket},
    {"open", WaitKind::file},
    {"fopen", WaitKind::file},
    {"rename", WaitKind::file},
    {"unlink", WaitKind::file},
    {"fsync", WaitKind::file},
    {"fdatasync", WaitKind::file},
    {"sync_file_range", WaitKind::file},
    {"syncfs", WaitKind::file},
    {"sync", WaitKind::file},
    {"msync", WaitKind::file},
    {"ftruncate", WaitKind::file},
    {"fallocate", WaitKind::file},
    {"copy_file_range", WaitKind::file},
    {"flock", WaitKind::file_lock},
    {"lockf", WaitKind::file_lock},
    {"fcntl", WaitKind::file_lock},
    {"poll", WaitKind::poll},
    {"select", WaitKind::poll},
    {"epoll_wait", WaitKind::poll},
    {"io_uring_enter", WaitKind::poll},
    {"io_getevents", WaitKind::poll},
    {"sleep", WaitKind::sleep},
    {"usleep", WaitKind::sleep},
    {"nanosleep", WaitKind::sleep},
    {"clock_nanosleep", WaitKind::sleep},
    {"pause", WaitKind::signal},
    {"sigsuspend", WaitKind::signal},
    {"sigwait", WaitKind::signal},
    {"waitpid", WaitKind::child},
    {"system", WaitKind::child},
    {"pclose", WaitKind::child},
    {"sem_wait", WaitKind::semaphore},
    {"semop", WaitKind::semaphore},
    {"futex", WaitKind::futex},
    {"pthread_join", WaitKind::join},
    {"pthread_barrier_wait", WaitKind::barrier},
    {"msgrcv", WaitKind::queue},
    {"msgsnd", WaitKind::queue},
    {"mq_receive", WaitKind::queue},
    {"mq_send", WaitKind::queue},
    {"getaddrinfo", WaitKind::host_name},
};

enum class Call : std::uint8_t {};

// A name that is not in the list doesn't compile.
consteval Call call_named(std::string_view name) {
  std::uint8_t index = 0;
  while (kBlockingCalls[index].name != name) ++index;
  return Call{index};
}

constexpr WaitKind kind_of(Call call) noexcept {
  return kBlockingCalls[static_cast<std::uint8_t>(call)].kind;
}

constexpr bool is_sending(Call call) noexcept {
  return call == call_named("write") || call == call_named("writev") ||
         call == call_named("sendfile") ||
         (call >= call_named("send") && call <= call_named("sendmmsg"));
}

constexpr bool is_receiving(Call call) noexcept {
  return call == call_named("read") || call == call_named("readv") ||
         (call >= call_named("recv") && call <= call_named("recvmmsg"));
}

inline constexpr std::uint64_t kNoTarget = UINT64_MAX;

// One end of a socket or a pipe. The object of its record is then three texts with a NUL between
// them: its name, and the socket's own and remote address.
struct ConnectionHead {
  enum class Is : std::uint8_t { nothing, pipe, local_socket, network_socket };
  // Who last wrote to it, for a wait.
  enum class Asker : std::uint8_t { nobody, this_thread, others };

  std::uint64_t inode;
  std::uint32_t peer_pid;  // of a local socket, or 0
  Is is;
  Asker asker;
  std::uint8_t reserved[2];
};

// The record's own time is the wait's end.
struct WaitHead {
  Nanos since;
  Nanos unrecorded;  // in earlier idle waits at this place, which have no record
  std::uint64_t target;
  std::uint32_t other_tid;  // of a lock, its holder at the start. Otherwise who ended the wait
  std::int32_t error;       // 0 if the call succeeded
  Call call;
  WaitKind kind;
  std::uint8_t reserved[2];
  std::uint32_t woken_ago = 0;  // microseconds from the waker's signal to the record, or 0
  ConnectionHead connection{};  // of a wait to receive
};

// A write that may have ended a long wait at the other end.
struct SendHead {
  Nanos at;
  Nanos asked_at;  // when the request that this answers was read, or 0
  std::uint32_t asked_tid;
  std::uint32_t reserved;
  ConnectionHead connection;
};

// A thread gives up a lock that another has waited for.
struct ReleaseHead {
  std::uint64_t lock;
};

struct SampleHead {
  Nanos cpu;  // that it stands for
};

struct DeathHead {
  std::uint64_t address;  // of a fault
  std::int32_t signal;
  std::int32_t code;  // si_code
};

static_assert(sizeof(UsageHead) == 56 && sizeof(WaitHead) == 56 && sizeof(SendHead) == 40 &&
              sizeof(DeathHead) == 16);

}  // namespace lookback::ring
