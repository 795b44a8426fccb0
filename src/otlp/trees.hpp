// Gives spans and logs their places in OpenTelemetry's traces.
//
// A trace's id is the one that LOOKBACK_TRACE gave. Outside of that, each outermost span starts a
// trace, whose id is a hash of who began it and when. A span's id is such a hash too, so exporting
// a source twice gives the same ids.
//
// The scope of a LOOKBACK_TRACE is no span here. It stands for the caller's span that its header
// names, so the spans inside it become children of that one. The sender makes that true with an
// empty span of the header's id.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>

#include "base/hash.hpp"
#include "state/kinship.hpp"

namespace lookback::otlp {

using TraceId = std::array<std::uint64_t, 2>;  // the high half first

struct HashOfTrace {
  std::size_t operator()(const TraceId& id) const { return base::hash_of(id[0], id[1]); }
};

struct SpanContext {
  explicit operator bool() const { return trace != TraceId{}; }

  TraceId trace{};
  std::uint64_t span = 0;  // 0 for none
};

struct TreePlace {
  SpanContext own{};  // of a log, the span that it is in, if any
  std::uint64_t parent = 0;
  bool has_remote_parent = false;
  // The span of another trace that this one's trace began in, or was called from.
  SpanContext outer{};
  bool has_own_id = false;  // its trace's id is the program's, which may use it again at any time
};

class Trees {
 public:
  // As for an Observer.
  void on_begin(const Record& begin, std::uint64_t ordinal, const stream::OpenSpans& spans);
  TreePlace on_interval(const state::Interval& interval, const stream::OpenSpans& spans);

  [[nodiscard]] bool has_open_span(const TraceId& trace) const { return counts_.contains(trace); }

 private:
  struct Open {
    TreePlace place;
    bool is_header = false;
  };

  [[nodiscard]] const Open* find(std::optional<std::uint64_t> number) const;

  state::Kinship kinship_;
  std::unordered_map<std::uint64_t, Open> open_;  // by Kin::number
  std::unordered_map<TraceId, std::uint32_t, HashOfTrace> counts_;
};

}  // namespace lookback::otlp
