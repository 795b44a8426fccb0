// A running process, for whatever feeds a state tracker while it runs.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "buffer/follower.hpp"
#include "reader/trace.hpp"

namespace lookback::reader {

class LiveProcess {
 public:
  // Each read() has a cost of its own, so one that gives fewer records than this came too soon.
  static constexpr std::size_t kEnoughForALook = 2000;

  using Take = std::function<void(const Record&)>;

  // Throws Error with the cause. The label, if any, must outlast this.
  LiveProcess(std::string_view name, const std::vector<stream::EventPair>& pairs,
              const SourceLabel* label = nullptr);

  // Gives what is new, without durations, and returns how many records that was. The first call
  // gives the history. A sample's stack lasts only as long as its record, since a process that is
  // followed for days has no end of them.
  std::size_t read(const Take& take);
  // Gives the begin of each wait that a thread is in now.
  void read_present_waits(const Take& take);
  [[nodiscard]] bool at_end() const { return follower_.at_end(); }

  // By the clock of its records.
  [[nodiscard]] Time now() const;
  [[nodiscard]] std::uint32_t pid() const;
  [[nodiscard]] stream::Fate fate() const;
  [[nodiscard]] std::vector<std::string> damage() const { return follower_.damage(); }

  // All that its buffers hold at this moment, even if their files are gone.
  [[nodiscard]] std::unique_ptr<OpenedTrace> history() const;

 private:
  std::shared_ptr<buffer::FollowedProcess> process_;
  std::vector<stream::EventPair> pairs_;
  const SourceLabel* label_;
  buffer::Follower follower_;
  stream::EventPairer pairer_;
  model::StackPool stacks_;
};

}  // namespace lookback::reader
