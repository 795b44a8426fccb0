// Threads that reach their first sites together each make a buffer, and one wins. So none waits.
#include "runtime/process.hpp"

#include <pthread.h>

#include "ring/sanitizer.hpp"
#include "runtime/code_modules.hpp"
#include "runtime/contexts.hpp"
#include "runtime/evidence.hpp"
#include "runtime/exit.hpp"
#include "runtime/identity.hpp"
#include "runtime/modules.hpp"
#include "runtime/panic.hpp"
#include "runtime/stacks.hpp"
#include "runtime/thread.hpp"
#include "runtime/warning.hpp"
#include "settings/switches.hpp"

namespace lookback::runtime {

std::atomic<Process*> the_process;

namespace {

// One word, so that a provisional configuration is either replaced or settled, and never both.
struct Configured {
  [[nodiscard]] const Configuration* get() const noexcept {
    return reinterpret_cast<const Configuration*>(bits & ~kProvisional);
  }
  [[nodiscard]] bool is_settled() const noexcept { return bits != 0 && bits % 2 != kProvisional; }

  static constexpr std::uintptr_t kProvisional = 1;
  std::uintptr_t bits;
};

std::atomic<Configured> the_configuration;
std::atomic<bool> is_impossible;
// Outlives a fork, unlike the Process that it belongs to.
std::atomic<const std::uint32_t*> latest_switches;

// Returns 0, EALREADY if another came first, or why it failed.
int configure_once(const lookback_options* options, Asker asker) noexcept {
  Configured known = the_configuration.load();
  const auto stands = [&] { return known.is_settled() || (known.bits != 0 && options == nullptr); };
  int outcome = EALREADY;
  if (!stands()) {
    auto* const mine = map_private<Configuration>();
    if (mine == nullptr) return ENOMEM;
    const Configured fresh{reinterpret_cast<std::uintptr_t>(mine) |
                           (asker == Asker::program ? 0 : Configured::kProvisional)};
    if (!configure(*mine, options)) outcome = EINVAL;
    while (outcome == EALREADY && !stands()) {
      if (the_configuration.compare_exchange_strong(known, fresh)) return 0;
    }
    munmap(mine, sizeof *mine);
  }
  if (outcome == EALREADY && asker == Asker::program && !known.is_settled())
    the_configuration.compare_exchange_strong(known, {known.bits & ~Configured::kProvisional});
  return outcome;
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

  process.catalog_windows.attach(process.buffer.mapper());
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
  header.profile.on = configuration.profile.on;
  header.profile.available = static_cast<std::uint8_t>(configuration.available_parts);
  header.profile.threshold = static_cast<std::uint32_t>(configuration.profile.threshold.count());
  header.profile.sample_rate = static_cast<std::uint16_t>(configuration.profile.sample_rate);
  process.area.attach(header.profile, process.buffer.mapper());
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
  process.timeline.begin(counter, earlier, header);
  process.stage.store(Process::Stage::elected);
  return true;
}

// Any thread does this before it records, since the winner may have stopped.
Process* announce(Process& process, Asker asker) noexcept {
  const auto stage =
      asker == Asker::program ? Process::Stage::announced : Process::Stage::provisional;
  if (process.stage.load() >= stage) return &process;
  latest_switches.store(process.switches);
  process.header().ready.store(1);
  LOOKBACK_TEST_POINT("setup.ready");
  if (ring::Control* control = process.buffer.control()) {
    control->births.fetch_add(1);
    ring::ring_doorbell(control->link);
  }
  ring::raise_to(process.stage, stage);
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

// Returns false if no buffer could be made. Another thread's may have been elected in either case.
bool build_in_place_of(Process* before, bool is_provisional, const Configuration& configuration,
                       Asker asker) noexcept {
  if (!is_provisional) forget_parents_switches(before);
  auto* const mine = map_private<Process>();
  if (mine == nullptr) return false;
  madvise(mine, sizeof *mine, MADV_WIPEONFORK);
  const bool built = build(*mine, configuration);
  LOOKBACK_TEST_POINT("setup.built");
  if (built && the_process.compare_exchange_strong(before, mine)) {
    LOOKBACK_TEST_POINT("setup.elected");
    if (is_provisional) before->buffer.give_up();
    finish_setting_up(*announce(*mine, asker));
    if (is_provisional) tell_of_new_buffer();
    return true;
  }
  if (!built) mine->buffer.report_failure(configuration);
  mine->buffer.discard();
  munmap(mine, sizeof *mine);
  return built;
}

void in_forked_child() noexcept {
  const ring::KeepErrno keep;
  note_owner_of_memory();
  Process* const parent = the_process.load();
  if (parent == nullptr) return;
  if (parent->stage.load() != Process::Stage::wiped) {
    // Either an earlier handler has set up the child, or this system doesn't wipe on fork.
    if (parent->pid == static_cast<std::uint32_t>(getpid())) return;
    if (Seat* const seats = parent->later_seats.load())
      map_private(Process::kLaterSeatsSize, seats);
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
  note_initial_stack();
  make_thread_key();
  stay_loaded();
  watch_for_exit();
  pthread_atfork(nullptr, nullptr, in_forked_child);
}

}  // namespace

Seat* Process::seat(std::uint32_t number) noexcept {
  if (number < kFirstSeats) return &first_seats[number];
  Seat* seats = later_seats.load();
  if (seats == nullptr) {
    auto* const mine = map_private<Seat>(kLaterSeatsSize);
    if (mine == nullptr) return nullptr;
    madvise(mine, kLaterSeatsSize, MADV_WIPEONFORK);
    if (later_seats.compare_exchange_strong(seats, mine)) return &mine[number - kFirstSeats];
    munmap(mine, kLaterSeatsSize);
  }
  return &seats[number - kFirstSeats];
}

[[gnu::noinline, gnu::cold]] Process* set_up(Asker asker) noexcept {
  if (const Configuration* known = the_configuration.load().get();
      (known != nullptr && known->off) || is_impossible.load()) {
    return nullptr;
  }
  const ring::KeepErrno keep;
  const SignalsBlocked blocked;
  // A hook on mmap or the like may have led back here.
  if (this_thread().is_setting_up) return nullptr;
  const Raised setting_up(this_thread().is_setting_up);
  configure_once(nullptr, asker);
  for (bool has_failed = false;;) {
    const Configuration* const configuration = the_configuration.load().get();
    if (configuration == nullptr || configuration->off) return nullptr;
    Process* const before = the_process.load();
    const bool exists = before != nullptr && before->stage.load() != Process::Stage::wiped;
    if (exists && before->configuration == configuration) return announce(*before, asker);
    if (has_failed) break;
    // The configuration was read first, and may be older than that buffer's.
    if (configuration != the_configuration.load().get()) continue;
    has_failed = !build_in_place_of(before, exists, *configuration, asker);
  }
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
  const Process* const earlier = existing_process();
  const bool had_buffer = earlier != nullptr && earlier->stage.load() == Process::Stage::announced;
  const int configured = configure_once(options, Asker::program);
  if (configured != 0 && configured != EALREADY) return configured;
  const Process* const process = current_process();
  if (process == nullptr) return is_impossible.load() ? ENOMEM : 0;
  return had_buffer || (configured == EALREADY && options != nullptr) ? EALREADY
                                                                      : process->buffer.error();
}
