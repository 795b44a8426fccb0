#include "state/critical_path.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "model/keys.hpp"
#include "state/children.hpp"
#include "state/senders.hpp"

namespace lookback::state {
namespace {

using model::WaitKind;
using Is = Leg::Is;

constexpr std::size_t kDeepest = 64;
constexpr int kMostHandOvers = 256;

// A thread that has nothing to do, or that has asked another, waits in one of these.
bool is_for_message(const PastWait& wait) {
  static constexpr std::array kKinds{WaitKind::condition, WaitKind::descriptor, WaitKind::socket,
                                     WaitKind::pipe,      WaitKind::poll,       WaitKind::semaphore,
                                     WaitKind::futex,     WaitKind::queue};
  return std::ranges::find(kKinds, wait.object.kind) != kKinds.end();
}

void add(Legs& legs, Leg leg) {
  if (!leg.period.is_empty()) legs.push_back(std::move(leg));
}

void add(Legs& legs, Legs more) {
  for (Leg& leg : more) add(legs, std::move(leg));
}

Legs reached(Legs legs, Via via, bool is_inferred) {
  std::ranges::sort(legs, {}, [](const Leg& leg) { return leg.period.from; });
  for (Leg& leg : legs) {
    if (leg.via == Via::own || via > Via::waker) leg.via = via;
    leg.is_inferred |= is_inferred;
  }
  return legs;
}

// The latest wait for a message that ends in the period, outside any work that began in it.
const PastWait* last_idle_wait(const PastThread& thread, const Period& period) {
  const auto waits = thread.waits_in(period);
  for (auto wait = waits.rbegin(); wait != waits.rend(); ++wait) {
    const Time end = wait->period.until;
    if (is_for_message(*wait) && end <= base::plus(period.until, kClockError) &&
        thread.turn_at(end) == nullptr && thread.scope_at(end, period.from) == nullptr) {
      return &*wait;
    }
  }
  return nullptr;
}

// Whether a piece of work ends in the period.
bool ends_work_in(const PastThread& thread, const Period& period) {
  return std::ranges::any_of(thread.turns_in(period),
                             [&](const Turn& turn) { return turn.period.until <= period.until; }) ||
         std::ranges::any_of(
             thread.scopes_begun_in({Time::min(), period.until}),
             [&](const PastScope& scope) { return period.holds(scope.period.until); });
}

// Each function that returns legs fills the period that it is given, in no special order.
class Walk {
 public:
  Walk(const Past& past, const PathOptions& options, const Period& subject)
      : past_(past), options_(options), subject_(subject) {}

  Leg work(const PastThread& thread, const Period& period, Is is = Is::work,
           bool is_inferred = false) {
    Leg leg{period, is, &thread, Via::own, is_inferred};
    if (period.is_empty() || period.length() < options_.least / 2 || path_.size() == kDeepest)
      return leg;
    path_.push_back(&thread);
    const bool was_for_others = std::exchange(is_for_others_, is_for_others_ || is == Is::queued);
    leg.inner =
        thread.has_evidence ? behind_waits(thread, period) : calls_without_waits(thread, period);
    is_for_others_ = was_for_others;
    path_.pop_back();
    return leg;
  }

  Legs of_request(const Request& request, const Period& period) {
    if (period.is_empty()) return {work(*request.beginner, period)};
    std::vector<const Turn*> turns = past_.turns_of(request);
    const bool has_turns = !turns.empty();
    std::erase_if(turns, [this](const Turn* turn) { return is_on_path(turn->thread); });
    if (has_turns) return by_turns(request, turns, period);
    if (request.ender != nullptr && request.ender != request.beginner)
      return by_wakers(request, *request.ender, period);
    // Without an end, it is unknown whether it ever left the thread.
    const bool is_alone = before_another(request).until == request.period.until;
    return {work(*request.beginner, period, Is::work, !is_alone || request.ender == nullptr)};
  }

 private:
  [[nodiscard]] bool is_on_path(const PastThread* thread) const {
    return std::ranges::find(path_, thread) != path_.end();
  }

  // Waits

  struct Piece {
    const PastWait* wait;
    const PastThread* holder;  // or the waker, if one was recorded
    Period period;
    Period whole;  // of the wait
  };

  // A thread that is woken for nothing waits again at once, and only its last waker counts.
  static bool is_renewed_by(const PastWait& wait, const PastWait& next) {
    constexpr Duration kLongestCheck = std::chrono::milliseconds(2);
    return wait.object.kind == WaitKind::condition && wait.object == next.object &&
           wait.function == next.function &&
           base::between(wait.period.until, next.period.from) <= kLongestCheck;
  }

  // Many short waits of one kind are represented by the longest.
  [[nodiscard]] std::vector<Piece> pieces_to_follow(const PastThread& thread,
                                                    const Period& period) const {
    std::vector<Piece> pieces;
    std::map<std::tuple<Awaited, std::string_view, const PastThread*>, std::pair<Piece, Duration>>
        kinds;
    const auto consider = [&](Piece piece) {
      piece.period = piece.period.within(period);
      if (piece.period.is_empty()) return;
      if (piece.period.length() >= options_.least || piece.period.until == period.until)
        return pieces.push_back(piece);
      auto& [longest, total] =
          kinds
              .try_emplace({piece.wait->object, piece.wait->function, piece.holder}, piece,
                           Duration{})
              .first->second;
      total += piece.period.length();
      if (piece.period.length() > longest.period.length()) longest = piece;
    };
    const auto waits = thread.waits_in(period);
    for (std::size_t at = 0, first = 0; at < waits.size(); ++at) {
      const PastWait& wait = waits[at];
      if (at + 1 < waits.size() && is_renewed_by(wait, waits[at + 1])) continue;
      const Period whole{waits[std::exchange(first, at + 1)].period.from, wait.period.until};
      if (wait.holds.empty()) consider({&wait, nullptr, whole, whole});
      for (const PastWait::Hold& hold : wait.holds)
        consider({&wait,
                  hold.holder,
                  {wait.object.is_lock() ? hold.period.from : whole.from, hold.period.until},
                  whole});
    }
    for (const auto& [kind, sum] : kinds) {
      if (sum.second >= options_.least) pieces.push_back(sum.first);
    }
    return pieces;
  }

  Legs behind_waits(const PastThread& thread, const Period& period) {
    Legs legs;
    for (const Piece& piece : pieces_to_follow(thread, period)) {
      Legs found = behind(thread, piece, period);
      for (Leg& leg : found) leg.ends = piece.wait;
      add(legs, std::move(found));
    }
    std::ranges::sort(legs, {}, [](const Leg& leg) { return leg.period.from; });
    return legs;
  }

  Legs behind(const PastThread& thread, const Piece& piece, const Period& period) {
    const PastWait& wait = *piece.wait;
    const auto sender = sender_for(past_, thread, wait);
    if (is_for_message(wait)) {
      const Time since = path_.size() == 1 && !is_for_others_ ? subject_.from : Time::min();
      const Calls calls = calls_before(past_, thread, wait.period.until, since);
      if (const auto callee =
              child_for(calls, {{piece.whole.from, wait.woken_at()}, &wait, sender}))
        return to_child(*callee, piece.whole.within(period).within({callee->asked, Time::max()}));
    }
    if (piece.holder != nullptr) {
      if (is_on_path(piece.holder)) return {};
      if (wait.object.is_lock())
        return reached({work(*piece.holder, piece.period)}, Via::holder, false);
      return reached(up_to_now(*piece.holder, piece.period), Via::waker, false);
    }
    if (!sender || is_on_path(sender->send->thread)) return {};
    // A thread that only listens may be reading the answers to many requests.
    const Time end = wait.period.until;
    if (wait.connection && wait.connection->asker == model::Connection::Asker::nobody &&
        path_.size() > 1 && thread.turn_at(end) == nullptr && thread.scope_at(end) == nullptr) {
      return {};
    }
    return reached(to_sender(*sender->send, piece.period), Via::connection, sender->is_inferred);
  }

  // What led a thread to do something at the period's end.
  Legs up_to_now(const PastThread& thread, const Period& period) {
    // A waker is often out of its scope by the time that the waiter runs.
    const auto turns = thread.turns_in(period);
    const Turn* const turn = !turns.empty() && base::between(turns.back().period.until,
                                                             period.until) <= period.length() / 20
                                 ? &turns.back()
                                 : nullptr;
    const Request* const request =
        turn != nullptr ? past_.request_at(thread, turn->name, turn->id, turn->period.from)
                        : nullptr;
    const Period inside = request != nullptr ? period.within(request->period) : Period{};
    if (inside.is_empty()) return {work(thread, period)};
    Legs legs = of_request(*request, inside);
    add(legs, Leg{{period.from, inside.from}, Is::unknown, nullptr});
    add(legs, work(thread, {inside.until, period.until}));
    return legs;
  }

  // Other processes

  Legs to_sender(const PastSend& sent, const Period& period) {
    const PastThread& sender = *sent.thread;
    Period served = period.within({sent.send.asked_at.value_or(Time::min()), sent.send.at});
    if (served.until < period.from || served.from > period.until) return {};
    Legs legs;
    add(legs, Leg{{served.until, period.until}, Is::transit, nullptr});
    const PastThread* const reader =
        past_.find(model::thread_key(model::process_of(sender.key), sent.send.asked_tid));
    add(legs, before_taken_up(reader, {period.from, served.from}, true));
    if (const Time start = start_after_others(sender, served); start > served.from) {
      add(legs, work(sender, {served.from, start}, Is::queued, true));
      served.from = start;
    }
    add(legs, up_to_now(sender, served));
    return legs;
  }

  // The begin of the thread's latest span, if one of the same name was running at the start.
  static Time start_after_others(const PastThread& thread, const Period& period) {
    const auto scopes = thread.scopes_begun_in(period);
    for (const PastScope& earlier : thread.scopes_begun_in({Time::min(), period.from})) {
      if (!period.holds(earlier.period.until)) continue;
      for (auto later = scopes.rbegin(); later != scopes.rend(); ++later) {
        if (later->type->name == earlier.type->name && later->period.from >= earlier.period.until)
          return later->period.from;
      }
    }
    return period.from;
  }

  // The time from a request's sending until a thread of the other process takes it.
  Legs before_taken_up(const PastThread* thread, const Period& period, bool is_its_reader) {
    if (period.is_empty()) return {};
    const bool is_busy = thread != nullptr && ends_work_in(*thread, period);
    if (thread == nullptr || is_on_path(thread) || !(is_busy || is_its_reader))
      return {{period, Is::transit, nullptr}};
    Time idle_until = period.from;
    for (const PastWait& wait : thread->waits_in(period)) {
      const bool is_last = wait.period.until >= base::plus(period.until, -kClockError);
      const bool is_in_work = thread->scope_at(wait.period.until) != nullptr ||
                              thread->turn_at(wait.period.until) != nullptr;
      // A short one may be long only because the thread lost its CPU, with the request at hand.
      const bool is_most =
          wait.period.within(period).length() >= base::between(period.from, wait.period.until) / 2;
      if (is_for_message(wait) && !is_in_work && is_most &&
          (is_last || is_busy || wait.object.kind == WaitKind::poll))
        idle_until = std::min(wait.period.until, period.until);
    }
    Legs legs;
    add(legs, Leg{{period.from, idle_until}, Is::transit, nullptr});
    add(legs, work(*thread, {idle_until, period.until}, Is::queued, !is_busy));
    return legs;
  }

  [[nodiscard]] std::vector<Callee> callees_of(std::span<const PastThread::Call> calls) const {
    std::vector<Callee> all;
    for (const PastThread::Call& call : calls) {
      for (const Child& child : past_.children_by_header(call.parent_id)) {
        if (!is_on_path(child.thread)) all.push_back({&child, call.time, Via::header});
      }
    }
    if (!all.empty() || !options_.key_value || is_for_others_) return all;
    for (const Child& child : past_.children_by_key(*options_.key_value)) {
      if (child.period.from >= subject_.from && !is_on_path(child.thread))
        all.push_back({&child, subject_.from, Via::key});
    }
    return all;
  }

  [[nodiscard]] std::optional<Callee> child_for(const Calls& calls,
                                                const Awaiting& awaiting) const {
    return callee_for(past_, callees_of(calls), awaiting);
  }

  Legs to_child(const Callee& found, const Period& period) {
    const Child& child = *found.child;
    const Period inside = period.within(child.period);
    if (inside.is_empty()) return {};
    Legs legs = before_taken_up(child.thread, {period.from, inside.from}, false);
    add(legs, child.request != nullptr ? of_request(*child.request, inside)
                                       : Legs{work(*child.thread, inside)});
    add(legs, Leg{{inside.until, period.until}, Is::transit, nullptr});
    return reached(std::move(legs), found.via, found.is_inferred);
  }

  // Without the profile library, a caller is taken to wait for as long as its child runs.
  Legs calls_without_waits(const PastThread& thread, const Period& period) {
    std::vector<Callee> all = callees_of(thread.calls_in(period));
    for (Callee& each : all)
      each.asked = each.via == Via::key ? each.child->period.from : each.asked;
    std::ranges::stable_sort(all, std::greater(),
                             [](const Callee& each) { return each.child->period.until; });
    const Time latest = base::plus(
        period.until, std::max<Duration>(std::chrono::milliseconds(4), period.length() / 5));
    Legs legs;
    Time until = period.until;
    for (const Callee& found : all) {
      const Period part{std::max(found.asked, period.from),
                        std::min(found.child->period.until, until)};
      if (found.child->period.until > (legs.empty() ? latest : until) ||
          found.asked < base::plus(period.from, -kClockError) || is_on_path(found.child->thread) ||
          part.length() < options_.least) {
        continue;
      }
      add(legs, to_child(found, part));
      until = part.from;
    }
    return reached(std::move(legs), Via::own, true);
  }

  // Requests

  Legs by_turns(const Request& request, const std::vector<const Turn*>& turns,
                const Period& period) {
    Legs legs;
    const PastThread* next = period.until == request.period.until ? request.ender : nullptr;
    auto after = turns.end();
    for (Time until = period.until; until > period.from;) {
      while (after != turns.begin() && (*std::prev(after))->period.from >= until) --after;
      // Of those that run side by side, the path stays on its thread, or takes the last to end.
      constexpr std::ptrdiff_t kMostAtOnce = 256;
      const auto rank = [&](const Turn* each) {
        return std::pair(std::min(each->period.until, until), each->thread == next);
      };
      const auto found = std::ranges::max_element(
          after - std::min(after - turns.begin(), kMostAtOnce), after, {}, rank);
      const Turn* const turn = found != after ? *found : nullptr;
      const Period worked = turn != nullptr ? turn->period.within({period.from, until}) : Period{};
      add(legs,
          between_turns(request, next, {worked.is_empty() ? period.from : worked.until, until}));
      if (worked.is_empty()) break;
      const bool is_sound = turn->is_sound && (turn->has_ended || request.ender == nullptr ||
                                               request.ender == turn->thread);
      add(legs, is_sound ? work(*turn->thread, worked) : Leg{worked, Is::unknown, turn->thread});
      legs.back().via = Via::resume;
      next = turn->thread;
      until = worked.from;
    }
    return reached(std::move(legs), Via::own, false);
  }

  // `next` is the thread that takes the request up afterwards, if one does.
  Legs between_turns(const Request& request, const PastThread* next, Period gap) {
    Legs legs;
    if (gap.is_empty()) return legs;
    const Calls calls = calls_of(past_, request, gap.until);
    // The answer may have come early, and then waited in a queue.
    Time answered = gap.until;
    for (const PastThread::Call& call : calls) {
      for (const Child& child : past_.children_by_header(call.parent_id)) {
        if (gap.holds(child.period.until) &&
            (answered == gap.until || child.period.until > answered))
          answered = child.period.until;
      }
    }
    if (const auto found = child_for(calls, {{gap.from, answered}})) {
      const Period call = gap.within({found->asked, found->child->period.until});
      if (Legs inside = to_child(*found, call); !inside.empty()) {
        add(legs, std::move(inside));
        add(legs, Leg{{gap.from, call.from}, Is::queued, nullptr});
        gap.from = call.until;
      }
    }
    const PastWait* const idle = next != nullptr ? last_idle_wait(*next, gap) : nullptr;
    const Time woken =
        idle != nullptr ? std::clamp(idle->woken_at(), gap.from, gap.until) : gap.from;
    if (gap.from == request.period.from && !is_on_path(request.beginner)) {
      const bool has_woken = idle != nullptr && waker_of(*next, *idle) == request.beginner;
      const Time until = handed_on_at(request, gap, has_woken ? woken : gap.from);
      add(legs, work(*request.beginner, {std::exchange(gap.from, until), until}, Is::work, true));
    }
    const Period before{gap.from, std::max(woken, gap.from)};
    add(legs, Leg{before, Is::queued, nullptr});
    const Period rest{before.until, gap.until};
    add(legs, next != nullptr && !is_on_path(next) ? work(*next, rest, Is::queued)
                                                   : Leg{rest, Is::queued, nullptr});
    for (Leg& leg : legs) leg.request = &request;
    return legs;
  }

  [[nodiscard]] const PastThread* waker_of(const PastThread& thread, const PastWait& wait) const {
    if (!wait.holds.empty()) return wait.holds.front().holder;
    const auto sender = sender_for(past_, thread, wait);
    const bool is_here =
        sender && model::process_of(sender->send->thread->key) == model::process_of(thread.key);
    return is_here ? sender->send->thread : nullptr;
  }

  // The thread that began a request has it until it wakes the next, or for the spans that it enters
  // straight away.
  static Time handed_on_at(const Request& request, const Period& gap, Time woken) {
    const PastThread& thread = *request.beginner;
    Period own = gap.within(before_another(request));
    if (const auto turns = thread.turns_in(own); !turns.empty())
      own.until = std::max(own.from, turns.front().period.from);
    if (woken > gap.from && woken <= own.until) return woken;
    Time until = gap.from;
    for (const PastScope& scope : thread.scopes_begun_in(own)) {
      if (scope.period.from < until) continue;
      if (scope.period.until > own.until || !thread.waits_in({until, scope.period.from}).empty())
        break;
      until = scope.period.until;
    }
    return until;
  }

  // The thread's last edge of another request in the period, and whether all ended older ones.
  static std::pair<Time, bool> others_before(const Request& request, const PastThread& thread,
                                             const Period& period) {
    Time until = period.from;
    bool were_older = &thread != request.beginner;
    // The latest few stand for a deep queue.
    constexpr std::size_t kMostEdges = 256;
    const auto edges = thread.edges_in(period);
    for (const PastThread::Edge& edge : edges.last(std::min(edges.size(), kMostEdges))) {
      if (edge.request == &request || edge.request->name != request.name) continue;
      until = edge.time;
      were_older &= edge.is_end && edge.request->period.from < request.period.from;
    }
    return {until, were_older};
  }

  // Where waits are not recorded, only a span shows that a thread was not idle.
  static Time first_sign_of_work(const PastThread& thread, const Period& period) {
    const auto begun = thread.scopes_begun_in(period);
    if (!begun.empty()) return begun.front().period.from;
    return thread.scope_at(period.until) != nullptr ? period.from : period.until;
  }

  // Without LOOKBACK_RESUME, a thread has a request from when it is woken or has ended another. A
  // queue gives out the older first, so if it ended a younger one, this one was somewhere else.
  Legs by_wakers(const Request& request, const PastThread& last, const Period& period) {
    Legs legs;
    const PastThread* thread = &last;
    Period rest = period;
    for (int count = 0;
         !rest.is_empty() && thread != nullptr && !is_on_path(thread) && count < kMostHandOvers;
         ++count) {
      const PastWait* idle = last_idle_wait(*thread, rest);
      const PastThread* const waker = idle != nullptr ? waker_of(*thread, *idle) : nullptr;
      // The beginner's own waits are part of its work.
      const bool was_idle = idle != nullptr && thread != request.beginner &&
                            (waker != nullptr || idle->period.from <= request.period.from);
      const Period awake{was_idle ? std::clamp(idle->woken_at(), rest.from, rest.until) : rest.from,
                         rest.until};
      const auto [others_until, were_older] = others_before(request, *thread, awake);
      if (thread == request.beginner && others_until != awake.from) break;
      if (!thread->has_evidence && others_until == awake.from) {
        rest.until = first_sign_of_work(*thread, awake);
        add(legs, work(*thread, {rest.until, awake.until}));
        break;
      }
      add(legs, work(*thread, {others_until, awake.until}));
      const Period others{awake.from, others_until};
      add(legs, were_older ? work(*thread, others, Is::queued) : Leg{others, Is::unknown, nullptr});
      rest.until = awake.from;
      thread = were_older || others.is_empty() ? waker : nullptr;
    }
    add(legs, Leg{rest, Is::unknown, nullptr});
    for (Leg& leg : legs) leg.via = leg.thread == &last ? Via::own : Via::waker;
    return reached(std::move(legs), Via::own, true);
  }

  const Past& past_;
  const PathOptions& options_;
  Period subject_;
  std::vector<const PastThread*> path_;  // the threads that wait for the present leg
  bool is_for_others_ = false;  // the present leg is work that the subject was queued behind
};

}  // namespace

Legs critical_path(const Past& past, const PastThread& thread, const Period& scope,
                   const PathOptions& options) {
  return {Walk(past, options, scope).work(thread, scope)};
}

Legs critical_path(const Past& past, const Request& request, const Period& period,
                   const PathOptions& options) {
  return Walk(past, options, period).of_request(request, period);
}

}  // namespace lookback::state
