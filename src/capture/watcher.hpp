// Saves the time around each record that matches.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "capture/follower.hpp"
#include "capture/pace.hpp"
#include "model/selection.hpp"
#include "model/spans.hpp"

namespace lookback::capture {

struct Incident {
  std::filesystem::path folder;
  std::string trigger;  // the name of the first match
  std::uint64_t matches = 0;
  std::uint64_t events = 0;
  // If the buffer held less than was asked for: how much it held, and the size that would do.
  std::optional<Duration> held_before{};
  std::uint64_t size_needed = 0;
  std::string short_channel{};   // empty for the default channel
  std::uint64_t lost_after = 0;  // because this couldn't keep up
  bool ended_early = false;      // the process ended, or this was stopped
};

class Watcher {
 public:
  struct Options {
    model::Selection trigger;
    Duration before;  // counted from the begin, if the match is the end of a span
    Duration after;
    std::function<bool()> should_stop;
  };

  // Only records from now on can match. The buffer itself is the memory of what came before.
  Watcher(Buffers buffers, Options options);

  // Waits for a match and saves its window as a trace in `folder`. Later matches in the window
  // lengthen it, up to ten times. Nothing if the process ends or this is stopped first.
  std::optional<Incident> save_next(const std::filesystem::path& folder);

  [[nodiscard]] std::vector<std::string> damage() const { return follower_->damage(); }
  // Records that were overwritten before they could be matched.
  [[nodiscard]] std::uint64_t unwatched() const { return unwatched_; }

 private:
  void start_over();
  // Null when there are no more records up to `until`, or when this is stopped.
  const Record* next(Time until);
  [[nodiscard]] bool is_match(const Record& record);
  void note_loss(const Record& lost, Time start, Time trigger, Incident& incident) const;

  std::shared_ptr<FollowedProcess> process_;
  Options options_;
  model::Matcher matcher_;
  std::unique_ptr<Follower> follower_;
  model::SpanPairer pairer_;
  Record record_;
  bool holds_record_ = false;
  Pace pace_;
  std::uint64_t unwatched_ = 0;
};

}  // namespace lookback::capture
