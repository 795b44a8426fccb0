#include "runtime/exit.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <sys/auxv.h>

#include <cstdlib>

#include "ring/files.hpp"
#include "runtime/evidence.hpp"
#include "runtime/system.hpp"

// Weak, so that a static program doesn't get the dynamic loader.
#pragma weak dlsym
#pragma weak dladdr

// NOLINTBEGIN(readability-identifier-naming, readability-redundant-declaration)
// Weak, because musl has none.
extern "C" [[gnu::weak, gnu::visibility("default")]] int on_exit(void (*)(int, void*),
                                                                 void*) noexcept;
// NOLINTEND(readability-identifier-naming, readability-redundant-declaration)

// NOLINTNEXTLINE(readability-identifier-naming): the linker's name for this module's ELF header
extern "C" [[gnu::weak, gnu::visibility("hidden")]] const char __ehdr_start[];

namespace lookback::runtime {
namespace {

// Only on_exit() learns the status, and only a destructor is sure to come after the program's own,
// which may yet crash. Their order depends on how the library is linked: the later one acts.
std::atomic<std::uint32_t> exit_status;
std::atomic<bool> destructors_ran;

void finish_if_last() noexcept {
  const ring::KeepErrno keep;
  if (Process* const process = existing_process()) apply_earlier_exit(*process);
}

void on_exit_called(int status, void* /*unused*/) noexcept {
  tell_of_exit();
  exit_status.store(ring::kExited | (static_cast<std::uint32_t>(status) & 0xFF));
  finish_if_last();
}

[[gnu::destructor(101)]] void after_destructors() noexcept {
  destructors_ran.store(true);
  // musl tells nobody the status. Where it would matter, the buffer stays, as it does after _exit.
  if (const Process* const process = existing_process();
      !runs_on_glibc() && process != nullptr &&
      !is_kept(process->configuration->keep, EXIT_FAILURE)) {
    exit_status.store(ring::kExited);
  }
  finish_if_last();
}

bool is_main_program() noexcept {
  return getauxval(AT_PHDR) - reinterpret_cast<std::uintptr_t>(__ehdr_start) < ring::page_size();
}

}  // namespace

void watch_for_exit() noexcept {
  if (!runs_on_glibc()) return;
  if (&on_exit != nullptr) return void(on_exit(on_exit_called, nullptr));
  // A weak reference takes nothing out of a static glibc, but it gives these the status too.
  void (*const handler)(void*, int) = [](void*, int status) { on_exit_called(status, nullptr); };
  abi::__cxa_atexit(reinterpret_cast<void (*)(void*)>(reinterpret_cast<void (*)()>(handler)),
                    nullptr, nullptr);
}

namespace {

void apply_exit(Process& process, std::uint32_t status) noexcept {
  // The program's handler of a fatal signal has called exit().
  if (process.profile().fatal_signal.load() != 0) return;
  process.header().exited.store(status);
  if (is_confined() && process.stage.load() == Process::Stage::provisional) return;
  ring::Link* const consumer = process.rings[0].consumer();
  if (consumer != nullptr) ring::ring_doorbell(*consumer);
  // The `record` above us may not have found the file yet. It removes it once it is drained.
  const bool is_awaited = consumer != nullptr && consumer != &process.header().link;
  if (!is_awaited && !is_kept(process.configuration->keep, status % ring::kExited)) {
    process.buffer.remove();
  }
}

}  // namespace

void apply_earlier_exit(Process& process) noexcept {
  const std::uint32_t status = exit_status.load();
  if (status != 0 && destructors_ran.load()) apply_exit(process, status);
}

void note_immediate_exit(int status) noexcept {
  tell_of_exit();
  Process* const process = existing_process();
  if (process == nullptr) return;
  if (has_profile_library() && !is_confined()) {
    // A vfork child shares its parent's memory.
    if (static_cast<std::uint32_t>(getpid()) != process->pid) return;
    // Shells end this way, and a build would otherwise leave thousands of buffers.
    if (process->stage.load() == Process::Stage::provisional)
      apply_exit(*process, ring::kExited | (static_cast<std::uint32_t>(status) & 0xFF));
  }
  process->profile().immediate_status.store(static_cast<std::uint8_t>(status));
  // A handler of the program's own may end it this way after a crash.
  ring::Ending none = ring::Ending::unknown;
  process->header().ending.compare_exchange_strong(
      none, (status & 0xFF) == 0 ? ring::Ending::success : ring::Ending::failure);
}

void stay_loaded() noexcept {
  Dl_info self{};
  if (is_main_program() || &dladdr == nullptr || &dlsym == nullptr ||
      dladdr(&exit_status, &self) == 0) {
    return;
  }
  // Linking a static program draws a warning if anything in it names dlopen.
  if (const auto reopen = reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_DEFAULT, "dlopen"))) {
    reopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  }
}

}  // namespace lookback::runtime
