// The sources that a user names, opened as one trace.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "model/stacks.hpp"
#include "reader/open.hpp"
#include "stream/event_pairs.hpp"
#include "stream/trace.hpp"

namespace lookback::reader {

class OpenedTrace final : public stream::Trace {
 public:
  // Events become spans as `pairs` say. Throws Error with the cause, and UsageError for a source
  // that is named twice.
  explicit OpenedTrace(const std::vector<std::string>& names,
                       std::vector<stream::EventPair> pairs = {});
  // One source that was not named, and is read beside others under this number.
  OpenedTrace(const std::string& name, std::uint32_t number, std::vector<stream::EventPair> pairs);
  OpenedTrace(const buffer::Buffers& buffers, std::vector<stream::EventPair> pairs);

  [[nodiscard]] std::unique_ptr<stream::BatchSource> read(const stream::Part& part) const override;
  [[nodiscard]] std::uint32_t source_count() const override {
    return static_cast<std::uint32_t>(hosts_.size());
  }
  [[nodiscard]] bool share_a_clock(std::uint32_t one, std::uint32_t other) const override;
  [[nodiscard]] stream::Index index() const override { return index_; }
  [[nodiscard]] std::optional<stream::Sampling> sample(std::string_view name,
                                                       Time until) const override;

  // On a terminal, once reading has taken a second.
  void show_progress() { shows_progress_since_ = std::chrono::steady_clock::now(); }

  // What the user should know about the sources.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }
  // The machine that each is from, or empty.
  [[nodiscard]] const std::vector<std::string>& hosts() const { return hosts_; }

 private:
  struct Member {
    SourceLabel label;
    OpenedSource source;
  };

  void add(const std::string& name, OpenedSource opened);

  std::vector<stream::EventPair> pairs_;
  std::vector<std::string> notes_;
  std::vector<std::string> hosts_;
  stream::Index index_ = stream::Index::outline;
  std::optional<std::chrono::steady_clock::time_point> shows_progress_since_;
  mutable model::StackPool stacks_;
  mutable std::mutex mutex_;  // guards members_
  mutable std::vector<Member> members_;
};

}  // namespace lookback::reader
