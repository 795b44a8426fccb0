// Puts a span's begin and end together, so that one record has its fields and its duration.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include <lookback/record.hpp>

#include "model/selection.hpp"

namespace lookback::model {

enum class Begins : std::uint8_t {
  all,        // each in its place
  open_only,  // only those without an end, out of time order: once that is known, or last of all
};

struct WholeSpans {
  Begins begins = Begins::open_only;
  // Sees each record before the selection judges it, but none after Selection::until.
  std::function<void(const Record&)> tap{};
  // Sees each begin in its place, whether or not it is yielded.
  std::function<void(const Record&)> on_begin{};
};

// `source` has durations. Each end that has one comes with the context, the call site and the
// fields of its begin, followed by its own fields; the selection then judges that record. Memory
// is bounded: past some hundred thousand open spans, the oldest count as having no end.
std::unique_ptr<SelectedSource> select_whole_spans(std::unique_ptr<Source> source,
                                                   const Selection& selection,
                                                   WholeSpans options = {});

}  // namespace lookback::model
