#include "sources/branches/tracee.hpp"

#if defined(__x86_64__) && LOOKBACK_HAS_ZYDIS
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstddef>

#include "base/bytes.hpp"
#include "sources/perf/system.hpp"

namespace lookback::sources {
namespace {

constexpr std::size_t kDebugControl = 7;

bool set_debug_register(int tid, std::size_t number, std::uint64_t value) {
  return ::ptrace(PTRACE_POKEUSER, tid, offsetof(user, u_debugreg) + number * sizeof value,
                  value) == 0;
}

constexpr std::uint64_t bit_of_signal(int signal) { return std::uint64_t{1} << (signal - 1); }

}  // namespace

std::optional<Registers> Tracee::registers() const {
  Registers values{};
  if (::ptrace(PTRACE_GETREGS, tid_, nullptr, &values) != 0) return std::nullopt;
  return values;
}

ByteView Tracee::read(std::uint64_t address, std::span<std::byte> room) const {
  const iovec here{room.data(), room.size()};
  const iovec there{reinterpret_cast<void*>(address), room.size()};
  if (const ssize_t size = ::process_vm_readv(tid_, &here, 1, &there, 1, 0); size > 0) {
    return room.first(static_cast<std::size_t>(size));
  }
  // Code that may only be executed, or a sandbox without that call.
  std::size_t size = 0;
  for (; size + sizeof address <= room.size(); size += sizeof address) {
    const auto word = read_word(address + size);
    if (!word) break;
    base::store(&room[size], *word);
  }
  return room.first(size);
}

std::optional<std::uint64_t> Tracee::read_word(std::uint64_t address) const {
  errno = 0;
  const long word = ::ptrace(PTRACE_PEEKDATA, tid_, address, nullptr);
  return errno == 0 ? std::optional(static_cast<std::uint64_t>(word)) : std::nullopt;
}

int Tracee::signal_code() const {
  siginfo_t info{};
  ::ptrace(PTRACE_GETSIGINFO, tid_, nullptr, &info);
  return info.si_code;
}

int Tracee::other_tid() const {
  unsigned long message = 0;
  ::ptrace(PTRACE_GETEVENTMSG, tid_, nullptr, &message);
  return static_cast<int>(message);
}

std::uint64_t Tracee::active_sequence() {
  // PTRACE_GET_RSEQ_CONFIGURATION, whose answer starts with the address of the thread's struct
  // rseq.
  constexpr int kGetConfiguration = 0x420F;
  constexpr std::uint64_t kDescriptorOffset = 8;
  if (!sequence_area_) {
    std::uint64_t area = 0;
    ::syscall(SYS_ptrace, kGetConfiguration, tid_, sizeof area, &area);
    sequence_area_ = area;
  }
  return *sequence_area_ != 0 ? read_word(*sequence_area_ + kDescriptorOffset).value_or(0) : 0;
}

bool Tracee::break_at(std::span<const std::uint64_t> addresses) {
  std::uint64_t enabled = 0;
  bool is_set = true;
  for (std::size_t at = 0; is_set && at < addresses.size(); ++at) {
    is_set = addresses_.at(at) == addresses[at] || set_debug_register(tid_, at, addresses[at]);
    if (!is_set) break;
    addresses_[at] = addresses[at];
    enabled |= std::uint64_t{1} << 2 * at;
  }
  if (enabled != enabled_ && !set_debug_register(tid_, kDebugControl, enabled)) return false;
  enabled_ = enabled;
  return is_set;
}

void Tracee::resume(int request, int signal) const {
  ::ptrace(static_cast<decltype(PTRACE_CONT)>(request), tid_, nullptr, long{signal});
}

void Tracee::detach(int signal) {
  break_at({});
  resume(PTRACE_DETACH, signal);
}

void Tracee::interrupt() const { resume(PTRACE_INTERRUPT); }

bool Tracee::has_handler_for(int signal) const {
  return (status_number(tid_, "SigCgt", 16) & bit_of_signal(signal)) != 0;
}

bool Tracee::has_trap_pending() const {
  const std::uint64_t due = status_number(tid_, "SigPnd", 16) & ~status_number(tid_, "SigBlk", 16);
  return (due & bit_of_signal(SIGTRAP)) != 0;
}

std::uint64_t Tracee::times_asleep() const {
  return status_number(tid_, "voluntary_ctxt_switches", 10);
}

}  // namespace lookback::sources
#endif
