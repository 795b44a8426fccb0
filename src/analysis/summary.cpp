#include "analysis/summary.hpp"

#include <algorithm>

#include "analysis/stats.hpp"
#include "model/keys.hpp"
#include "state/intervals.hpp"

namespace lookback::analysis {
namespace {

using model::Role;
using state::Interval;

constexpr std::size_t kMostUnusual = 30;

bool is_inside(const SpanSurvey::Span& inner, const SpanSurvey::Span& outer) {
  const Record in = inner.record.view();
  const Record out = outer.record.view();
  const Time from = model::start_of(in);
  return model::thread_key(in) == model::thread_key(out) && from >= model::start_of(out) &&
         base::plus(from, inner.duration) <= base::plus(model::start_of(out), outer.duration) &&
         out.type->pairing == Pairing::thread && inner.duration > outer.duration / 2;
}

class UnusualSpans {
 public:
  void observe(const Interval& interval) {
    recorded_.observe(interval);
    if (SpanSurvey* const survey = survey_for(*interval.record)) survey->observe(interval);
  }

  void consider(const Interval& selected) {
    SpanSurvey* const survey = survey_for(*selected.record);
    if (survey == nullptr) return;
    survey->consider(selected);
    slowest_.take(selected);
  }

  [[nodiscard]] const Recordings& recorded() const { return recorded_; }

  void finish(Summary& summary, Duration least_excess) {
    summary.has_spans = !surveys_.empty();
    std::vector<Explanation> candidates;
    for (auto& [key, name] : slowest_.finish().names) {
      const SpanSurvey& survey = surveys_.at(key.first);
      std::vector<SpanSurvey::Span> spans;
      if (const auto& open = survey.longest_open()) spans.push_back(*open);
      for (const model::KeptRecord& span : name.slowest) spans.push_back({span, span.duration()});
      for (const SpanSurvey::Span& span : spans) {
        Explanation question = question_about(survey, span);
        const Duration typical =
            question.typical_span ? question.typical_span->duration : Duration::max();
        if (span.duration / 3 >= typical && span.duration - typical >= least_excess)
          candidates.push_back(std::move(question));
      }
    }
    std::ranges::stable_sort(candidates, std::greater(),
                             [](const Explanation& each) { return each.span.duration; });
    for (Explanation& candidate : candidates) {
      // One stall makes every span around it slow.
      const auto is_same_stall = [&candidate](const Explanation& other) {
        return is_inside(candidate.span, other.span);
      };
      if (std::ranges::any_of(summary.unusual, is_same_stall)) continue;
      summary.has_more_unusual = summary.unusual.size() == kMostUnusual;
      if (summary.has_more_unusual) break;
      summary.unusual.push_back(std::move(candidate));
    }
  }

 private:
  SpanSurvey* survey_for(const Record& record) {
    const EventType& type = *record.type;
    // The others stand for a part of some span of the program's own.
    const Role role = model::role_of(type);
    if (type.pairing == Pairing::none || role == Role::wait || role == Role::resume ||
        role == Role::trace)
      return nullptr;
    return &surveys_.try_emplace(type.name, type.name).first->second;
  }

  Recordings recorded_;
  std::map<std::string, SpanSurvey> surveys_;
  StatsCollector slowest_{{.slowest = kMostUnusual + 1}};
};

}  // namespace

Summary summarise(const stream::Trace& trace, const stream::Selection& selection,
                  Duration least_excess) {
  LastState last;
  UnusualSpans unusual;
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
  unusual.finish(summary, least_excess);
  answer(summary.unusual, trace, unusual.recorded());
  return summary;
}

}  // namespace lookback::analysis
