#include "runtime/modules.hpp"

#include <sched.h>

#include "runtime/sites.hpp"

namespace lookback::runtime {
namespace {

// The sites of any further modules are listed once they are reached.
constexpr std::uint32_t kMaxModules = 1024;
std::atomic<const lookback_v1_module*> modules[kMaxModules];
std::atomic<std::uint32_t> modules_used;

void describe_module(Process& process, const lookback_v1_module& module) noexcept {
  for (const std::int32_t* entry = module.begin; entry != module.end; ++entry) {
    describe(process,
             *reinterpret_cast<const Site*>(reinterpret_cast<std::intptr_t>(entry) + *entry));
  }
}

}  // namespace

void describe_modules(Process& process) noexcept {
  process.is_reading_modules.store(true);
  for (std::uint32_t at = 0; at < modules_used.load(); ++at) {
    if (const lookback_v1_module* module = modules[at].load()) describe_module(process, *module);
  }
  process.is_reading_modules.store(false);
}

}  // namespace lookback::runtime

// Each file that includes the header calls these, under the dynamic loader's lock.

void lookback_v1_add_module(lookback_v1_module* module) noexcept {
  using namespace lookback::runtime;
  [[maybe_unused]] const lookback::ring::Uninstrumented unwatched;
  if (module->users++ != 0 || module->begin == module->end) return;
  for (std::uint32_t at = 0; at < kMaxModules; ++at) {
    const lookback_v1_module* none = nullptr;
    if (!modules[at].compare_exchange_strong(none, module)) continue;
    lookback::ring::raise_to(modules_used, at + 1);
    break;
  }
  if (Process* const process = existing_process()) describe_module(*process, *module);
}

void lookback_v1_remove_module(lookback_v1_module* module) noexcept {
  using namespace lookback::runtime;
  if (--module->users != 0) return;
  for (std::uint32_t at = 0; at < modules_used.load(); ++at) {
    if (modules[at].load() == module) modules[at].store(nullptr);
  }
  // The table is about to be unmapped. This is no call site, so it may wait.
  const Process* const process = existing_process();
  while (process != nullptr && process->is_reading_modules.load()) sched_yield();
}
