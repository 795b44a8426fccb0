// Nothing here uses the heap, a lock or stdio, any of which may be what broke.
#include "runtime/panic.hpp"

#include <algorithm>

#include "ring/copy.hpp"
#include "ring/decode.hpp"
#include "runtime/fatal_signals.hpp"
#include "runtime/panic_text.hpp"
#include "runtime/thread.hpp"
#include "runtime/warning.hpp"

namespace lookback::runtime {
namespace {

struct sigaction earlier_actions[std::size(kFatalSignals)];
std::atomic<bool> handlers_installed;
std::atomic<std::uint32_t> printing_tid;

struct LastRecord {
  ring::Nanos time;
  std::uint64_t order;
  std::uint32_t tid;
  PanicLine text;
};

// The latest records up to a time, in a heap with the oldest on top.
class LastRecords {
 public:
  LastRecords(Process& process, ring::Nanos until) noexcept
      : process_(process),
        until_(until),
        most_(process.configuration->panic),
        records_(most_),
        heap_(most_),
        data_(ring::kMaxSubBufferSize) {}

  void collect() noexcept {
    if (!records_ || !heap_ || !data_) return;
    for (std::uint32_t channel = 0; channel < process_.channel_count; ++channel) {
      if (channel != 0 && channel == process_.profile().channel) continue;
      ring::Ring& ring = process_.rings[channel];
      // Newest first, so that few records are formatted only to be pushed out.
      const std::uint32_t count = ring.count();
      const auto newest = static_cast<std::uint32_t>(ring.channel().next.load());
      for (std::uint32_t step = 1; step <= count; ++step) {
        const auto seen = look_at(ring.at((newest % count + count - step) % count));
        if (!seen || seen->lane >= ring.lane_count()) continue;
        const ring::Copy copied = copy(ring, *seen, 0, data_.get());
        if (copied.outcome != ring::Copy::Outcome::copied) continue;
        seq_ = seen->first_seq;
        cleared_ = ring.lane(seen->lane).cleared_stored.load();
        const ring::Untrusted bytes(
            {data_.get() + sizeof(ring::Opening), data_.get() + copied.end});
        seen->is_shared() ? read_shared(bytes) : read_own(bytes);
      }
    }
  }

  void print(std::string_view signal) noexcept {
    PanicLine line;
    line.add("lookback: ").add(signal).add(" in thread ").add_number(printing_tid.load());
    line.add(" of process ").add_number(process_.pid).add("; its last ").add_number(count_);
    write_to_stderr(line.add(" records, in seconds before the signal:\n").view());
    std::sort_heap(heap_.get(), heap_.get() + count_, is_later);
    for (std::size_t at = count_; at-- != 0;) {
      const LastRecord& record = *heap_.get()[at];
      const auto ago =
          static_cast<std::uint64_t>(std::max(until_ - record.time, ring::Nanos(0)).count());
      Text<sizeof(PanicLine) + 64> whole;
      whole.add("  -")
          .add_number(ago / 1'000'000'000)
          .add('.')
          .add_number(ago % 1'000'000'000, 10, 9);
      whole.add("  ").add_number(record.tid).add("  ").add(record.text.view());
      write_to_stderr(whole.add(record.text.is_full() ? "...\n" : "\n").view());
    }
  }

 private:
  static bool is_later(const LastRecord* a, const LastRecord* b) noexcept {
    return a->time != b->time ? a->time > b->time : a->order > b->order;
  }

  template <bool kOwnLane>
  bool decode(ring::Untrusted& bytes) noexcept {
    return ring::decode<kOwnLane>(bytes, setting_, decoded_,
                                  [this](ring::TypeId type, ring::Bytes rest) {
                                    return measure_values(process_.catalog(), type, rest);
                                  });
  }

  void read_own(ring::Untrusted bytes) noexcept {
    // An untimed event takes the time of the record before it.
    for (ring::Nanos time{}; !bytes.empty() && decode<true>(bytes);) {
      time = std::max(time, decoded_.time);
      offer(time, setting_.owner.tid);
    }
  }

  void read_shared(ring::Untrusted bytes) noexcept {
    while (!bytes.empty()) {
      const auto header = bytes.take<ring::SharedHeader>();
      ring::Untrusted body(bytes.take_bytes(header.claim.size() - sizeof header));
      if (header.claim.committed() && decode<false>(body)) {
        offer(header.time, header.tid());
      } else {
        ++seq_;
      }
    }
  }

  void offer(ring::Nanos time, std::uint32_t tid) noexcept {
    const std::uint64_t seq = seq_++;
    LastRecord** const heap = heap_.get();
    const bool is_evidence =
        static_cast<std::uint32_t>(decoded_.values.type) + 1 == process_.evidence_type.load();
    if (is_evidence || seq < cleared_ || time > until_ || (count_ == most_ && time < heap[0]->time))
      return;
    if (count_ == most_) {
      std::pop_heap(heap, heap + count_--, is_later);
    } else {
      heap[count_] = records_.get() + count_;
    }
    LastRecord& record = *heap[count_++];
    record.time = time;
    record.order = seq;
    record.tid = tid;
    record.text.cut_to(0);
    describe_record(process_.catalog(), decoded_, record.text);
    std::push_heap(heap, heap + count_, is_later);
  }

  Process& process_;
  ring::Nanos until_;
  std::size_t most_;
  std::size_t count_ = 0;
  Scratch<LastRecord> records_;
  Scratch<LastRecord*> heap_;
  Scratch<std::byte> data_;
  std::uint64_t seq_ = 0;
  std::uint64_t cleared_ = 0;
  ring::Setting setting_;
  ring::Decoded decoded_{};
};

// One thread prints. Another that crashes meanwhile gives it a moment before ending the process.
void print_once(std::string_view signal) noexcept {
  constexpr std::uint32_t kDone = UINT32_MAX;
  Process* const process = existing_process();
  if (process == nullptr) return;
  const auto tid = static_cast<std::uint32_t>(syscall(SYS_gettid));
  std::uint32_t printer = 0;
  if (!printing_tid.compare_exchange_strong(printer, tid)) {
    if (printer != tid && printer != kDone)
      ring::futex_wait(printing_tid, printer, std::chrono::seconds(5));
    return;
  }
  LastRecords records(*process, process->timeline.now().time());
  records.collect();
  records.print(signal);
  process->header().ending.store(ring::Ending::crash);
  printing_tid.store(kDone);
  ring::futex_wake(printing_tid);
}

void on_fatal_signal(int number, siginfo_t* info, void* /*context*/) noexcept {
  const ring::KeepErrno keep;
  for (std::size_t at = 0; at < std::size(kFatalSignals); ++at) {
    if (kFatalSignals[at].number != number) continue;
    print_once(kFatalSignals[at].name);
    sigaction(number, &earlier_actions[at], nullptr);
  }
  repeat_signal(number, info);
}

}  // namespace

void install_panic_handlers() noexcept {
  // A forked child has its parent's handlers.
  printing_tid.store(0);
  if (handlers_installed.exchange(true)) return;
  struct sigaction action {};
  action.sa_sigaction = on_fatal_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigfillset(&action.sa_mask);
  for (std::size_t at = 0; at < std::size(kFatalSignals); ++at) {
    sigaction(kFatalSignals[at].number, &action, &earlier_actions[at]);
  }
  provide_signal_stack();
}

void provide_signal_stack() noexcept {
  stack_t stack{};
  if (this_thread().signal_stack != nullptr || sigaltstack(nullptr, &stack) != 0 ||
      (stack.ss_flags & SS_DISABLE) == 0 || !watch_thread()) {
    return;
  }
  stack = {map_private(kSignalStackSize), 0, kSignalStackSize};
  this_thread().signal_stack = stack.ss_sp;
  if (stack.ss_sp != nullptr) sigaltstack(&stack, nullptr);
}

void release_signal_stack() noexcept {
  void* const ours = std::exchange(this_thread().signal_stack, nullptr);
  stack_t stack{};
  if (ours == nullptr || sigaltstack(nullptr, &stack) != 0) return;
  stack.ss_flags = SS_DISABLE;
  if (stack.ss_sp != ours || sigaltstack(&stack, nullptr) == 0) munmap(ours, kSignalStackSize);
}

}  // namespace lookback::runtime
