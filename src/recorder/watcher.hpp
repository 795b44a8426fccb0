// Saves the time around each record that matches, and before a crash.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "buffer/follower.hpp"
#include "buffer/pace.hpp"
#include "recorder/destination.hpp"
#include "recorder/incident.hpp"
#include "recorder/recent_records.hpp"
#include "stream/spans.hpp"

namespace lookback::recorder {

class Watcher {
 public:
  struct Options {
    Trigger trigger;
    std::function<bool()> should_stop;
  };

  // Only records from now on can match. What came before a match is read from the buffer
  // again, except for the most recent records.
  Watcher(buffer::Buffers buffers, Options options);

  // Waits for a match and saves its window as a trace.
  // Nothing if the process ends or this is stopped first.
  std::optional<Incident> save_next(const Destination& destination);

  [[nodiscard]] std::vector<std::string> damage() const { return follower_.damage(); }
  // Records that were overwritten before they could be matched.
  [[nodiscard]] std::uint64_t unwatched() const { return unwatched_; }

 private:
  // Null when there are no more records up to `until`, or when this is stopped.
  const Record* next(Time until);
  void take(const Record& record);
  // Gives `save` what the buffer still holds from before `recent`.
  void read_again(const std::vector<Record>& recent,
                  const std::function<void(const Record&)>& save);
  void note_loss(const Record& lost, Time start, Time trigger, Incident& incident) const;

  std::shared_ptr<buffer::FollowedProcess> process_;
  Options options_;
  stream::StreamMatcher matcher_;
  buffer::Follower follower_;
  RecentRecords recent_;
  stream::SpanPairer pairer_;
  Record record_;
  bool is_match_ = false;  // of record_
  bool holds_record_ = false;
  buffer::Pace pace_;
  std::uint64_t unwatched_ = 0;
  Time unwatched_until_{};
};

}  // namespace lookback::recorder
