#include "analysis/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include <lookback/value.hpp>

#include "analysis/verdict.hpp"
#include "base/units.hpp"
#include "model/render.hpp"

namespace lookback::analysis {
namespace {

using Span = SpanSurvey::Span;
using Trait = Comparison::Trait;

constexpr std::size_t kMostTraits = 3;
constexpr std::size_t kLongestValue = 100;

bool took_longer(const Span& a, const Span& b) { return a.duration > b.duration; }

// Causes

// Peers and temporary files differ from wait to wait, so without `object` it names only the call.
std::string cause_text(const Finding& finding, bool has_object) {
  if (finding.by_page_faults) return "took page faults";
  const std::string where = finding.path.empty() ? "" : " inside " + finding.path.back();
  if (finding.wait) {
    Awaited object = finding.wait->object;
    if (!has_object && !model::is_at_address(object.kind)) object.name.clear();
    if (finding.state == State::running) return "ran in " + awaited_text(object);
    // Each request may have a lock or a future of its own.
    if (!has_object && model::is_at_address(object.kind) && object.name.empty())
      return fmt::format("waited for a {} in {}", model::name_of_wait(object.kind),
                         finding.wait->function);
    return "waited " + wait_clause(object);
  }
  if (finding.state == State::queued) return "were queued";
  if (finding.state == State::running) return "ran longer" + where;
  if (finding.state == State::preempted) return "were pre-empted";
  if (finding.state == State::unknown) return where.empty() ? "" : "spent longer" + where;
  return "were asleep or blocked" + where;
}

// A typical span shares a cause if it has even a tenth of the time that the slow one lost to it.
bool shares(const Activity& typical, const Finding& finding) {
  if (finding.wait) {
    return std::ranges::any_of(typical.waits, [&](const WaitTotal& wait) {
      return wait.object.call == finding.wait->object.call &&
             wait.function == finding.wait->function &&
             wait.total + wait.on_cpu >= (finding.wait->total + finding.wait->on_cpu) / 10;
    });
  }
  const auto part = std::ranges::find(typical.parts, finding.path, &SpanPart::path);
  return part != typical.parts.end() && part->time[finding.state] >= finding.time_in_path / 2;
}

std::vector<Comparison::Cause> causes_of(const std::vector<Finding>& slowest,
                                         const std::vector<Activity>& typical) {
  std::map<std::string, std::vector<const Finding*>> groups;
  for (const Finding& finding : slowest) groups[cause_text(finding, false)].push_back(&finding);
  groups.erase("");
  std::vector<Comparison::Cause> causes;
  for (const auto& [text, group] : groups) {
    if (group.size() < 2 || group.size() * 10 < slowest.size()) continue;
    const Finding& middle = *group[group.size() / 2];
    const std::string exact = cause_text(middle, true);
    const bool is_one_object = std::ranges::all_of(
        group, [&exact](const Finding* each) { return cause_text(*each, true) == exact; });
    const auto sharing = std::ranges::count_if(
        typical, [&middle](const Activity& each) { return shares(each, middle); });
    causes.push_back({{is_one_object ? exact : text, group.size(),
                       static_cast<std::uint64_t>(sharing), typical.size()},
                      middle.by_page_faults ? State::faulting : middle.state});
  }
  std::ranges::stable_sort(causes, std::greater(),
                           [](const auto& cause) { return cause.trait.count; });
  causes.resize(std::min(causes.size(), kMostTraits));
  return causes;
}

// Fields

struct Seen {
  std::string text;
  std::optional<long double> number;
  bool is_slow;
};
using Columns = std::map<std::string, std::vector<Seen>>;

void add_values(Columns& columns, const Values& values, const std::string& prefix, bool is_slow) {
  for (const Value value : values) {
    const std::string key = prefix + std::string(value.key());
    const Shape shape = value.shape();
    if (shape == Shape::structure) add_values(columns, value.members(), key + '.', is_slow);
    if (shape == Shape::structure || shape == Shape::array || shape == Shape::bytes) continue;
    Seen seen{"", std::nullopt, is_slow};
    model::append_value(seen.text, value);
    if (seen.text.size() > kLongestValue) continue;
    if (shape == Shape::real && !std::isnan(value.as_real())) seen.number = value.as_real();
    if (shape == Shape::unsigned_int && !value.label()) seen.number = value.as_unsigned();
    if ((shape == Shape::signed_int && !value.label()) || shape == Shape::duration)
      seen.number = value.as_signed();
    columns[key].push_back(std::move(seen));
  }
}

class TraitChoice {
 public:
  TraitChoice(std::size_t slow, std::size_t typical) : slow_(slow), typical_(typical) {}

  // Keeps the one that separates the groups best. It must hold for half of the slow ones, and be so
  // much rarer among the others that trying many values doesn't find one by chance.
  void consider(const std::string& key, const char* relation, const std::string& value,
                std::size_t slow, std::size_t typical) {
    const double slow_share = static_cast<double>(slow) / static_cast<double>(slow_);
    const double share = static_cast<double>(typical + 1) / static_cast<double>(typical_ + 2);
    if (slow_share < 0.5 || slow_share < 1.5 * share || slow_share - share <= best_gap_) return;
    // The Chernoff bound on the chance of so many.
    const double rest = 1 - slow_share;
    const double surprise =
        static_cast<double>(slow_) * (slow_share * std::log(slow_share / share) +
                                      (rest > 0 ? rest * std::log(rest / (1 - share)) : 0));
    if (surprise < std::log(1e5)) return;
    best_gap_ = slow_share - share;
    const std::string_view sign = relation[0] == '>' ? "≥" : relation[0] == '<' ? "≤" : "=";
    best_ = {
        {fmt::format("{} {} {}", key, sign, value), slow, typical, typical_}, key, relation, value};
  }

  [[nodiscard]] const std::optional<Comparison::FieldValue>& best() const { return best_; }

 private:
  std::size_t slow_;
  std::size_t typical_;
  double best_gap_ = 0;
  std::optional<Comparison::FieldValue> best_;
};

// `sorted` has the numbers that the relation holds for first.
void consider_bounds(TraitChoice& choice, const std::string& key, const char* relation,
                     const std::vector<Seen>& sorted) {
  std::size_t slow = 0;
  std::size_t typical = 0;
  for (std::size_t at = 0; at < sorted.size(); ++at) {
    ++(sorted[at].is_slow ? slow : typical);
    if (at + 1 == sorted.size() || sorted[at + 1].number != sorted[at].number)
      choice.consider(key, relation, sorted[at].text, slow, typical);
  }
}

std::vector<Comparison::FieldValue> field_values_of(const SpanGroups::Chosen& chosen) {
  Columns columns;
  for (const bool is_slow : {true, false}) {
    for (const Span& span : is_slow ? chosen.slowest : chosen.typical) {
      const Record record = span.record.view();
      add_values(columns, fields_of(record), "", is_slow);
      add_values(columns, context_of(record), "", is_slow);
      columns["thread"].push_back({record.origin->thread, std::nullopt, is_slow});
      if (record.source != nullptr)
        columns["source"].push_back({record.source->name, std::nullopt, is_slow});
    }
  }
  std::vector<Comparison::FieldValue> found;
  for (auto& [key, column] : columns) {
    TraitChoice choice(chosen.slowest.size(), chosen.typical.size());
    std::map<std::string, std::pair<std::size_t, std::size_t>> counts;
    for (const Seen& seen : column)
      ++(seen.is_slow ? counts[seen.text].first : counts[seen.text].second);
    for (const auto& [text, count] : counts)
      choice.consider(key, "==", text, count.first, count.second);
    std::erase_if(column, [](const Seen& seen) { return !seen.number; });
    std::ranges::stable_sort(column, {}, &Seen::number);
    consider_bounds(choice, key, "<=", column);
    std::ranges::reverse(column);
    consider_bounds(choice, key, ">=", column);
    if (const auto& best = choice.best()) found.push_back(*best);
  }
  std::ranges::stable_sort(found, std::greater(),
                           [](const auto& each) { return each.trait.count; });
  found.resize(std::min(found.size(), kMostTraits));
  return found;
}

}  // namespace

void SpanGroups::consider(const state::Interval& interval) {
  if (interval.of != state::Interval::Of::span) return;
  const Duration duration = base::between(interval.from, interval.until);
  const auto keep = [&](Span& place) {
    place.record.assign(*interval.record);
    place.duration = duration;
    place.is_kept = interval.is_kept;
  };
  if (slowest_.size() < kMostSlowest || duration > slowest_.front().duration) {
    slowest_.size() < kMostSlowest ? void(slowest_.emplace_back())
                                   : void(std::ranges::pop_heap(slowest_, took_longer));
    keep(slowest_.back());
    std::ranges::push_heap(slowest_, took_longer);
  }
  if (interval.is_kept || interval.is_from_outline) return;
  ++count_;
  const std::uint64_t place = std::uniform_int_distribution<std::uint64_t>(0, count_ - 1)(random_);
  if (sample_.size() < kSampleSize) {
    keep(sample_.emplace_back());
    std::swap(sample_.back(), sample_[place]);
  } else if (place < kSampleSize) {
    keep(sample_[place]);
  }
}

SpanGroups::Chosen SpanGroups::choose() const {
  Chosen chosen;
  if (count_ < kFewestSpans) return chosen;
  chosen.slowest = slowest_;
  std::ranges::stable_sort(chosen.slowest, took_longer);
  chosen.slowest.resize(std::clamp<std::size_t>(count_ / 100, kFewestSlowest, kMostSlowest));
  std::vector<Duration> durations;
  durations.reserve(sample_.size());
  for (const Span& span : sample_) durations.push_back(span.duration);
  std::ranges::sort(durations);
  for (const Span& span : sample_) {
    if (span.duration >= durations[durations.size() / 4] &&
        span.duration <= durations[durations.size() * 3 / 4] &&
        span.duration < chosen.slowest.back().duration)
      chosen.typical.push_back(span);
  }
  if (chosen.typical.empty()) chosen.slowest.clear();
  return chosen;
}

Comparison compare(const SpanGroups::Chosen& chosen, const std::vector<Finding>& slowest,
                   const std::vector<Activity>& typical) {
  return {chosen.slowest.size(), chosen.slowest.back().duration, causes_of(slowest, typical),
          field_values_of(chosen)};
}

std::string comparison_text(const Comparison& comparison) {
  std::string text;
  const auto add = [&](const Trait& trait, const char* verb) {
    const std::string group = fmt::format("the {} slowest", comparison.count);
    const bool is_all = trait.count == comparison.count;
    const std::string who = text.empty()
                                ? (is_all ? "All of " : fmt::format("{} of ", trait.count)) + group
                            : is_all ? std::string("; all")
                                     : fmt::format("; {}", trait.count);
    text += fmt::format("{} {}{}", who, verb, trait.text);
  };
  for (const Comparison::Cause& cause : comparison.causes) add(cause.trait, "");
  for (const Comparison::FieldValue& field : comparison.fields) add(field.trait, "have ");
  return text.empty()
             ? fmt::format("No known cause or field sets the {} slowest apart.", comparison.count)
             : text + '.';
}

}  // namespace lookback::analysis
