// _exit() and _Exit(), which note in the buffer that the process ended on purpose.
//
// Without a signal handler a crash leaves no mark, and the kernel leaves none for these two either.
// So they get the mark, and the reaper takes a dead buffer without one for that of a crash. Both
// are weak, make no system call of their own, and go on to the definition that they hide. This file
// is an object apart, so that a program which calls them gets nothing else of the static library.
#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

// Weak, so that a static program doesn't get the dynamic loader.
#pragma weak dlsym

namespace lookback::runtime {

// See exit.hpp.
[[gnu::weak, gnu::visibility("hidden")]] void note_immediate_exit(int status) noexcept;

namespace {

using Exit = void (*)(int);

std::atomic<Exit> next_exit;

// dlsym() takes a lock, and _exit() is called from signal handlers.
[[gnu::constructor(101)]] void find_next_exit() noexcept {
  if (&dlsym != nullptr && getauxval(AT_BASE) != 0) {
    next_exit.store(reinterpret_cast<Exit>(dlsym(RTLD_NEXT, "_exit")));
  }
}

[[noreturn]] void exit_now(int status) noexcept {
  if (&note_immediate_exit != nullptr) note_immediate_exit(status);
  if (const Exit next = next_exit.load()) next(status);
  for (;;) syscall(SYS_exit_group, status);
}

}  // namespace
}  // namespace lookback::runtime

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" [[gnu::weak]] void _exit(int status) { lookback::runtime::exit_now(status); }
extern "C" [[gnu::weak]] void _Exit(int status) noexcept { lookback::runtime::exit_now(status); }
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
