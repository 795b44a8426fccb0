#include "analysis/clocks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.hpp"
#include "model/keys.hpp"
#include "state/intervals.hpp"
#include "state/senders.hpp"

namespace lookback::analysis {
namespace {

constexpr std::size_t kMostEnds = 3;
constexpr std::size_t kMostPending = 256;
// A few turns of the scheduler. A span that goes on for longer probably sent more than is recorded.
constexpr Duration kLongestLinger = std::chrono::milliseconds(20);

}  // namespace

// What may be added to the child's clock, to give the parent's.
struct ClockSurvey::Bounds {
  struct Pair {
    Duration least;
    std::optional<Duration> most;
    bool is_close;     // the child takes most of the parent, which therefore waited for it
    bool begins_late;  // the child seems to begin after the parent has ended
    Duration length;   // of the parent
  };

  void settle() {
    least = std::ranges::max(pairs, {}, &Pair::least).least;
    std::size_t late = 0;
    bool has_close = false;
    Duration close_lead{};  // the time in late and close calls, less that in all others
    for (const Pair& pair : pairs) {
      // A child that lost its CPU after its answer misses the first bound by a little.
      const bool fits = !pair.most || base::plus(*pair.most, pair.length / 5) >= least;
      const bool is_late_and_close = pair.is_close && pair.begins_late && fits;
      close_lead = base::plus(close_lead, is_late_and_close ? pair.length : -pair.length);
      // A child that outlasts its parent by a little gives no second bound, but was waited for.
      if (!pair.most && pair.is_close && pair.begins_late) {
        ++late;
        has_close = true;
      }
      if (!pair.most || *pair.most < least) continue;
      most = std::min(most.value_or(*pair.most), *pair.most);
      late += *pair.most < -state::kClockError ? 1U : 0U;
      has_close |= pair.is_close;
    }
    // Children of callers that don't wait end late too, but they fit no single offset.
    constexpr std::size_t kMany = 5;
    is_ahead = (late * 2 > pairs.size() && (late >= kMany || has_close)) || close_lead > Duration{};
  }

  [[nodiscard]] bool needs_correcting() const { return least > Duration{} || is_ahead; }
  [[nodiscard]] Duration half_width() const { return base::plus(most.value_or(least), -least) / 2; }
  [[nodiscard]] Duration estimate() const {
    return needs_correcting() ? least + half_width() : Duration{};
  }

  const SourceLabel* parent = nullptr;
  const SourceLabel* child = nullptr;
  std::vector<Pair> pairs{};
  Duration weight{};  // how long the parents took, or the most there is if a header joins any
  Duration least{};
  std::optional<Duration> most{};
  bool is_ahead = false;
};

ClockSurvey::ClockSurvey(const std::string& key) {
  if (!key.empty()) key_.emplace(key);
}

bool ClockSurvey::is_sampled(std::uint64_t id) const {
  return thinning_ == 0 || id * 0x9E37'79B9'7F4A'7C15 >> (64 - thinning_) == 0;
}

void ClockSurvey::thin_out() {
  if (calls_.size() + keyed_.size() < kMaxCalls || thinning_ == 63) return;
  ++thinning_;
  const auto is_left_out = [this](const auto& entry) { return !is_sampled(entry.first); };
  std::erase_if(calls_, is_left_out);
  std::erase_if(keyed_, is_left_out);
}

void ClockSurvey::observe(const state::Interval& interval) {
  const Record& record = *interval.record;
  if (interval.of == state::Interval::Of::span) return take_span(interval);
  if (const auto send = key_ ? model::send_of(record) : std::nullopt; send && send->asked_at)
    replied_[model::thread_key(record)] = send->at;
  if (model::role_of(record) != model::Role::traceparent) return;
  const auto id = model::parent_id_of(record);
  if (!id || !is_sampled(*id)) return;
  calls_[*id].sent = {record.source, {record.time, record.time}};
  auto& pending = sent_[model::thread_key(record)];
  if (pending.size() == 2 * kMostPending)
    pending.erase(pending.begin(), pending.end() - kMostPending);
  pending.emplace_back(record.time, *id);
  thin_out();
}

void ClockSurvey::take_span(const state::Interval& span) {
  const Record& record = *span.record;
  if (model::role_of(record) == model::Role::wait) {
    const auto wait = key_ ? model::wait_begin_of(record) : std::nullopt;
    if (wait) with_waits_.insert(record.source);
    // Only a wait to receive has a connection. A slow write says nothing about who called.
    if (wait && ((wait->kind == model::WaitKind::socket && model::connection_of(record)) ||
                 wait->kind == model::WaitKind::poll))
      waited_[model::thread_key(record)] = {span.from, span.until};
    return;
  }
  if (const auto id = model::parent_id_of(record); id && is_sampled(*id)) {
    // A header that several threads take up is served from when the first does.
    Side& served = calls_[*id].served;
    if (served.source == nullptr || span.from < served.period.from)
      served = {record.source, {span.from, span.until}};
    thin_out();
  }
  if (key_) take_keyed(span);
  const auto pending = sent_.empty() ? sent_.end() : sent_.find(model::thread_key(record));
  if (pending == sent_.end()) return;
  for (auto sent = pending->second.rbegin();
       sent != pending->second.rend() && sent->first >= span.from; ++sent) {
    const auto call = calls_.find(sent->second);
    if (call != calls_.end() && call->second.later.size() < kMostEnds)
      call->second.later.push_back(span.until);
  }
}

void ClockSurvey::take_keyed(const state::Interval& span) {
  const Record& record = *span.record;
  if (!key_ || !key_->read(record, value_)) return;
  const std::uint64_t id = std::hash<std::string>()(value_);
  if (!is_sampled(id)) return;
  Keyed& keyed = keyed_[id];
  Side side{record.source, {span.from, span.until}, record.type};
  if (const auto waited = waited_.find(model::thread_key(record));
      waited != waited_.end() && waited->second.from >= span.from) {
    side.answered_after = base::between(span.from, waited->second.until);
  }
  if (const auto replied = replied_.find(model::thread_key(record)); replied != replied_.end()) {
    const Duration linger = base::between(replied->second, span.until);
    if (linger <= std::min(kLongestLinger, side.period.length() - side.answered_after))
      side.linger = std::max(linger, Duration{});
  }
  const auto same = std::ranges::find(keyed.longest, record.source, &Side::source);
  if (same == keyed.longest.end()) {
    keyed.longest.push_back(side);
  } else {
    // A span ends after those inside it. One of the same name that is apart is another request's.
    keyed.is_repeated |= same->type == record.type && same->period.until <= span.from;
    if (side.period.length() > same->period.length()) *same = side;
  }
  thin_out();
}

// A server that loses its CPU just after it has answered may outlast its caller, so lengths don't
// tell who called. But a caller began before its callees, and got its answer after they got theirs.
const ClockSurvey::Side* ClockSurvey::caller_in(const Keyed& keyed) const {
  const Side& caller = *std::ranges::max_element(keyed.longest, {}, &Side::answered_after);
  const Duration length = caller.period.length();
  const bool has_rival = std::ranges::any_of(keyed.longest, [&](const Side& other) {
    const Duration slack = with_waits_.contains(other.source) ? length / 4 : Duration{};
    return other.period.length() - slack > length;
  });
  return keyed.is_repeated || has_rival || caller.answered_after == Duration{} ? nullptr : &caller;
}

std::vector<ClockSurvey::Bounds> ClockSurvey::bounds() const {
  std::map<std::pair<std::uint32_t, std::uint32_t>, Bounds> all;
  const auto add = [&all](const Side& parent, const Side& child, Duration weight) {
    if (parent.source == nullptr || child.source == nullptr || parent.source == child.source)
      return;
    Bounds& bounds = all[{parent.source->number, child.source->number}];
    bounds.parent = parent.source;
    bounds.child = child.source;
    bounds.weight = base::plus(bounds.weight, weight);
    const Time answered = base::plus(child.period.until, -child.linger);
    const Duration excess = child.period.length() - child.linger - parent.period.length();
    bounds.pairs.push_back(
        {base::between(child.period.from, parent.period.from),
         excess <= Duration{} ? std::optional(base::between(answered, parent.period.until))
                              : std::nullopt,
         std::chrono::abs(excess) <= parent.period.length() / 5,
         base::between(parent.period.until, child.period.from) > state::kClockError,
         parent.period.length()});
  };
  for (const auto& [id, call] : calls_) {
    Side parent = call.sent;
    for (const Time end : call.later) {
      if (parent.period.length() < call.served.period.length()) parent.period.until = end;
    }
    add(parent, call.served, Duration::max());
  }
  for (const auto& [id, keyed] : keyed_) {
    const Side* const parent = caller_in(keyed);
    if (parent == nullptr) continue;
    for (const Side& child : keyed.longest) add(*parent, child, parent->period.length());
  }
  for (auto& [sources, bounds] : all) bounds.settle();
  // A caller that lost its CPU has no wait, and a relay is then taken for the caller. Where no
  // offset fits the calls in both directions, the direction with less evidence is such a mistake.
  std::vector<Bounds> settled;
  for (const auto& [sources, bounds] : all) {
    const auto back = all.find({sources.second, sources.first});
    const bool is_mistaken = back != all.end() && back->second.weight > bounds.weight &&
                             base::plus(bounds.least, back->second.least) > Duration{};
    if (!is_mistaken) settled.push_back(bounds);
  }
  return settled;
}

// Where calls make a circle, a child may still come first after each source has got its offset. It
// must not even be moved to the very moment of its header, since it might then be read before that.
void ClockSurvey::put_children_last(const std::vector<Bounds>& all, std::uint32_t reference,
                                    std::map<std::uint32_t, ClockOffset>& known) {
  for (std::size_t round = 0; round < all.size(); ++round) {
    for (const Bounds& each : all) {
      if (!known.contains(each.parent->number)) continue;
      ClockOffset& parent = known.at(each.parent->number);
      ClockOffset& child = known.at(each.child->number);
      const Duration lead = base::plus(base::plus(parent.offset, each.least), -child.offset);
      if (lead < Duration{} || (lead == Duration{} && parent.offset == child.offset)) continue;
      const Duration lack = base::plus(lead, Duration(1));
      const bool moves_parent = each.child->number == reference;
      ClockOffset& moved = moves_parent ? parent : child;
      moved.offset = base::plus(moved.offset, moves_parent ? -lack : lack);
      if (moved.error) moved.error = base::plus(*moved.error, lack);
    }
  }
}

std::vector<ClockOffset> ClockSurvey::offsets(const stream::Trace& trace,
                                              std::uint32_t reference) const {
  std::vector<Bounds> all = bounds();
  for (Bounds& each : all)
    each.is_ahead &= !trace.share_a_clock(each.parent->number, each.child->number);
  std::map<std::uint32_t, ClockOffset> known{{reference, {nullptr, {}, Duration{}, 0}}};
  // Each round reaches the sources that are one call further away.
  for (std::size_t round = 0; round < all.size(); ++round) {
    for (const Bounds& each : all) {
      const bool has_parent = known.contains(each.parent->number);
      if (has_parent == known.contains(each.child->number)) continue;
      const ClockOffset from = known.at((has_parent ? each.parent : each.child)->number);
      const SourceLabel* const source = has_parent ? each.child : each.parent;
      known[source->number] = {
          source, base::plus(from.offset, has_parent ? each.estimate() : -each.estimate()),
          from.error && each.most ? std::optional(*from.error + each.half_width()) : std::nullopt,
          each.pairs.size()};
    }
  }
  put_children_last(all, reference, known);
  std::vector<ClockOffset> offsets;
  for (const auto& [number, clock] : known) {
    if (clock.offset != Duration{}) offsets.push_back(clock);
  }
  return offsets;
}

std::string clock_text(const ClockOffset& clock) {
  return fmt::format(
      "The clock of {} was {}{} {}, going by {}. Its times are corrected.", clock.source->name,
      clock.error                 ? ""
      : clock.offset < Duration{} ? "at most "
                                  : "at least ",
      base::duration_text(std::chrono::abs(clock.offset)),
      (clock.offset < Duration{} ? "ahead" : "behind") +
          (clock.error ? fmt::format(", give or take {}", base::duration_text(*clock.error))
                       : std::string()),
      base::count_text(clock.calls, "call"));
}

std::vector<Duration> offsets_by_source(const std::vector<ClockOffset>& clocks) {
  std::vector<Duration> offsets;
  for (const ClockOffset& clock : clocks) {
    offsets.resize(std::max<std::size_t>(offsets.size(), clock.source->number + 1));
    offsets[clock.source->number] = clock.offset;
  }
  return offsets;
}

std::vector<ClockOffset> find_clock_offsets(const stream::Trace& trace) {
  if (trace.source_count() == 1) return {};
  ClockSurvey survey;
  state::read_intervals(trace, {},
                        [&survey](const state::Interval& interval) { survey.observe(interval); },
                        {.needs_stacks = false});
  return survey.offsets(trace, 0);
}

}  // namespace lookback::analysis
