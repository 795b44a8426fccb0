// The second reading of `explain`: the critical paths of some spans, and what happened on them.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/explanation.hpp"
#include "stream/excerpts.hpp"
#include "stream/shifted_trace.hpp"

namespace lookback::analysis {

class Inquiry {
 public:
  enum class Depth : std::uint8_t { cause, path };

  // The first two must outlast this.
  Inquiry(const stream::Trace& trace, const Recordings& recorded,
          const std::vector<ClockOffset>& clocks, const std::string& follow_key = {});

  // Returns the span's place, by which it is named below.
  std::size_t add(const SpanSurvey::Span& span, Depth depth);
  // Returns the peers that it has needed, which must outlast its results.
  std::vector<std::unique_ptr<stream::Trace>> run(
      const std::function<std::vector<OpenPeer>()>& find_peers = {});

  [[nodiscard]] Chain chain_of(std::size_t place, const Activity& base) const {
    return account_.chain_of(paths_[place], base, recorded_);
  }
  [[nodiscard]] std::vector<Step> path_of(std::size_t place) const {
    return account_.steps_of(paths_[place]);
  }
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

 private:
  struct Subject {
    model::KeptRecord record;
    stream::Period period;
    bool is_open;
    Depth depth;
  };

  PathAccount::Path walk(const Subject& subject);
  void read(std::uint32_t source);
  [[nodiscard]] bool may_be_peer(std::uint32_t source) const;
  std::vector<std::unique_ptr<stream::Trace>> add_peers(const std::vector<OpenPeer>& candidates);

  stream::ShiftedTrace trace_;
  Recordings recorded_;
  std::string follow_key_;
  std::optional<GroupKey> key_;
  std::vector<Subject> subjects_;
  std::optional<stream::Excerpts> excerpts_;
  std::optional<state::Past> past_;
  std::vector<PathAccount::Path> paths_;
  PathAccount account_;
  std::vector<std::string> notes_;
};

}  // namespace lookback::analysis
