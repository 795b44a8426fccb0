// Turns the messages of a BranchStream into records, with the names of both ends.
#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>

#include <lookback/record.hpp>

#include "sources/perf/perf_messages.hpp"
#include "symbols/address_space.hpp"

namespace lookback::sources {

class BranchRecords {
 public:
  BranchRecords(symbols::Modules& modules, Duration epoch_offset)
      : modules_(modules), epoch_offset_(epoch_offset) {}

  // Reads the names and mappings of a process that the kernel will not tell of.
  void learn_of(int pid);
  void write(const PerfMessage& message, Sink& sink);

  [[nodiscard]] std::size_t processes() const { return process_count_; }

 private:
  struct Thread {
    Origin origin;
    std::uint64_t seq = 0;
    Time latest{};
  };
  struct Process {
    symbols::AddressSpace space;
    std::string name{};
    std::unordered_map<std::uint32_t, Thread> threads{};
    std::map<std::pair<std::uint64_t, std::uint64_t>, const Stack*> stacks{};
  };

  Process& process_for(const PerfMessage& message);
  Thread& thread_for(const PerfMessage& message);
  void take_name(const PerfMessage& message, const PerfName& name);
  void take_fork(const PerfMessage& message, const PerfFork& fork);
  void take_branch(const PerfMessage& message, const PerfBranch& branch, Sink& sink);
  void emit(const PerfMessage& message, Record record, Sink& sink);
  [[nodiscard]] Time time_of(std::int64_t monotonic) const;

  symbols::Modules& modules_;
  Duration epoch_offset_;
  std::unordered_map<std::uint32_t, Process> processes_;
  std::size_t process_count_ = 0;
};

}  // namespace lookback::sources
