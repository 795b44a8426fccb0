// What `watch` looks for, and what it tells of each time that it finds it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "stream/selection.hpp"

namespace lookback::recorder {

struct Trigger {
  stream::Selection selection;
  Duration before;  // counted from the begin, if the match is the end of a span
  Duration after;
};

// A crash matches whatever the selection is.
inline bool is_match(stream::StreamMatcher& matcher, const Record& record) {
  return (matcher.matches(record) && record.type->kind != Kind::lost) ||
         model::role_of(record) == model::Role::death;
}

// The time that is saved around a match. Later matches in it lengthen it, up to ten times.
class Window {
 public:
  Window(const Trigger& trigger, const Record& match)
      : after_(trigger.after),
        match_(match.time),
        start_(match_ - match.duration.value_or(Duration(0)) - trigger.before),
        end_(match_ + after_),
        latest_end_(match_ + 10 * (trigger.before + after_)) {}

  void lengthen_for(const Record& match) {
    end_ = std::clamp(match.time + after_, end_, latest_end_);
  }

  [[nodiscard]] Time match() const { return match_; }
  [[nodiscard]] Time start() const { return start_; }
  [[nodiscard]] Time end() const { return end_; }

 private:
  Duration after_;
  Time match_;
  Time start_;
  Time end_;
  Time latest_end_;
};

struct Incident {
  std::filesystem::path path;
  std::string trigger;  // the name of the first match
  std::uint64_t matches = 0;
  std::uint64_t events = 0;
  // If less was held than was asked for: how much, and the size of a buffer that would do.
  std::optional<Duration> held_before{};
  std::uint64_t size_needed = 0;  // 0 if it was the watcher's own memory that was full
  std::string short_channel{};    // empty for the default channel
  std::uint64_t lost_after = 0;   // because this couldn't keep up
  bool was_outrun = false;        // it couldn't keep up before the match either
  bool ended_early = false;       // the process ended, or this was stopped
};

}  // namespace lookback::recorder
