#include "runtime/exit.hpp"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <cstdlib>

#include "ring/files.hpp"

// Weak, so that a static program doesn't get the dynamic loader.
#pragma weak dlsym
#pragma weak dladdr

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
  exit_status.store(ring::kExited | (static_cast<std::uint32_t>(status) & 0xFF));
  finish_if_last();
}

[[gnu::destructor(101)]] void after_destructors() noexcept {
  destructors_ran.store(true);
  finish_if_last();
}

bool is_main_program() noexcept {
  return getauxval(AT_PHDR) - reinterpret_cast<std::uintptr_t>(__ehdr_start) < ring::page_size();
}

}  // namespace

void watch_for_exit() noexcept { on_exit(on_exit_called, nullptr); }

void apply_earlier_exit(Process& process) noexcept {
  const std::uint32_t status = exit_status.load();
  if (status == 0 || !destructors_ran.load()) return;
  process.header().exited.store(status);
  ring::Link* const consumer = process.rings[0].consumer();
  if (consumer != nullptr) ring::ring_doorbell(*consumer);
  // The `record` above us may not have found the file yet. It removes it once it is drained.
  const bool is_awaited = consumer != nullptr && consumer != &process.header().link;
  if (!is_awaited && !is_kept(process.configuration->keep, status % ring::kExited)) {
    process.buffer.remove();
  }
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
