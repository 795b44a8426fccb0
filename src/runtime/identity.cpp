#include "runtime/identity.hpp"

#include <pthread.h>
#include <sys/utsname.h>

#include <array>
#include <optional>

#include "filter/quantity.hpp"
#include "ring/bytes.hpp"
#include "runtime/evidence.hpp"
#include "runtime/system.hpp"

namespace lookback::runtime {
namespace {

// In a page that any real fork wipes, also one that skips the handlers.
std::atomic<pid_t*> owner_of_memory;

std::uint64_t hash_of(std::array<std::uint64_t, 3> words) noexcept {
  return ring::checksum(std::as_bytes(std::span(words)), ring::kMagic);
}

// When a process started, in the kernel's ticks. An exec doesn't change it.
std::optional<std::uint64_t> start_time(std::uint32_t pid) noexcept {
  FileName path;
  path.add("/proc/");
  // A /proc from another namespace has other numbers, but still knows "self".
  pid == static_cast<std::uint32_t>(getpid()) ? path.add("self") : path.add_number(pid);
  char bytes[512];
  std::string_view status = File(AT_FDCWD, path.add("/stat").c_str(), O_RDONLY).read(bytes);
  // The name in parentheses may hold anything. The start time is the 20th field after it.
  status = filter::slice(status, status.rfind(')') + 1, status.size());
  std::string_view field;
  for (int count = 0; count < 20; ++count) {
    filter::take(status, ' ');
    field = filter::take_while(status, [](char c) { return c != ' '; });
  }
  return filter::parse_size(field);
}

}  // namespace

// The kernel defines a thread's clock id as its inverted id, above three bits of flags.
std::uint32_t tid_known_to_libc(pthread_t thread) noexcept {
  clockid_t clock = -1;
  pthread_getcpuclockid(thread, &clock);
  return static_cast<std::uint32_t>(~(clock >> 3));
}

void note_owner_of_memory() noexcept {
  if (is_confined()) return;
  pid_t* owner = owner_of_memory.load();
  if (owner == nullptr) {
    owner = map_private<pid_t>();
    if (owner == nullptr || madvise(owner, sizeof *owner, MADV_WIPEONFORK) != 0) return;
  }
  *owner = getpid();
  owner_of_memory.store(owner);
}

void identify(ring::Identity& identity) noexcept {
  const pid_t* const owner = owner_of_memory.load();
  identity.pid = static_cast<std::uint32_t>(owner != nullptr && *owner != 0 ? *owner : getpid());
  identity.created = ring::read_clock();
  identity.epoch_offset = ring::read_clock(CLOCK_REALTIME) - identity.created;
  struct stat space {};
  identity.pid_namespace = stat("/proc/self/ns/pid", &space) == 0 ? space.st_ino : 0;
  identity.nonce = hash_of({static_cast<std::uint64_t>(identity.created.count()),
                            identity.pid_namespace, own_tid(identity.pid)});
  identity.process = hash_of(
      {identity.pid, identity.pid_namespace, start_time(identity.pid).value_or(identity.nonce)});
  // A server that sets its title writes over argv[0], and the short name then starts in mid-word.
  const char* name = program_invocation_short_name;
  if (const char* const whole = program_invocation_name;
      whole != nullptr && name > whole && name <= whole + std::strlen(whole) && name[-1] != '/') {
    name = whole;
  }
  ring::set_text(identity.name, name != nullptr ? name : "");
  if (utsname machine{}; uname(&machine) == 0) {
    ring::set_text(identity.host, ring::text_in(machine.nodename));
  }
}

// The kernel's answer is wrong in a vfork child and under a seccomp filter that refuses the call.
// The C library's is wrong after a raw clone.
std::uint32_t own_tid(std::uint32_t pid) noexcept {
  const std::uint32_t known = tid_known_to_libc(pthread_self());
  const long asked = syscall(SYS_gettid);
  return asked == known || asked <= 0 || static_cast<std::uint32_t>(getpid()) != pid
             ? known
             : static_cast<std::uint32_t>(asked);
}

}  // namespace lookback::runtime
