#include "analysis/summary.hpp"

#include "analysis/unusual_spans.hpp"
#include "state/intervals.hpp"

namespace lookback::analysis {

Summary summarise(const stream::Trace& trace, const stream::Selection& selection,
                  Duration least_excess) {
  using state::Interval;
  constexpr std::size_t kMostUnusual = 30;
  LastState last;
  UnusualSpans unusual(kMostUnusual, least_excess);
  Summary summary;
  summary.remarks = state::read_intervals(trace, selection,
                                          [&](const Interval& selected) {
                                            unusual.consider(selected);
                                            last.consider_error(*selected.record);
                                          },
                                          {.tap = [&](const Interval& interval) {
                                            unusual.observe(interval);
                                            last.observe(interval);
                                          }});
  summary.processes = last.finish(summary.remarks.fates);
  UnusualSpans::Found found = unusual.take();
  summary.unusual = std::move(found.questions);
  summary.has_more_unusual = found.has_more;
  summary.has_spans = unusual.has_spans();
  answer(summary.unusual, trace, unusual.recorded());
  return summary;
}

}  // namespace lookback::analysis
