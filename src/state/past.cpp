#include "state/past.hpp"

#include <algorithm>
#include <set>

#include "model/keys.hpp"
#include "state/tracker.hpp"

namespace lookback::state {
namespace {

constexpr std::size_t kDeepestScope = 3;

// The items don't overlap each other.
template <class Item>
std::span<const Item> overlapping(const std::vector<Item>& items, const Period& period) {
  const auto first = std::ranges::partition_point(
      items, [&](const Item& item) { return item.period.until <= period.from; });
  return {first, std::partition_point(first, items.end(), [&](const Item& item) {
            return item.period.from < period.until;
          })};
}

template <class Item, class TimeOf>
std::span<const Item> timed_in(const std::vector<Item>& items, const Period& period,
                               TimeOf time_of) {
  const auto first = std::ranges::lower_bound(items, period.from, {}, time_of);
  return {first, std::ranges::upper_bound(first, items.end(), period.until, {}, time_of)};
}

template <class Item>
void sort_outermost_first(std::vector<Item>& items) {
  std::ranges::stable_sort(items, [](const Item& a, const Item& b) {
    return a.period.from != b.period.from ? a.period.from < b.period.from
                                          : a.period.until > b.period.until;
  });
}

// Takes whole scopes. Those that cross, or never end while the thread goes on, were suspended.
void mark_suspended(std::vector<Turn>& scopes) {
  sort_outermost_first(scopes);
  std::vector<Turn*> open;
  for (Turn& scope : scopes) {
    std::erase_if(open, [&](const Turn* each) { return each->period.until <= scope.period.from; });
    if (!open.empty() && !open.back()->has_ended) {
      open.back()->period.until = scope.period.from;
      open.back()->is_sound = false;
      open.pop_back();
    }
    for (Turn* const outer : open) {
      if (outer->period.until < scope.period.until) outer->is_sound = scope.is_sound = false;
    }
    open.push_back(&scope);
  }
}

bool is_same_request(const Turn& turn, std::string_view name, std::uint64_t id) {
  return turn.id == id && turn.name == name;
}

// Fills a thread's turns from its resumes.
class TurnCutter {
 public:
  TurnCutter(const Past& past, PastThread& thread) : past_(past), thread_(thread) {}

  void cut() {
    std::vector<Turn> scopes = std::exchange(thread_.turns, {});
    mark_suspended(scopes);
    for (const Turn& scope : scopes) {
      advance_to(scope.period.from);
      open_.push_back({&scope});
    }
    advance_to(Time::max());
  }

 private:
  struct Open {
    const Turn* scope;
    std::optional<std::size_t> latest{};  // in whole_turns
  };

  void advance_to(Time time) {
    for (; !open_.empty(); open_.pop_back()) {
      Turn turn = *open_.back().scope;
      turn.period = turn.period.within({done_, time});
      if (!turn.period.is_empty()) {
        done_ = thread_.turns.emplace_back(turn).period.until;
        add_to_whole_turns(turn);
      }
      if (open_.back().scope->period.until > time) break;
    }
  }

  // To that of its own request, and to those of the requests that this is a part of.
  void add_to_whole_turns(const Turn& turn) {
    constexpr int kMostAncestors = 64;
    std::optional<model::Resume> owner = model::Resume{turn.name, turn.id};
    Time time = turn.period.from;
    for (int count = 0; owner && count < kMostAncestors; ++count) {
      const auto open = std::ranges::find_if(open_, [&](const Open& each) {
        return is_same_request(*each.scope, owner->name, owner->id) &&
               each.scope->period.overlaps(turn.period);
      });
      if (open != open_.end()) extend(*open, turn.period);
      if (open == open_.begin()) return;
      const Request* const request = past_.request_at(thread_, owner->name, owner->id, time);
      if (request == nullptr) return;
      owner = request->begun_in;
      time = request->period.from;
    }
  }

  void extend(Open& open, const Period& period) {
    std::vector<Turn>& all = thread_.whole_turns;
    if (!open.latest || all[*open.latest].period.until < period.from) {
      open.latest = all.size();
      all.emplace_back(*open.scope).period.from = period.from;
    }
    all[*open.latest].period.until = std::min(period.until, open.scope->period.until);
  }

  const Past& past_;
  PastThread& thread_;
  std::vector<Open> open_;
  Time done_ = Time::min();
};

template <class Map, class Key>
std::span<const Child> children_in(const Map& map, const Key& key) {
  const auto found = map.find(key);
  return found != map.end() ? std::span(found->second) : std::span<const Child>();
}

}  // namespace

std::span<const PastWait> PastThread::waits_in(const Period& period) const {
  return overlapping(waits, period);
}

std::span<const Turn> PastThread::turns_in(const Period& period) const {
  return overlapping(turns, period);
}

std::span<const PastThread::Edge> PastThread::edges_in(const Period& period) const {
  return timed_in(edges, period, &Edge::time);
}

std::span<const PastThread::Call> PastThread::calls_in(const Period& period) const {
  return timed_in(calls, period, &Call::time);
}

std::span<const PastScope> PastThread::scopes_begun_in(const Period& period) const {
  return timed_in(scopes, period, [](const PastScope& scope) { return scope.period.from; });
}

const Turn* PastThread::turn_at(Time time) const {
  const auto found = turns_in({base::plus(time, Duration(-1)), time});
  return found.empty() ? nullptr : found.data();
}

const PastScope* PastThread::scope_at(Time time, Time since) const {
  for (const PastScope& scope : scopes_begun_in({since, time})) {
    if (scope.period.until >= time) return &scope;
  }
  return nullptr;
}

Period before_another(const Request& request) {
  for (const PastThread::Edge& edge : request.beginner->edges_in(request.period)) {
    if (edge.request != &request && edge.request->name == request.name)
      return {request.period.from, edge.time};
  }
  return request.period;
}

class Past::Reading final : public Observer {
 public:
  Reading(Past& past, const std::function<void(const Interval&)>& tap) : past_(past), tap_(tap) {}

  void read(stream::BatchSource& source) {
    tracker_.read(source);
    for (PastThread* const thread : threads_) finish(*thread);
    for (auto& [key, turns] : past_.turns_by_key_)
      std::ranges::sort(turns, {}, [](const Turn* turn) { return turn->period.from; });
    std::ranges::stable_sort(past_.sends_, {}, [](const PastSend& each) { return each.send.at; });
  }

 private:
  struct Begun {
    PastThread* thread;
    std::optional<std::uint64_t> parent_id;  // of the LOOKBACK_TRACE that it was begun in
    std::optional<model::Resume> resume{};
  };

  PastThread& thread_named(const ThreadName& name) {
    PastThread& thread = past_.thread_for(name);
    threads_.insert(&thread);
    return thread;
  }
  PastThread& thread_of(const Record& record) {
    const std::uint64_t key = model::thread_key(record);
    if (last_ == nullptr || last_->key != key)
      last_ = &thread_named({*record.origin, record.source});
    // A thread is shown under its latest name by the end of the periods.
    const std::string& name = record.origin->thread;
    if (!base::same_text(last_->name.origin.thread, name) && !name.empty() &&
        past_.periods_.next_from(record.time) != nullptr)
      last_->name.origin.thread = name;
    return *last_;
  }
  bool wants(const Period& period) {
    return past_.periods_.touches(period) && ++past_.items_ <= kMaxItems;
  }

  void on_begin(const Record& begin, std::uint64_t ordinal) override {
    if (begin.type->pairing != Pairing::id) return;
    Begun& begun = begun_[ordinal] = {&thread_of(begin), std::nullopt};
    for (const stream::OpenSpan& span : tracker_.spans().path_of(begun.thread->key)) {
      if (model::role_of(*span.type) == model::Role::trace)
        begun.parent_id = model::parent_id_of(span.begin());
      if (model::role_of(*span.type) == model::Role::resume)
        begun.resume = model::resume_of(span.begin());
    }
  }

  void on_interval(const Interval& interval) override {
    if (tap_) tap_(interval);
    const Record& record = *interval.record;
    if (record.type->kind == Kind::lost) return;
    PastThread& thread = thread_of(record);
    const model::Role role = model::role_of(record);
    if (role == model::Role::wait || role == model::Role::usage)
      with_evidence_.insert(model::process_of(thread.key));
    if (interval.of == Interval::Of::span || interval.of == Interval::Of::open_span) {
      if (role != model::Role::wait) take_span(record, interval, thread);
    } else if (const auto parent_id =
                   role == model::Role::traceparent ? model::parent_id_of(record) : std::nullopt) {
      if (++past_.items_ <= kMaxItems) thread.calls.push_back({record.time, *parent_id});
    } else if (const auto send = model::send_of(record)) {
      auto connection = model::connection_of(record);
      if (connection && wants({send->at, record.time}))
        past_.sends_.push_back({*send, std::move(*connection), &thread});
    }
  }

  void take_span(const Record& record, const Interval& span, PastThread& thread) {
    const auto begun = begun_.extract(span.ordinal);
    const bool has_ended = span.of == Interval::Of::span;
    Child child{{span.from, span.until}, &thread, nullptr};
    if (!wants(child.period)) return;
    std::optional<std::uint64_t> parent_id = model::parent_id_of(record);
    if (begun) {
      PastThread& beginner = *begun.mapped().thread;
      child.thread = &beginner;
      child.request = &past_.requests_.emplace_back(
          Request{child.period, record.type->name, record.span, &beginner,
                  has_ended ? &thread : nullptr, span.ordinal, begun.mapped().resume});
      past_.requests_by_key_[{model::process_key(record), record.type->name, record.span}]
          .push_back(child.request);
      beginner.edges.push_back({span.from, child.request, false});
      if (has_ended) thread.edges.push_back({span.until, child.request, true});
      parent_id = begun.mapped().parent_id;
    } else if (const auto resume = model::resume_of(record)) {
      thread.turns.push_back({child.period, resume->name, resume->id, &thread, has_ended, true});
    } else if (!has_ended || tracker_.spans().path_of(thread.key).size() < kDeepestScope) {
      thread.scopes.push_back({child.period, record.type});
    }
    if (parent_id) past_.by_header_[*parent_id].push_back(child);
    if (past_.read_key_ && past_.read_key_(record, value_)) past_.by_key_[value_].push_back(child);
  }

  void on_hold(const Thread& waiter, const Wait& wait, Time until) override {
    const Period period{wait.held_since, until};
    if (!wait.holder || !wants(period)) return;
    const Origin holder = wait.holder->pid != 0
                              ? Origin{wait.holder->pid, wait.holder->tid}
                              : Origin{waiter.origin.pid, wait.holder->tid, waiter.origin.process};
    holds_[waiter.key].push_back({&thread_named({holder, waiter.source}), period});
  }

  void on_wait(const Thread& waiter, const Wait& wait, const Record& whole) override {
    auto holds = holds_.extract(waiter.key);
    const Period period{wait.begin.time(), whole.time};
    if (!wants(period)) return;
    thread_named({waiter.origin, waiter.source})
        .waits.push_back({period, wait.object, wait.function,
                          model::connection_of(wait.begin.view()),
                          model::wait_succeeded(whole) == true,
                          holds ? std::move(holds.mapped()) : std::vector<PastWait::Hold>()});
  }

  void finish(PastThread& thread) {
    thread.has_evidence = with_evidence_.contains(model::process_of(thread.key));
    sort_outermost_first(thread.scopes);
    std::ranges::stable_sort(thread.edges, {}, &PastThread::Edge::time);
    TurnCutter(past_, thread).cut();
    for (const Turn& turn : thread.whole_turns)
      past_.turns_by_key_[{model::process_of(thread.key), turn.name, turn.id}].push_back(&turn);
  }

  Past& past_;
  const std::function<void(const Interval&)>& tap_;
  Tracker tracker_{*this, Tracker::Detail::threads};
  std::set<PastThread*> threads_;
  PastThread* last_ = nullptr;
  std::set<std::uint32_t> with_evidence_;
  std::unordered_map<std::uint64_t, Begun> begun_;                        // by ordinal
  std::unordered_map<std::uint64_t, std::vector<PastWait::Hold>> holds_;  // by waiter
  std::string value_;
};

void Past::read(stream::BatchSource& source, const std::function<void(const Interval&)>& tap) {
  Reading(*this, tap).read(source);
}

PastThread& Past::thread_for(const ThreadName& name) {
  const Origin& origin = name.origin;
  const std::uint64_t key =
      model::thread_key(model::process_key(origin.pid, name.source), origin.tid);
  PastThread& thread = threads_[key];
  if (thread.key != key || thread.name.origin.thread.empty())
    thread.name = {{origin.pid, origin.tid, origin.process, origin.thread}, name.source};
  thread.key = key;
  return thread;
}

std::span<const PastSend> Past::sends_in(const Period& period) const {
  return timed_in(sends_, period, [](const PastSend& each) { return each.send.at; });
}

const PastThread* Past::find(std::uint64_t thread) const {
  const auto found = threads_.find(thread);
  return found != threads_.end() && found->second.name.origin.tid != 0 ? &found->second : nullptr;
}

const Request* Past::request_at(const PastThread& thread, std::string_view name, std::uint64_t id,
                                Time time) const {
  const auto found = requests_by_key_.find({model::process_of(thread.key), name, id});
  if (found == requests_by_key_.end()) return nullptr;
  const auto after = std::ranges::partition_point(
      found->second, [time](const Request* each) { return each->period.from <= time; });
  return after != found->second.begin() ? *std::prev(after) : nullptr;
}

std::vector<const Turn*> Past::turns_of(const Request& request) const {
  std::vector<const Turn*> turns;
  const auto found =
      turns_by_key_.find({model::process_of(request.beginner->key), request.name, request.id});
  if (found == turns_by_key_.end()) return turns;
  auto at = std::ranges::partition_point(
      found->second, [&](const Turn* turn) { return turn->period.from < request.period.from; });
  // The beginner may have resumed it just before it began.
  if (at != found->second.begin() && (*std::prev(at))->thread == request.beginner) --at;
  for (; at != found->second.end() && (*at)->period.from < request.period.until; ++at) {
    if ((*at)->period.overlaps(request.period)) turns.push_back(*at);
  }
  return turns;
}

std::span<const Child> Past::children_by_header(std::uint64_t parent_id) const {
  return children_in(by_header_, parent_id);
}

std::span<const Child> Past::children_by_key(const std::string& value) const {
  return children_in(by_key_, value);
}

}  // namespace lookback::state
