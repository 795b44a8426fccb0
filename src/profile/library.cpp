// Starts the profile library, and keeps it going through fork and through a change of buffer.
#include "profile/library.hpp"

#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

#include <lookback/detail/modules.hpp>

#include "preload/next.hpp"
#include "profile/death.hpp"
#include "profile/notes.hpp"
#include "profile/sampler.hpp"
#include "profile/threads.hpp"
#include "profile/unwind_rules.hpp"
#include "runtime/identity.hpp"
#include "runtime/thread.hpp"

namespace lookback::profile {
namespace {

constinit Shared before_the_start{};
constinit ring::Word32 epochs{0};
constinit ring::Word32 latest_parts{0};
constinit ring::Word32 applied_parts{0};
constinit std::atomic<ring::Obstacle> lasting_obstacles[ring::kParts]{};
constinit std::atomic<bool> confined{false};
constinit std::atomic<bool> is_started{false};

const runtime::Host* host_in(const char* notes, std::size_t size) noexcept {
  for (std::size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
    const auto note = ring::load<ElfW(Nhdr)>(reinterpret_cast<const std::byte*>(notes + at));
    const char* const name = notes + at + sizeof note;
    const char* const value = name + ring::round_up(note.n_namesz, 4);
    if (note.n_type == runtime::kHostVersion && note.n_descsz == sizeof(std::int64_t) &&
        note.n_namesz == sizeof runtime::kHostNoteName &&
        std::memcmp(name, runtime::kHostNoteName, note.n_namesz) == 0) {
      return reinterpret_cast<const runtime::Host*>(
          value + ring::load<std::int64_t>(reinterpret_cast<const std::byte*>(value)));
    }
    at = static_cast<std::size_t>(value - notes) + ring::round_up(note.n_descsz, 4);
  }
  return nullptr;
}

// The loader lists the program first.
const runtime::Host* find_host() noexcept {
  const runtime::Host* found = nullptr;
  dl_iterate_phdr(
      [](dl_phdr_info* program, std::size_t /*size*/, void* result) {
        auto& host = *static_cast<const runtime::Host**>(result);
        for (const ElfW(Phdr) & segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
          if (segment.p_type == PT_NOTE && host == nullptr) {
            host = host_in(reinterpret_cast<const char*>(program->dlpi_addr + segment.p_vaddr),
                           segment.p_memsz);
          }
        }
        return 1;
      },
      &found);
  return found != nullptr ? found : &runtime::lookback_host;
}

// As when only a plugin links this library.
bool is_behind_libc() noexcept {
  const link_map* const libc = detail::modules::link_map_at(
      reinterpret_cast<std::uintptr_t>(dlsym(RTLD_DEFAULT, "gnu_get_libc_version")));
  const link_map* map = detail::modules::link_map_at(reinterpret_cast<std::uintptr_t>(&epochs));
  while (map != nullptr && map != libc) map = map->l_prev;
  return map != nullptr;
}

void show_obstacles(ring::Profile& profile) noexcept {
  for (std::uint8_t part = 0; part < ring::kParts; ++part) {
    const ring::Obstacle obstacle = lasting_obstacles[part].load();
    if (obstacle == ring::Obstacle::none) continue;
    profile.obstacles[part].store(obstacle);
    profile.on.fetch_and(~bit_of(ring::Part{part}));
  }
}

ring::Header* join_buffer() noexcept {
  Shared& state = *shared.load();
  if (ring::Header* const known = state.header.load()) return known;
  if (is_confined() || !is_own_process()) return nullptr;
  // A raw clone has run no fork handler.
  if (state.pid.load() == 0) start_in_child();
  ring::Header* const header = host().header();
  if (header == nullptr) return nullptr;
  show_obstacles(header->profile);
  forget_rules();
  state.header.store(header);
  start_new_epoch();
  return header;
}

void on_replaced_buffer() noexcept {
  shared.load()->header.store(nullptr);
  start_new_epoch();
  // The recording library is still setting up, so the next thread to attach joins the new buffer.
  applied_parts.store(UINT32_MAX);
}

constexpr runtime::ProfileHooks kHooks{on_replaced_buffer,
                                       []() noexcept {
                                         if (attach()) apply_parts();
                                       },
                                       record_death_if_in_handler};

void after_fork() noexcept {
  // Where nothing is wiped on fork, as under qemu-user.
  Shared& state = *shared.load();
  state.epoch.store(0);
  state.header.store(nullptr);
  if (!is_confined()) start_in_child();
}

[[gnu::constructor(102)]] void start() noexcept {
  const ring::KeepErrno keep;
  auto* const state = runtime::map_private<Shared>();
  if (state == nullptr) return;
  madvise(state, sizeof *state, MADV_WIPEONFORK);
  state->pid = getpid();
  the_host.store(find_host());
  host().attach(kHooks);
  if (is_behind_libc()) {
    for (const auto part : {ring::Part::waits, ring::Part::samples, ring::Part::crash})
      switch_off(part, ring::Obstacle::loaded_late);
  }
  if (!detail::modules::kTakesNoLock) switch_off(ring::Part::samples, ring::Obstacle::old_libc);
  check_whether_sampling_is_safe();
  prepare_threads();
  shared.store(state);
  is_started.store(true);
  if (!attach()) return is_started.store(false);
  pthread_atfork(nullptr, nullptr, after_fork);
  apply_parts();
  dlerror();  // NOLINT(concurrency-mt-unsafe): it is for this thread alone
}

}  // namespace

constinit thread_local ThreadState this_thread;
constinit std::atomic<Shared*> shared{&before_the_start};
constinit std::atomic<const runtime::Host*> the_host{&runtime::lookback_host};

void start_in_child() noexcept {
  const ring::KeepErrno keep;
  shared.load()->pid.store(getpid());
  this_thread.header = nullptr;
  forget_waiters();
  forget_other_threads();
  if ((applied_parts.load() & bit_of(ring::Part::samples)) != 0) start_sampling_this_thread();
}

bool is_own_process() noexcept {
  const pid_t pid = shared.load()->pid.load();
  return is_started.load() && (pid == 0 || is_confined() || pid == getpid());
}

void start_new_epoch() noexcept {
  // Neither 0 nor a new thread's epoch may match.
  shared.load()->epoch.store(epochs.fetch_add(1) % INT32_MAX + 1);
}

[[gnu::noinline, gnu::cold]] bool attach() noexcept {
  ThreadState& thread = this_thread;
  if (thread.is_attached()) return true;
  if (thread.has_ended || thread.is_attaching || !is_started.load() || is_confined()) return false;
  const ring::KeepErrno keep;
  const runtime::Raised attaching(thread.is_attaching);
  ring::Header* const header = join_buffer();
  const std::uint32_t epoch = shared.load()->epoch.load();
  if (header == nullptr || header != present_header()) return false;
  if (thread.header != header) {
    if (!is_own_process()) return false;
    thread.slot = enter_thread() ? host().slot(thread.index) : nullptr;
    if (thread.slot == nullptr) {
      header->profile.threads_left_out.fetch_add(1);
      thread.has_ended = true;
      return false;
    }
    thread.tid = runtime::own_tid(header->identity.pid);
    thread.slot->since.store(ring::ThreadSlot::kNotWaiting);
    thread.slot->held.count = 0;
    syscall(SYS_prctl, PR_GET_NAME, thread.slot->name.text);
    thread.slot->tid.store(thread.tid, std::memory_order_release);
    thread.profile = &header->profile;
    thread.header = header;
    thread.window = 0;
  }
  std::ranges::fill(thread.stack_keys, 0);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  thread.epoch = epoch;
  if (applied_parts.load() != parts_on()) apply_parts();
  return true;
}

std::uint32_t parts_on() noexcept {
  if (const ring::Header* const header = present_header()) {
    const std::uint32_t parts = header->profile.on.load(std::memory_order_relaxed);
    if (parts != latest_parts.load(std::memory_order_relaxed)) latest_parts.store(parts);
  }
  return latest_parts.load(std::memory_order_relaxed);
}

void apply_parts() noexcept {
  ring::Header* const header = present_header();
  if (header == nullptr || applied_parts.load() == parts_on() || !is_own_process()) return;
  const ring::KeepErrno keep;
  show_obstacles(header->profile);
  const std::uint32_t parts = parts_on();
  const std::uint32_t before = applied_parts.exchange(parts);
  if (before == parts || is_confined()) return;
  if ((parts & (bit_of(ring::Part::crash) | bit_of(ring::Part::samples))) != 0)
    provide_signal_stack();
  if ((parts & bit_of(ring::Part::crash)) != 0) install_crash_handlers();
  set_sample_rate((parts & bit_of(ring::Part::samples)) != 0 ? header->profile.sample_rate : 0);
}

void note_obstacle(ring::Part part, ring::Obstacle obstacle) noexcept {
  if (ring::Header* const header = present_header())
    header->profile.obstacles[static_cast<std::size_t>(part)].store(obstacle);
}

void switch_off(ring::Part part, ring::Obstacle obstacle) noexcept {
  lasting_obstacles[static_cast<std::size_t>(part)].store(obstacle);
  latest_parts.fetch_and(~bit_of(part));
  if (ring::Header* const header = present_header()) show_obstacles(header->profile);
}

void confine() noexcept {
  confined.store(true);
  host().confine();
  start_new_epoch();
}

bool is_confined() noexcept { return confined.load(std::memory_order_relaxed); }

// Another library may be loaded where this one was.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
LOOKBACK_INTERPOSE int dlclose(void* library) noexcept {
  const int result = LOOKBACK_NEXT(dlclose)(library);
  if (present_header() != nullptr) {
    forget_rules();
    start_new_epoch();
  }
  return result;
}

}  // namespace lookback::profile

// Behind libc there is no next definition, and libc's own is the first.
void lookback::preload::look_up_all() {
  look_up_listed();
  if (!first_listed[0].is_known()) look_up_listed(RTLD_DEFAULT);
}
