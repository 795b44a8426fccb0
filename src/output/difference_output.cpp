#include <fmt/format.h>

#include <algorithm>

#include "base/units.hpp"
#include "output/stats_output.hpp"
#include "output/table.hpp"

namespace lookback::output {
namespace {

using analysis::Cause;
using analysis::FigureChange;
using analysis::SpanDifference;

std::string_view name_of_change(FigureChange::Is is) {
  static constexpr std::array<std::string_view, 4> kNames{"noise", "slower", "faster", "unknown"};
  return kNames.at(static_cast<std::size_t>(is));
}

template <typename Number>
std::string change_cell(Number earlier, Number later) {
  return analysis::change_text(static_cast<double>(earlier), static_cast<double>(later));
}

std::string use_text(const analysis::TimeUse& use) {
  const std::string span = use.innermost.empty() || use.innermost == use.child
                               ? std::string(use.child)
                               : fmt::format("{} inside {}", use.innermost, use.child);
  const std::string doing = use.is_queued      ? "queued"
                            : use.wait.empty() ? ""
                                               : fmt::format("waiting for {}", use.wait);
  if (span.empty()) return doing.empty() ? "in the span itself" : doing;
  return fmt::format("{}{}in {}", doing, doing.empty() ? "" : " ", span);
}

std::string causes_text(const std::vector<Cause>& causes) {
  std::string text;
  for (const Cause& cause : causes) {
    text += fmt::format("{}{} {} {}", text.empty() ? "" : ", and ",
                        base::duration_text(std::chrono::abs(cause.later - cause.earlier)),
                        cause.later > cause.earlier ? "more" : "less", use_text(cause.use));
  }
  return text;
}

// One for each different cause, since the figures of a span mostly move together.
std::vector<std::string> sentences_about(const SpanDifference& span) {
  if (span.earlier_count != 0 && span.later_count == 0)
    return {span.name + " is only in the earlier run."};
  if (span.earlier_count == 0 && span.later_count != 0) return {span.name + " is new."};
  std::vector<std::string> sentences;
  std::vector<analysis::TimeUse> told;
  for (const auto& [change, causes] : span.changes) {
    if (change.is != FigureChange::Is::slower && change.is != FigureChange::Is::faster) continue;
    const analysis::TimeUse main = causes.empty() ? analysis::TimeUse{} : causes.front().use;
    if (std::ranges::count(told, main) != 0) continue;
    told.push_back(main);
    sentences.push_back(fmt::format(
        "{} is {}: its {} went from {} to {}{}{}.", span.name, name_of_change(change.is),
        change.figure.name(), base::duration_text(change.earlier),
        base::duration_text(change.later), causes.empty() ? "" : ", with ", causes_text(causes)));
  }
  return sentences;
}

void add_span_rows(std::vector<std::vector<std::string>>& rows, const SpanDifference& span) {
  rows.push_back({span.name, "count", base::count_text(span.earlier_count),
                  base::count_text(span.later_count),
                  change_cell(span.earlier_count, span.later_count)});
  for (const auto& [change, causes] : span.changes) {
    rows.push_back(
        {"", change.figure.name(), base::duration_text(change.earlier),
         base::duration_text(change.later),
         change_cell(change.earlier.count(), change.later.count()),
         change.noise ? fmt::format("±{:.0f}%", *change.noise * 100) : "?",
         change.is != FigureChange::Is::unknown ? std::string(name_of_change(change.is)) : ""});
  }
}

void add_change(base::JsonWriter& json, const FigureChange& change,
                const std::vector<Cause>& causes) {
  json.add("earlier_ns", change.earlier)
      .add("later_ns", change.later)
      .add("verdict", name_of_change(change.is));
  if (change.noise) json.add("noise", *change.noise);
  json.add_objects("causes", causes, [](base::JsonWriter& each, const Cause& cause) {
    each.add_unless_empty("child", cause.use.child)
        .add_unless_empty("innermost", cause.use.innermost);
    each.add_unless_empty("wait", cause.use.wait);
    if (cause.use.is_queued) each.add("queued", true);
    each.add("earlier_ns", cause.earlier).add("later_ns", cause.later);
  });
}

}  // namespace

std::string difference_text(const analysis::Difference& difference) {
  std::vector<std::vector<std::string>> sentences;
  std::vector<std::vector<std::string>> spans{
      {"SPAN", "FIGURE", "EARLIER", "NOW", "CHANGE", "NOISE", "VERDICT"}};
  std::size_t unknown = 0;
  for (const SpanDifference& span : difference.spans) {
    for (std::string& sentence : sentences_about(span)) sentences.push_back({std::move(sentence)});
    add_span_rows(spans, span);
    unknown += !span.changes.empty() && span.changes.front().first.is == FigureChange::Is::unknown
                   ? 1U
                   : 0U;
  }
  if (difference.spans.empty()) sentences.push_back({"Neither run has a span."});
  if (sentences.empty() && unknown < difference.spans.size())
    sentences.push_back({"No span has changed by more than its noise."});
  if (unknown != 0) {
    sentences.push_back({fmt::format(
        "For {}, a run has fewer than {} spans, which is too few to tell noise from change.",
        base::count_text(unknown, "name"), analysis::Spread::kFewest)});
  }
  std::vector<std::vector<std::string>> others{{"COUNT OF", "EARLIER", "NOW", "CHANGE"}};
  for (const analysis::CountDifference& other : difference.others) {
    others.push_back({other.name, base::count_text(other.earlier), base::count_text(other.later),
                      change_cell(other.earlier, other.later)});
  }
  std::string text = table(sentences);
  for (const auto* rows : {&spans, &others}) {
    if (rows->size() > 1) text += '\n' + table(*rows);
  }
  return text;
}

void add_difference(base::JsonWriter& json, const analysis::Difference& difference) {
  json.key("diff").open();
  json.add_objects("spans", difference.spans,
                   [](base::JsonWriter& each, const SpanDifference& span) {
                     each.add("name", span.name)
                         .add("earlier_count", span.earlier_count)
                         .add("later_count", span.later_count);
                     each.add("findings", sentences_about(span));
                     for (const auto& [change, causes] : span.changes) {
                       add_change(each.key(change.figure.name()).open(), change, causes);
                       each.close();
                     }
                   });
  json.add_objects("events", difference.others,
                   [](base::JsonWriter& each, const analysis::CountDifference& other) {
                     each.add("name", other.name).add("kind", name_of(other.kind));
                     each.add("earlier_count", other.earlier).add("later_count", other.later);
                   });
  json.close();
}

void add_judgement(base::JsonWriter& json, const analysis::Judgement& judgement) {
  json.add("failed", judgement.fails);
  json.add_objects("checks", judgement.checks,
                   [](base::JsonWriter& each, const analysis::Check& check) {
                     each.add("condition", check.condition)
                         .add_unless_empty("name", check.name)
                         .add("holds", check.holds);
                     each.add("is_noise", check.is_noise).add("text", check.text);
                   });
}

}  // namespace lookback::output
