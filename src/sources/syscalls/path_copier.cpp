#include "sources/syscalls/path_copier.hpp"

#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <climits>

#include "base/error.hpp"
#include "sources/perf/perf_attributes.hpp"
#include "sources/syscalls/bpf.hpp"
#include "sources/syscalls/numbers.hpp"

namespace lookback::sources {
namespace {

using bpf::kFrame, bpf::R0, bpf::R1, bpf::R2, bpf::R3, bpf::R4, bpf::R5, bpf::R6, bpf::R7, bpf::R8,
    bpf::R9;

// What a program writes starts with this, and the bytes follow.
struct CopyHead {
  std::uint32_t place_and_zero;  // the low half is where a tracepoint has its id, which is never 0
  std::uint32_t size;
};

// An entry of the threads' map.
struct Retry {
  std::uint64_t path;  // 0 if there is none
  std::uint64_t place_and_zero;
};

constexpr int kPlaceShift = 16;
constexpr std::int32_t kHeadSize = sizeof(CopyHead);
constexpr std::uint32_t kCallNumbers = 1024;
constexpr std::uint32_t kMostThreads = 1 << 16;
// An entry of the calls' map has a bit for each argument that is a path, or this one.
constexpr std::size_t kPathPlaces = 4;
constexpr std::int32_t kHasSocketAddress = 1 << kPathPlaces;

std::uint32_t copied_arguments(const model::SystemCall& call) {
  using Is = model::SystemCall::Argument::Is;
  std::uint32_t bits = 0;
  for (const auto& argument : call.arguments) {
    if (argument.is == Is::path) bits |= 1U << argument.place;
    if (argument.is == Is::socket_address) bits |= kHasSocketAddress;
  }
  return bits;
}

// In the programs, R6 is the tracepoint's record, R8 the room for a copy and R9 the thread's entry.
struct Steps : bpf::Program {
  void find_thread(const base::Descriptor& threads) {
    call(BPF_FUNC_get_current_pid_tgid);
    look_up(threads, R0);
    leave_if(R0, BPF_JEQ, 0);
    copy(R9, R0);
  }

  void find_room(const base::Descriptor& room) {
    set(R0, 0);
    look_up(room, R0);
    leave_if(R0, BPF_JEQ, 0);
    copy(R8, R0);
  }

  // From the address in R3. Leaves the size in R0, or a negative error.
  void read_path() {
    copy(R1, R8, kHeadSize);
    set(R2, PATH_MAX);
    call(BPF_FUNC_probe_read_user_str);
  }

  // As many bytes as R0 says.
  void send(const base::Descriptor& rings) {
    leave_if(R0, BPF_JGT, PATH_MAX);
    store(BPF_W, R8, offsetof(CopyHead, size), R0);
    copy(R5, R0, kHeadSize);
    copy(R1, R6);
    set_map(R2, rings);
    set_low_half(R3, -1);  // BPF_F_CURRENT_CPU
    copy(R4, R8);
    call(BPF_FUNC_perf_event_output);
  }
};

}  // namespace

PathCopier::PathCopier(KernelTracer& tracer, Tap& tap, int feed_number,
                       const std::function<bool(std::int64_t)>& is_traced)
    : threads_(bpf::make_map(BPF_MAP_TYPE_LRU_HASH, sizeof(Retry), kMostThreads)),
      calls_(bpf::make_map(BPF_MAP_TYPE_ARRAY, sizeof(std::uint32_t), kCallNumbers)),
      room_(bpf::make_map(BPF_MAP_TYPE_PERCPU_ARRAY, kHeadSize + PATH_MAX, 1)),
      rings_(bpf::make_map(BPF_MAP_TYPE_PERF_EVENT_ARRAY, sizeof(int),
                           static_cast<std::uint32_t>(tracer.cpus().back() + 1))) {
  for (const auto& [number, name] : numbered_calls()) {
    const std::uint32_t bits = copied_arguments(call_numbered(number));
    if (bits != 0 && is_traced(number))
      bpf::set_entry(calls_, static_cast<std::uint32_t>(number), &bits);
  }
  copy_at_entry(tracer.tracefs().format_of("raw_syscalls:sys_enter"));
  retry_at_exit(tracer.tracefs().format_of("raw_syscalls:sys_exit"));
  follow_forks(tracer.tracefs().format_of("sched:sched_process_fork"));

  const Feed feed{.tap = &tap,
                  .number = feed_number,
                  .attributes =
                      [](std::size_t /*ring_size*/) {
                        perf_event_attr attributes = tracepoint_attributes();
                        attributes.type = PERF_TYPE_SOFTWARE;
                        attributes.config = PERF_COUNT_SW_BPF_OUTPUT;
                        return attributes;
                      },
                  .losses = Tasks::Writer::waits,
                  .is_of_whole_machine = true};
  tracer.open_on_cpus(feed);
  for (const auto& [cpu, event] : tracer.events_of(feed).ring_owners())
    bpf::set_entry(rings_, static_cast<std::uint32_t>(cpu), &event);
}

void PathCopier::copy_at_entry(const TraceFormat& entry) {
  const auto argument = [start = entry.field("args").offset](std::size_t place) {
    return start + place * sizeof(std::uint64_t);
  };
  Steps steps;
  steps.copy(R6, R1);
  steps.load(BPF_DW, R0, R6, entry.field("id").offset);
  steps.look_up(calls_, R0);
  steps.leave_if(R0, BPF_JEQ, 0);
  steps.load(BPF_W, R7, R0, 0);
  steps.leave_if(R7, BPF_JEQ, 0);
  steps.find_thread(threads_);
  steps.find_room(room_);
  for (std::size_t place = 0; place < kPathPlaces; ++place) {
    const auto place_and_zero = static_cast<std::int32_t>(place << kPlaceShift);
    steps.copy(R0, R7);
    steps.bit_and(R0, 1 << place);
    const auto is_no_path = steps.jump_if(R0, BPF_JEQ, 0);
    steps.load(BPF_DW, R3, R6, argument(place));
    steps.read_path();
    const auto is_read = steps.jump_if(R0, BPF_JSGT, 0);
    steps.load(BPF_DW, R3, R6, argument(place));
    steps.store(BPF_DW, R9, offsetof(Retry, path), R3);
    steps.store_number(BPF_DW, R9, offsetof(Retry, place_and_zero), place_and_zero);
    const auto is_left_for_exit = steps.jump_if(R0, BPF_JSLE, 0);
    steps.land(is_read);
    steps.store_number(BPF_W, R8, offsetof(CopyHead, place_and_zero), place_and_zero);
    steps.send(rings_);
    steps.land(is_left_for_exit);
    steps.land(is_no_path);
  }
  steps.leave_if(R7, BPF_JNE, kHasSocketAddress);
  steps.load(BPF_W, R7, R6, argument(2));
  steps.leave_if(R7, BPF_JGT, sizeof(sockaddr_storage));
  steps.copy(R1, R8, kHeadSize);
  steps.copy(R2, R7);
  steps.load(BPF_DW, R3, R6, argument(1));
  steps.call(BPF_FUNC_probe_read_user);
  steps.leave_if(R0, BPF_JNE, 0);
  steps.store_number(BPF_W, R8, offsetof(CopyHead, place_and_zero), 1 << kPlaceShift);
  steps.copy(R0, R7);
  steps.send(rings_);
  attach(entry, steps.finish());
}

void PathCopier::retry_at_exit(const TraceFormat& exit) {
  Steps steps;
  steps.copy(R6, R1);
  steps.load(BPF_DW, R0, R6, exit.field("id").offset);
  steps.look_up(calls_, R0);
  steps.leave_if(R0, BPF_JEQ, 0);
  steps.load(BPF_W, R7, R0, 0);
  steps.leave_if(R7, BPF_JEQ, 0);
  steps.find_thread(threads_);
  steps.load(BPF_DW, R7, R9, offsetof(Retry, path));
  steps.leave_if(R7, BPF_JEQ, 0);
  steps.store_number(BPF_DW, R9, offsetof(Retry, path), 0);
  // After an exec, that address is in another program.
  steps.load(BPF_DW, R0, R6, exit.field("id").offset);
  steps.leave_if(R0, BPF_JEQ, SYS_execve);
  steps.leave_if(R0, BPF_JEQ, SYS_execveat);
  steps.find_room(room_);
  steps.load(BPF_DW, R0, R9, offsetof(Retry, place_and_zero));
  steps.store(BPF_W, R8, offsetof(CopyHead, place_and_zero), R0);
  steps.copy(R3, R7);
  steps.read_path();
  steps.send(rings_);
  attach(exit, steps.finish());
}

// Whoever had the child's id before has ended, and may have been traced when the child is not.
void PathCopier::follow_forks(const TraceFormat& fork) {
  constexpr int kKey = -8;
  constexpr int kValue = kKey - static_cast<int>(sizeof(Retry));
  Steps steps;
  steps.load(BPF_W, R0, R1, fork.field("child_pid").offset);
  steps.store(BPF_W, kFrame, kKey, R0);
  steps.set_map(R1, threads_);
  steps.copy(R2, kFrame, kKey);
  steps.call(BPF_FUNC_map_delete_elem);
  steps.find_thread(threads_);
  steps.store_number(BPF_DW, kFrame, kValue, 0);
  steps.store_number(BPF_DW, kFrame, kValue + 8, 0);
  steps.set_map(R1, threads_);
  steps.copy(R2, kFrame, kKey);
  steps.copy(R3, kFrame, kValue);
  steps.set(R4, BPF_ANY);
  steps.call(BPF_FUNC_map_update_elem);
  attach(fork, steps.finish());
}

// The event stays disabled. Its program runs at each hit all the same, in whichever process.
void PathCopier::attach(const TraceFormat& tracepoint, const base::Descriptor& program) {
  perf_event_attr attributes = tracepoint_attributes();
  attributes.config = tracepoint.id;
  attributes.read_format = 0;
  const base::Descriptor& event = attached_.emplace_back(static_cast<int>(
      ::syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC)));
  if (!event || ::ioctl(event.get(), PERF_EVENT_IOC_SET_BPF, program.get()) != 0)
    base::fail("cannot attach a BPF program to " + tracepoint.name);
}

void PathCopier::add_thread(std::uint32_t kernel_tid) const {
  const Retry none{};
  bpf::set_entry(threads_, kernel_tid, &none, BPF_NOEXIST);
}

std::optional<PathCopier::Copy> PathCopier::copy_in(ByteView raw) {
  if (raw.size() < sizeof(CopyHead) || TraceFormat::id_in(raw) != 0) return std::nullopt;
  const auto head = base::load<CopyHead>(raw.data());
  raw = raw.subspan(sizeof head);
  return Copy{head.place_and_zero >> kPlaceShift,
              raw.first(std::min<std::size_t>(head.size, raw.size()))};
}

std::optional<std::string> refusal_of_bpf() {
  try {
    Steps().finish();
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace lookback::sources
