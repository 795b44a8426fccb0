#include "archive/thinning.hpp"

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "analysis/stats.hpp"
#include "base/durations.hpp"
#include "model/draft.hpp"
#include "state/tracker.hpp"

namespace lookback::archive {
namespace {

using model::Role;
using Minute = std::chrono::time_point<Time::clock, std::chrono::minutes>;

constexpr std::size_t kUnusualInMinute = 8;
constexpr std::size_t kErrorsInMinute = 200;
constexpr std::size_t kWarningsInMinute = 20;
// Usage and samples are written a little after the time that they are about.
constexpr Duration kEvidenceDelay = std::chrono::milliseconds(20);

// The time of an unusual span, and how many more records of each sort it may keep.
struct Window {
  stream::Period period;
  std::uint32_t tid;
  std::size_t spans;
  std::size_t evidence = spans;    // from the span's own thread
  std::size_t others = spans / 2;  // from other threads
  std::size_t events = spans / 8;
};

struct Plan {
  Origin origin;
  std::unordered_set<std::uint64_t> slowest;  // by ordinal
  std::vector<Window> windows;
  Time whole_from = Time::max();
};

// The first reading, which writes each minute's figures.
class Survey final : public state::Observer {
 public:
  Survey(Sink& out, Plan& plan) : out_(out), plan_(plan) {}

  void on_interval(const state::Interval& interval) override {
    const Record& record = *interval.record;
    if (interval.of == state::Interval::Of::open_span) return;
    if (record.time >= minute_end_) [[unlikely]]
      start_minute(record);
    last_ = record.time;
    figures_->take(interval);
    if (!record.duration) return;
    const std::uint32_t name = model::name_number_of(*record.type);
    if (name >= slowest_.size()) slowest_.resize(std::size_t{name} + 1);
    Slowest& slowest = slowest_[name];
    if (slowest.type == nullptr || *record.duration > slowest.period.length())
      slowest = {
          record.type, {interval.from, interval.until}, record.origin->tid, interval.ordinal};
  }

  void end_minute() {
    if (!figures_) return;
    const analysis::Stats stats = figures_->finish();
    for (const auto& [key, name] : stats.names) write_figures(key.first, key.second, name.all);
    std::vector<std::pair<Duration, Window>> unusual;
    const std::size_t room = std::clamp<std::size_t>(stats.records / 512, 32, 2000);
    for (const Slowest& slowest : std::exchange(slowest_, {})) {
      if (slowest.type == nullptr) continue;
      plan_.slowest.insert(slowest.ordinal);
      const auto name = stats.names.find({slowest.type->name, Kind::end});
      if (name == stats.names.end() || name->second.is_wait) continue;
      const analysis::Histogram& durations = name->second.all.durations;
      // With few others, it is unknown what is usual.
      const Duration usual = durations.count() > 2 ? durations.per_mille(500) : Duration{};
      const Duration excess = slowest.period.length() - usual;
      if (excess > usual) unusual.emplace_back(excess, Window{slowest.period, slowest.tid, room});
    }
    std::ranges::stable_sort(unusual, std::greater(), [](const auto& each) { return each.first; });
    for (std::size_t at = 0; at < std::min(unusual.size(), kUnusualInMinute); ++at)
      plan_.windows.push_back(unusual[at].second);
  }

 private:
  struct Slowest {
    const EventType* type = nullptr;
    stream::Period period{};
    std::uint32_t tid = 0;
    std::uint64_t ordinal = 0;
  };

  void start_minute(const Record& record) {
    end_minute();
    figures_.emplace(analysis::StatsOptions{});
    first_ = record.time;
    minute_end_ = base::plus(record.time, std::chrono::minutes(1) - record.time.time_since_epoch() %
                                                                        std::chrono::minutes(1));
  }

  void write_figures(const std::string& name, Kind kind, const analysis::Figures& figures) {
    static const EventType head{.name = std::string(model::kMinuteName)};
    if (figures.count == 0) return;
    draft_.start(head);
    draft_.add_text("of", name);
    draft_.add("count", figures.count);
    draft_.add("within", base::between(first_, last_));
    if (const analysis::Histogram& durations = figures.durations; durations.count() != 0) {
      draft_.add("p50", durations.per_mille(500));
      draft_.add("p90", durations.per_mille(900));
      draft_.add("p99", durations.per_mille(990));
      draft_.add("max", durations.max());
      draft_.add("total", durations.total());
    } else if (kind == Kind::counter && figures.values.count != 0) {
      const auto real = [](auto value) { return static_cast<double>(value); };
      draft_.add("lowest", std::visit(real, figures.values.min));
      draft_.add("mean", figures.values.mean());
      draft_.add("highest", std::visit(real, figures.values.max));
    }
    Record record{.origin = &plan_.origin, .time = first_};
    draft_.finish(record);
    out_.write(record);
  }

  Sink& out_;
  Plan& plan_;
  Time minute_end_ = Time::min();
  Time first_{};
  Time last_{};
  std::optional<analysis::StatsCollector> figures_;
  std::vector<Slowest> slowest_;  // by the number of the name
  model::Draft draft_;
};

using Begins = std::vector<model::KeptRecord>;

// The oldest first, and none whose end a loss may have hidden.
Begins open_at_end_of(stream::BatchSource& source) {
  source.narrow_to({.periods = stream::Periods({{Time::max(), Time::max()}})});
  stream::OpenSpans spans(stream::OpenSpans::Keep::values);
  while (const Record* record = source.next()) spans.take(*record);
  std::vector<const stream::OpenSpan*> open;
  spans.for_each([&](const stream::OpenSpan& span) {
    if (spans.losses().reach(model::thread_key(span.begin()), span.type->pairing) < span.from)
      open.push_back(&span);
  });
  std::ranges::sort(open, {}, &stream::OpenSpan::ordinal);
  Begins begins;
  for (const stream::OpenSpan* const span : open) begins.emplace_back(span->begin());
  return begins;
}

Plan make_plan(const Begins& carried, stream::BatchSource& source, Sink& out,
               std::uint64_t whole_records) {
  Plan plan;
  Survey survey(out, plan);
  state::Tracker tracker(survey, state::Tracker::Detail::spans);
  for (const model::KeptRecord& begin : carried) tracker.take(begin.view());
  std::deque<std::pair<std::uint64_t, Time>> recent;  // the records before each batch, and its time
  std::uint64_t records = 0;
  for (stream::Batch batch; !(batch = source.next_batch()).empty(); records += batch.size()) {
    if (records == 0) {
      const Origin& origin = *batch.front().origin;
      plan.origin = {origin.pid, 0, origin.process, "", std::string(model::kArchiveChannel)};
    }
    for (const Record& record : batch) tracker.take(record);
    recent.emplace_back(records, batch.front().time);
    while (recent.size() > 1 && records + batch.size() - recent[1].first >= whole_records)
      recent.pop_front();
  }
  survey.end_minute();
  if (whole_records != 0 && !recent.empty()) plan.whole_from = recent.front().second;
  std::ranges::stable_sort(plan.windows, {}, [](const Window& each) { return each.period.from; });
  return plan;
}

// The second reading. A span is judged at its end, and its begin is written then.
class Thinner {
 public:
  Thinner(const Begins& carried, Plan plan, Sink& out)
      : plan_(std::move(plan)), out_(out), carried_(carried.size()) {
    for (const model::KeptRecord& begin : carried) spans_.take(begin.view());
  }

  void take(const Record& record) {
    if (!first_) first_ = record.time;
    if (record.time < plan_.whole_from) last_ = record.time;
    ++left_out_;
    const Role role = model::role_of(record);
    if (role == Role::outlier) spans_.note_outlier(record);
    const stream::OpenSpan* const span = spans_.take(record);
    const bool has_abandoned = std::exchange(has_abandoned_, false);
    if (record.type->kind == Kind::begin) {
      // Without it, the span whose id it has taken would seem to go on.
      if (has_abandoned) plan_.slowest.insert(span->ordinal);
      return;
    }
    if (record.time >= next_change_) [[unlikely]]
      update_windows(record.time);
    if (span == nullptr) {
      if (record.type->kind == Kind::end || keeps_instant(record, role)) write(record);
    } else if (span->ordinal < carried_) {
      write(record);
    } else if (keeps_span(*span, record)) {
      write(span->begin());
      write(record);
    }
  }

  void finish() {
    spans_.abandon_all();
    if (!first_ || left_out_ == 0) return;
    // It comes first, since it tells that the records after it were picked. It ends before the
    // next file can begin.
    const Loss loss{left_out_, std::max(last_, *first_) - Duration(1), model::kThinnedCause};
    out_.write(model::LossRecord(&plan_.origin, *first_ - Duration(1), loss).record());
  }

 private:
  void write(const Record& record) {
    out_.write(record);
    --left_out_;
  }

  void update_windows(Time time) {
    const auto end_of = [](const Window* window) {
      return base::plus(window->period.until, kEvidenceDelay);
    };
    while (begun_ < plan_.windows.size() && plan_.windows[begun_].period.from <= time)
      present_.push_back(&plan_.windows[begun_++]);
    std::erase_if(present_, [&](const Window* window) { return end_of(window) <= time; });
    next_change_ = begun_ < plan_.windows.size() ? plan_.windows[begun_].period.from : Time::max();
    for (const Window* const window : present_)
      next_change_ = std::min(next_change_, end_of(window));
  }

  static bool take_one(std::size_t& room) {
    if (room == 0) return false;
    --room;
    return true;
  }

  bool keeps_span(const stream::OpenSpan& span, const Record& end) {
    const stream::Period period{span.from, end.time};
    if (end.time >= plan_.whole_from) return true;
    // No more than this many of a thread's spans at one depth fit in a window.
    constexpr int kShares = 50;
    for (Window* const window : present_) {
      if (period.within(window->period).length() >= window->period.length() / kShares &&
          take_one(window->spans))
        return true;
    }
    // It may have been in a window that is over.
    if (period.length() > kEvidenceDelay) {
      for (Window& window : std::span(plan_.windows).first(begun_)) {
        if (period.holds(window.period.until) && take_one(window.spans)) return true;
      }
    }
    return plan_.slowest.contains(span.ordinal);
  }

  bool keeps_instant(const Record& record, Role role) {
    if (record.time >= plan_.whole_from || record.type->kind == Kind::mark || role == Role::loss ||
        role == Role::outlier || role == Role::exit || role == Role::death)
      return true;
    if (record.type->level >= Level::warn) {
      const Minute minute = std::chrono::floor<std::chrono::minutes>(record.time);
      if (std::exchange(minute_, minute) != minute) room_ = {};
      if (take_one(record.type->level > Level::warn ? room_.errors : room_.warnings)) return true;
    }
    return std::ranges::any_of(present_, [&](Window* window) {
      const bool is_own = record.origin->tid == window->tid;
      if (role == Role::none)
        return is_own && window->period.holds(record.time) && take_one(window->events);
      return take_one(is_own ? window->evidence : window->others);
    });
  }

  struct Room {
    std::size_t errors = kErrorsInMinute;
    std::size_t warnings = kWarningsInMinute;
  };

  Plan plan_;
  Sink& out_;
  std::uint64_t carried_;  // the first so many begins are in earlier files
  bool has_abandoned_ = false;
  stream::OpenSpans spans_{stream::OpenSpans::Keep::values, [this](const stream::OpenSpan& span) {
                             if (span.ordinal >= carried_) write(span.begin());
                             has_abandoned_ = true;
                           }};
  std::size_t begun_ = 0;  // of the windows
  std::vector<Window*> present_;
  Time next_change_ = Time::min();
  Minute minute_{};
  Room room_;
  std::optional<Time> first_;
  Time last_ = Time::min();
  std::uint64_t left_out_ = 0;
};

}  // namespace

std::vector<std::string> thin(stream::BatchSource& earlier, const StartReading& read, Sink& out,
                              std::uint64_t whole_records) {
  const Begins carried = open_at_end_of(earlier);
  Thinner thinner(carried, make_plan(carried, *read(false), out, whole_records), out);
  const auto source = read(true);
  for (stream::Batch batch; !(batch = source->next_batch()).empty();) {
    for (const Record& record : batch) thinner.take(record);
  }
  thinner.finish();
  return source->damage();
}

}  // namespace lookback::archive
