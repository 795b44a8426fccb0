// Threads that reach their first sites together each make a buffer, and one wins. So none waits.
#include "runtime/process.hpp"

#include <pthread.h>

#include "ring/sanitizer.hpp"
#include "runtime/code_modules.hpp"
#include "runtime/contexts.hpp"
#include "runtime/exit.hpp"
#include "runtime/identity.hpp"
#include "runtime/modules.hpp"
#include "runtime/panic.hpp"
#include "runtime/thread.hpp"
#include "runtime/warning.hpp"
#include "settings/switches.hpp"

namespace lookback::runtime {

std::atomic<Process*> the_process;

namespace {

std::atomic<const Configuration*> the_configuration;
std::atomic<bool> is_impossible;
// Outlives a fork, unlike the Process that it belongs to.
std::atomic<const std::uint32_t*> latest_switches;

// Returns 0, EALREADY if another came first, or why it failed.
int configure_once(const lookback_options* options) noexcept {
  if (the_configuration.load() != nullptr) return EALREADY;
  auto* const mine = map_private<Configuration>();
  if (mine == nullptr) return ENOMEM;
  const Configuration* none = nullptr;
  const bool sound = configure(*mine, options);
  if (sound && the_configuration.compare_exchange_strong(none, mine)) return 0;
  munmap(mine, sizeof *mine);
  return sound ? EALREADY : EINVAL;
}

// The kernel stops using a counter that drifts between CPUs or changes its rate.
bool use_counter(ClockChoice choice) noexcept {
#if defined(__x86_64__) || defined(__aarch64__)
  if (choice != ClockChoice::automatic) return choice == ClockChoice::counter;
  char bytes[32];
  const File file(AT_FDCWD, "/sys/devices/system/clocksource/clocksource0/current_clocksource",
                  O_RDONLY);
  return filter::is_one_of(filter::trim(file.read(bytes)), "tsc arch_sys_counter");
#else
  (void)choice;
  return false;
#endif
}

// Sites in a child still point at the parent's switches. Zeros there make each of them ask again.
void forget_parents_switches(const Process* parent) noexcept {
  const std::uint32_t* const switches = latest_switches.load();
  if (switches != nullptr && the_process.load() == parent) {
    map_private(ring::kDirectoryOffset - ring::kSwitchesOffset,
                const_cast<std::uint32_t*>(switches));
  }
}

void prefault(Process& process) noexcept {
  for (std::uint32_t index = 0; index < process.channel_count; ++index) {
    ring::Ring& ring = process.rings[index];
    if (!ring::back(&ring.lane(0), ring::kLanes * sizeof(ring::Lane)) ||
        !ring::back(ring.at(0).data, std::uint64_t{ring.count()} * ring.sub_buffer_size())) {
      return;
    }
    ring.channel().prefaulted = ring.count();
  }
}

bool build(Process& process, const Configuration& configuration) noexcept {
  const bool counter = use_counter(configuration.clock);
  const auto earlier = ring::Timeline::read_both(counter);
  process.configuration = &configuration;
  if (!process.buffer.create(configuration)) return false;

  ring::Header& header = process.header();
  ring::Control* const control = process.buffer.error() == 0 ? process.buffer.control() : nullptr;
  header.identity.counter_clock = counter ? 1 : 0;
  process.pid = header.identity.pid;
  process.channel_count = header.identity.channel_count;
  process.switches = reinterpret_cast<const std::uint32_t*>(&process.catalog().switch_of({}));
  for (std::uint32_t index = 0; index < process.channel_count; ++index) {
    if (!process.rings[index].attach(header, index, process.buffer.mapper(),
                                     control != nullptr ? &control->link : nullptr)) {
      return false;
    }
  }
  ring::Bytes recorders_rules;
  if (control != nullptr) {
    recorders_rules = {control->rules,
                       std::min<std::size_t>(control->rules_size, sizeof control->rules)};
  }
  if (!settings::set_rules(header, {configuration.rules, configuration.rules_size},
                           recorders_rules)) {
    return false;
  }
  announce_app_contexts(process);
  process.timeline.begin(counter, earlier, header.active);
  process.stage.store(Process::Stage::elected);
  return true;
}

// Any thread does this before it records, since the winner may have stopped.
Process* announce(Process& process) noexcept {
  if (process.stage.load() == Process::Stage::announced) return &process;
  latest_switches.store(process.switches);
  process.header().ready.store(1);
  LOOKBACK_TEST_POINT("setup.ready");
  if (ring::Control* control = process.buffer.control()) {
    control->births.fetch_add(1);
    ring::ring_doorbell(control->link);
  }
  process.stage.store(Process::Stage::announced);
  return &process;
}

void finish_setting_up(Process& process) noexcept {
  const Configuration& configuration = *process.configuration;
  process.buffer.report_failure(configuration);
  process.buffer.leave_control_to_children();
  if (configuration.panic != 0) install_panic_handlers();
  if (configuration.prefault) prefault(process);
  note_program_path();
  describe_modules(process);
  process.buffer.tidy_folder();
  apply_earlier_exit(process);
}

void in_forked_child() noexcept {
  const ring::KeepErrno keep;
  note_owner_of_memory();
  Process* const parent = the_process.load();
  if (parent == nullptr) return;
  if (parent->stage.load() != Process::Stage::wiped) {
    // Either an earlier handler has set up the child, or this system doesn't wipe on fork.
    if (parent->pid == static_cast<std::uint32_t>(getpid())) return;
    map_private<Process>(sizeof(Process), parent);
  }
  forget_parents_switches(parent);
}

// What may call malloc or take a lock is done here, and not at a call site.
[[gnu::constructor(101)]] void on_load() noexcept {
  const ring::KeepErrno keep;
  remember_control_variable();
  remember_stderr();
  note_owner_of_memory();
  make_thread_key();
  stay_loaded();
  watch_for_exit();
  pthread_atfork(nullptr, nullptr, in_forked_child);
}

}  // namespace

[[gnu::noinline, gnu::cold]] Process* set_up() noexcept {
  if (const Configuration* known = the_configuration.load();
      (known != nullptr && known->off) || is_impossible.load()) {
    return nullptr;
  }
  const ring::KeepErrno keep;
  const SignalsBlocked blocked;
  // A hook on mmap or the like may have led back here.
  if (this_thread.is_setting_up) return nullptr;
  const Raised setting_up(this_thread.is_setting_up);
  configure_once(nullptr);
  const Configuration* const configuration = the_configuration.load();
  if (configuration == nullptr || configuration->off) return nullptr;

  Process* before = the_process.load();
  if (before != nullptr && before->stage.load() != Process::Stage::wiped) return announce(*before);
  forget_parents_switches(before);

  auto* const mine = map_private<Process>();
  if (mine != nullptr) {
    madvise(mine, sizeof *mine, MADV_WIPEONFORK);
    madvise(mine, sizeof *mine, MADV_NOHUGEPAGE);
    const bool built = build(*mine, *configuration);
    LOOKBACK_TEST_POINT("setup.built");
    if (built && the_process.compare_exchange_strong(before, mine)) {
      LOOKBACK_TEST_POINT("setup.elected");
      finish_setting_up(*announce(*mine));
      return mine;
    }
    if (!built) mine->buffer.report_failure(*configuration);
    mine->buffer.discard();
    munmap(mine, sizeof *mine);
  }
  if (Process* const winner = existing_process()) return announce(*winner);
  is_impossible.store(true);
  return nullptr;
}

}  // namespace lookback::runtime

int lookback_start(const lookback_options* options) noexcept {
  using namespace lookback::runtime;
  [[maybe_unused]] const lookback::ring::Uninstrumented unwatched;
  const lookback::ring::KeepErrno keep;
  const SignalsBlocked blocked;
  // A forked child has its parent's options, but no buffer yet.
  const bool had_buffer = existing_process() != nullptr;
  const int configured = configure_once(options);
  if (configured != 0 && configured != EALREADY) return configured;
  const Process* const process = current_process();
  if (process == nullptr) return is_impossible.load() ? ENOMEM : 0;
  return had_buffer || (configured == EALREADY && options != nullptr) ? EALREADY
                                                                      : process->buffer.error();
}
