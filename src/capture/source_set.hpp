// One or more sources as one, which can be read again and again.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include <lookback/record.hpp>

#include "model/event_pairs.hpp"

namespace lookback::capture {

class SourceSet {
 public:
  // Opens each of them. Throws Error with the cause, and UsageError for one that is named twice.
  explicit SourceSet(const std::vector<std::string>& names);
  SourceSet(const SourceSet&) = delete;
  SourceSet& operator=(const SourceSet&) = delete;
  ~SourceSet();

  // From the start, in time order and with durations. A running process gives the same records
  // each time. The result, and Record::source, last no longer than this object.
  std::unique_ptr<Source> read(const std::vector<model::EventPair>& pairs = {});

  // What the user should know about them.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }
  // The machine that each is from, or empty.
  [[nodiscard]] const std::vector<std::string>& hosts() const { return hosts_; }

 private:
  struct Member {
    SourceLabel label;
    std::unique_ptr<Source> unread;
  };

  std::vector<Member> members_;
  std::vector<std::string> notes_;
  std::vector<std::string> hosts_;
};

}  // namespace lookback::capture
