// Knows which system call each traced thread is in, with its paths and files. --syscalls makes
// spans of them, and --waits names what a blocked thread waits for.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "model/system_calls.hpp"
#include "sources/perf/kernel_tracer.hpp"
#include "sources/syscalls/descriptors.hpp"
#include "sources/syscalls/path_copier.hpp"

namespace lookback::sources {

struct CallInProgress {
  static constexpr std::size_t kMost = model::SystemCall::kMostArguments;
  using Text = std::pair<std::size_t, std::string>;  // with the argument's place

  [[nodiscard]] std::optional<int> descriptor() const;
  // Its first path or socket address. Empty if it has none, or if that was not copied.
  [[nodiscard]] std::string_view text() const;

  const model::SystemCall* call = nullptr;  // null between calls
  std::int64_t number = 0;
  std::array<std::uint64_t, kMost> arguments{};
  std::vector<Text> texts{};
};

class CallObserver {
 public:
  CallObserver() = default;
  CallObserver(const CallObserver&) = delete;
  CallObserver& operator=(const CallObserver&) = delete;
  virtual ~CallObserver() = default;

  virtual void on_entry(const ThreadMoment& /*at*/, const CallInProgress& /*call*/,
                        Sink& /*sink*/) {}
  // `call.call` is null if its entry was not seen. There is no result if the thread ends in the
  // call.
  virtual void on_exit(const ThreadMoment& at, const CallInProgress& call,
                       std::optional<std::int64_t> result, Sink& sink) = 0;
};

// Get it with Recording::shared().
class CallTracker final : public Tap {
 public:
  // Throws Error.
  explicit CallTracker(Recording& recording);

  void add_observer(CallObserver& observer) { observers_.push_back(&observer); }
  // Without `numbers`, of every call. The first use decides.
  void follow(const Target& target, const std::vector<std::int64_t>& numbers = {});
  // Losses are then those of spans' edges.
  void expect_spans() { has_spans_ = true; }

  // Null until the thread has entered or left a call. One that a signal broke off and that goes on
  // is given as it first was.
  [[nodiscard]] const CallInProgress* find(std::uint32_t tid) const;
  // The id in this pid namespace of a thread that has been seen, by the kernel's own id.
  [[nodiscard]] std::optional<ThreadMoment> thread_with(std::uint32_t kernel_tid) const;
  void note_ids(const ThreadMoment& thread, std::uint32_t kernel_tid);
  // Whether the thread is one of those that are traced.
  [[nodiscard]] bool has_seen(std::uint32_t tid) const { return threads_.contains(tid); }
  // A thread wakes whoever waits for its end a little after that has been reported.
  [[nodiscard]] bool has_just_ended(std::uint32_t tid) const {
    return ended_.at(tid % ended_.size()) == tid;
  }
  DescriptorNames& descriptors() { return descriptors_; }

  void take(const PerfMessage& message, Sink& sink) override;
  void observe(const PerfMessage& message, Sink& sink) override;
  void look_ahead(const PerfMessage& message) override;

 private:
  struct Thread {
    CallInProgress present{};
    CallInProgress interrupted{};                // the latest that the kernel may continue
    std::vector<CallInProgress::Text> copies{};  // for the next entry or exit
    std::uint32_t kernel_tid = 0;
    bool is_known = false;  // whether it is in a call
    bool has_execed = false;
  };

  void start_copier(const std::set<std::int64_t>& numbers);
  static void take_copies(Thread& thread);
  void enter(const PerfMessage& message, const PerfTrace& trace, Thread& thread, Sink& sink);
  void leave(const ThreadMoment& at, Thread& thread, std::optional<std::int64_t> result,
             Sink& sink);
  void note_new_descriptor(const ThreadMoment& at, const CallInProgress& call, std::int64_t result);

  KernelTracer& tracer_;
  TraceFormat entry_;
  TraceFormat exit_;
  const TraceField& entry_number_ = entry_.field("id");
  const TraceField& arguments_ = entry_.field("args");
  const TraceField& exit_number_ = exit_.field("id");
  const TraceField& result_ = exit_.field("ret");
  bool has_spans_ = false;
  std::optional<std::string> filter_;
  std::optional<PathCopier> copier_;
  DescriptorNames descriptors_{[this] { return tracer_.catch_up(); }};
  std::vector<CallObserver*> observers_;
  std::unordered_map<std::uint32_t, Thread> threads_;
  std::unordered_map<std::uint32_t, ThreadMoment> by_kernel_tid_;
  std::unordered_set<std::uint32_t> told_to_copier_;
  std::array<std::uint32_t, 256> ended_{};
  std::pair<std::uint32_t, int> latest_entry_{};  // in looking ahead: its tid and its descriptor
};

}  // namespace lookback::sources
