#include "analysis/gate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/units.hpp"
#include "filter/glob.hpp"
#include "filter/mistake.hpp"

namespace lookback::analysis {
namespace {

using Is = Figure::Is;

struct Measure {
  [[nodiscard]] std::string text() const {
    return is_time ? base::duration_text(Duration(std::llround(value)))
                   : fmt::format("{:.10g}", value);
  }

  double value = 0;
  bool is_time = false;
};

std::optional<Measure> counter_measure(const Range& range, Is is) {
  const auto of = [](const Number& number) {
    return Measure{std::visit([](auto value) { return static_cast<double>(value); }, number)};
  };
  if (range.count == 0 || is == Is::percentile || is == Is::total) return std::nullopt;
  if (is == Is::mean) return Measure{range.mean()};
  return of(is == Is::min ? range.min : is == Is::max ? range.max : range.last);
}

std::optional<Measure> measure_of(const RunFigures& run, const std::string& name,
                                  const Figure& figure) {
  if (name.empty()) return Measure{static_cast<double>(run.stats.lost())};
  if (figure.is == Is::count) {
    Measure count;
    for (const auto& [key, each] : run.stats.names)
      count.value += key.first == name ? static_cast<double>(each.all.count) : 0;
    return count;
  }
  if (const Histogram* const durations = run.durations_of(name);
      durations != nullptr && figure.is != Is::last)
    return Measure{static_cast<double>(figure.of(*durations).count()), true};
  const auto counter = run.stats.names.find({name, Kind::counter});
  return counter != run.stats.names.end() ? counter_measure(counter->second.all.values, figure.is)
                                          : std::nullopt;
}

class Judge {
 public:
  Judge(const RunFigures& run, const RunFigures* earlier) : run_(run), earlier_(earlier) {
    for (const RunFigures* const each : {&run, earlier}) {
      if (each == nullptr) continue;
      for (const auto& [key, name] : each->stats.names) {
        names_.insert(key.first);
        if (name.is_wait || name.all.is_evidence) built_in_.insert(key.first);
      }
    }
  }

  bool holds(const Limit& limit) {
    bool any = false;
    for (const std::string& name : names_for(limit))
      any = judgement.checks.emplace_back(check(limit, name)).holds || any;
    return any;
  }

  Judgement judgement;

 private:
  [[nodiscard]] bool has_figure(const Limit& limit, const std::string& name) const {
    return measure_of(run_, name, limit.figure) &&
           (!limit.is_change || measure_of(*earlier_, name, limit.figure));
  }

  std::vector<std::string> names_for(const Limit& limit) {
    if (limit.names.empty() || names_.contains(limit.names)) return {limit.names};
    std::vector<std::string> matching;
    for (const std::string& name : names_) {
      if (!filter::glob_matches(limit.names, name) || built_in_.contains(name) ||
          !has_figure(limit, name))
        continue;
      const bool is_time = measure_of(run_, name, limit.figure).value().is_time;
      if (limit.figure.is == Is::count || is_time == (limit.unit != Limit::Unit::number))
        matching.push_back(name);
    }
    if (!matching.empty()) return matching;
    const auto nearest = filter::nearest(limit.names, names_);
    const std::string cause =
        fmt::format("--fail-if '{}': nothing named '{}' has a {}{}", limit.text, limit.names,
                    limit.figure.is == Is::count ? "record" : limit.figure.name(),
                    nearest ? fmt::format(". The nearest name is '{}'", *nearest) : "");
    // A count of errors is rightly 0 in a good run, but not in an empty one.
    if (limit.figure.is != Is::count || !nearest) throw Error(cause);
    if (!limit.names.starts_with("log.")) judgement.warnings.push_back(cause);
    return {limit.names};
  }

  static Measure required(const RunFigures& run, std::string_view which, const Limit& limit,
                          const std::string& name) {
    const std::optional<Measure> measure = measure_of(run, name, limit.figure);
    if (!measure) {
      throw Error(fmt::format(
          "--fail-if '{}': '{}' has no {} in the {}. Only spans that have ended have durations",
          limit.text, name, limit.figure.name(), which));
    }
    if (measure->is_time && limit.unit == Limit::Unit::number && limit.value != 0)
      throw UsageError(
          fmt::format("--fail-if '{}': a duration needs a unit, such as ms", limit.text));
    return *measure;
  }

  Check check(const Limit& limit, const std::string& name) {
    const Measure now = required(run_, "source", limit, name);
    const Measure before =
        limit.is_change ? required(*earlier_, "earlier source", limit, name) : Measure{};
    const double bound = before.value + (limit.unit == Limit::Unit::per_cent
                                             ? std::abs(before.value) * limit.value / 100
                                             : limit.value);
    Check result{limit.text, name};
    result.holds =
        now.value == bound ? limit.includes_equal : (now.value > bound) == limit.is_above;
    result.text = fmt::format("{} is {}", name.empty() ? "lost" : name + '.' + limit.figure.name(),
                              now.text());
    if (now.is_time) warn_of_open_spans(name);
    if (!limit.is_change) return result;
    result.text +=
        fmt::format(", and was {} ({})", before.text(), change_text(before.value, now.value));
    // "Not 10% faster" also holds when nothing has changed.
    const bool needs_a_change = limit.is_above ? limit.value >= 0 : limit.value <= 0;
    if (!result.holds || !now.is_time || !before.is_time || !needs_a_change) return result;
    const FigureChange change = change_of(*earlier_, run_, name, limit.figure);
    result.is_noise = change.is == FigureChange::Is::noise;
    result.holds = !result.is_noise;
    if (result.is_noise)
      result.text +=
          fmt::format(", which is within the noise of {:.0f}%", change.noise.value_or(0) * 100);
    if (change.is == FigureChange::Is::unknown)
      result.text += ", from too few spans to tell whether that is noise";
    return result;
  }

  void warn_of_open_spans(const std::string& name) {
    const std::uint64_t open = run_.stats.names.at({name, Kind::end}).all.without_end;
    if (open == 0 || !warned_.insert(name).second) return;
    judgement.warnings.push_back(fmt::format("--fail-if leaves out {} named '{}' that did not end",
                                             base::count_text(open, "span"), name));
  }

  const RunFigures& run_;
  const RunFigures* earlier_;
  std::set<std::string> names_;
  std::set<std::string> built_in_;
  std::set<std::string> warned_;
};

}  // namespace

void check_condition(const Condition& condition, bool has_earlier) {
  for (const std::vector<Limit>& limits : condition) {
    const auto change = std::ranges::find(limits, true, &Limit::is_change);
    if (change != limits.end() && !has_earlier)
      throw UsageError(fmt::format("--fail-if '{}' is about a change, so it needs --diff EARLIER",
                                   change->text));
  }
}

Judgement judge(const Condition& condition, const RunFigures& run, const RunFigures* earlier) {
  check_condition(condition, earlier != nullptr);
  Judge judging(run, earlier);
  for (const std::vector<Limit>& limits : condition) {
    bool all = true;
    for (const Limit& limit : limits) all = judging.holds(limit) && all;
    judging.judgement.fails = judging.judgement.fails || all;
  }
  return std::move(judging.judgement);
}

}  // namespace lookback::analysis
