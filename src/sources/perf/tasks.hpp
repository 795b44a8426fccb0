// The processes and threads that are traced from outside: their names, their mappings, and the
// records that are written about them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "model/builtin.hpp"
#include "model/stacks.hpp"
#include "sources/data_source.hpp"
#include "sources/perf/perf_messages.hpp"
#include "symbols/address_space.hpp"
#include "symbols/late_names.hpp"

namespace lookback::sources {

// A thread at a time of CLOCK_MONOTONIC.
struct ThreadMoment {
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  std::int64_t time = 0;
};

inline ThreadMoment moment_of(const PerfMessage& message) {
  return {message.pid, message.tid, message.time};
}

struct Unwound {
  std::vector<const Frame*> frames{};  // innermost first
  bool is_whole = false;
};

// These two know the order of kRegisterMask.
symbols::StackCopy stack_copy_of(const PerfSample& sample);
std::vector<std::uint64_t> registers_with(std::uint64_t stack_pointer, std::uint64_t instruction);

class Tasks {
 public:
  // Each has a channel of its own: see model/builtin.hpp.
  enum class Writer : std::uint8_t { kernel, waits, probes };

  explicit Tasks(Recording& recording) : recording_(recording) {}

  // Stacks need this, from before learn_of().
  void keep_mappings() { keeps_mappings_ = true; }
  // For a process whose changes are not reported. One that has ended keeps those that it had.
  void read_mappings_again(std::uint32_t pid);
  void record_exits() { records_exits_ = true; }
  void record_switches() { records_switches_ = records_exits_ = true; }

  // Reads the names and mappings of a process that is already running, while it still is.
  void learn_of(int pid);
  [[nodiscard]] bool knows(std::uint32_t pid, std::uint32_t tid) const;
  [[nodiscard]] bool is_last_thread(std::uint32_t pid) const;
  // Takes the messages about names, mappings, forks, exits and switches, in time order.
  void take(const PerfMessage& message, Sink& sink);

  symbols::AddressSpace& space_of(std::uint32_t pid);
  void unwind(std::uint32_t pid, const PerfSample& sample, Unwound& unwound);

  // Gives the record its origin, time and number, and writes it.
  void emit(const ThreadMoment& at, Writer writer, Record record, Sink& sink);
  // Likewise, but without a number, since it may be emitted later.
  void show(const ThreadMoment& at, Writer writer, Record record, Sink& sink);
  void emit_state(const ThreadMoment& at, model::SchedState state, std::uint32_t cpu, Sink& sink);
  void emit_loss(const PerfMessage& message, const PerfLost& lost, Writer writer, Sink& sink);
  // The end of one span is missing, which was between the two times.
  void emit_unseen_end(const ThreadMoment& since, std::int64_t until, Sink& sink);
  // Writes the records that still wait for the names of generated code.
  void release_held(Sink& sink) { late_names_.release_all(sink); }

  [[nodiscard]] Time time_of(std::int64_t monotonic) const {
    return Time{Duration{monotonic} + recording_.epoch_offset};
  }
  [[nodiscard]] std::size_t processes_seen() const { return processes_seen_; }
  [[nodiscard]] std::uint64_t switches() const { return switches_; }

 private:
  struct Thread {
    struct Stream {
      Origin origin;
      std::uint64_t seq = 0;
      Time latest{};
    };

    [[nodiscard]] const Origin& origin() const { return writers.front().origin; }
    void identify(const Origin& origin);

    std::array<Stream, 3> writers;
    bool is_running = false;
  };
  struct Process {
    std::string name;
    std::unordered_map<std::uint32_t, Thread> threads;
    std::optional<symbols::AddressSpace> space;  // none until needed, and after a loss
  };

  void note_command(std::uint32_t pid);
  void take_name(const PerfMessage& message, const PerfName& name, Sink& sink);
  void take_fork(const PerfMessage& message, const PerfFork& fork);
  void take_exit(const PerfMessage& message, Sink& sink);
  Thread& thread_of(std::uint32_t pid, std::uint32_t tid);
  std::uint32_t& ended_slot(std::uint32_t tid) { return ended_[tid % ended_.size()]; }

  Recording& recording_;
  symbols::LateNames late_names_{recording_.modules.notes()};
  bool keeps_mappings_ = false;
  bool records_switches_ = false;
  bool records_exits_ = false;
  std::unordered_map<std::uint32_t, Process> processes_;
  Thread* last_ = nullptr;
  // The latest threads to end. A whole CPU's events still tell of their last switches.
  std::array<std::uint32_t, 1024> ended_{};
  std::size_t processes_seen_ = 0;
  std::uint64_t switches_ = 0;
};

}  // namespace lookback::sources
