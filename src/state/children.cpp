#include "state/children.hpp"

#include <algorithm>

namespace lookback::state {
namespace {

// Where the child's thread sent its answers, as seen from the connection that a thread waits on.
// Addresses tell this even between sources whose clocks are too far apart to match the send itself.
Answered answers_of(const Past& past, const Child& child, const Awaiting& awaiting) {
  if (awaiting.wait == nullptr || !awaiting.wait->connection) return Answered::unknown;
  const model::Connection& near = *awaiting.wait->connection;
  if (near.is != model::Connection::Is::network_socket) return Answered::unknown;
  bool is_elsewhere = false;
  for (const PastSend& sent : past.sends_in(child.period)) {
    if (sent.thread != child.thread || !sent.send.asked_at) continue;
    if (sent.connection.local == near.remote || sent.connection.remote == near.local)
      return Answered::on_the_connection;
    // Behind a proxy neither address matches, but then its client is usually another machine.
    const auto machine = [](const std::string& at) { return at.substr(0, at.rfind(':')); };
    is_elsewhere |= machine(sent.connection.remote) == machine(near.local);
  }
  return is_elsewhere ? Answered::elsewhere : Answered::unknown;
}

enum class Fit : std::uint8_t { none, loose, close, answered };

// A server's span may end a little after its answer has arrived, and a client may wake late.
Fit fit_of(const Past& past, const Child& child, const Awaiting& awaiting) {
  const Period& wait = awaiting.period;
  const Period shared = child.period.within(wait);
  if (shared.is_empty()) return Fit::none;
  if (awaiting.sender) {
    const PastSend& sent = *awaiting.sender->send;
    const bool is_same = sent.thread == child.thread ||
                         (child.request != nullptr && sent.thread == child.request->ender);
    if (is_same && child.period.holds(sent.send.at)) return Fit::answered;
  }
  const Duration late = base::between(wait.until, child.period.until);
  const Duration margin = std::max<Duration>(std::chrono::milliseconds(4), wait.length() / 10);
  const PastWait* const recorded = awaiting.wait;
  // A caller that gave up was waiting for what had not answered.
  if (late > margin)
    return recorded != nullptr && !recorded->has_succeeded ? Fit::loose : Fit::none;
  if (-late <= std::min(margin, wait.length() / 2)) return Fit::close;
  // Whoever is known to have ended the wait comes before a child that ended well before it.
  const bool is_woken = awaiting.sender || (recorded != nullptr && !recorded->holds.empty());
  if (is_woken || shared.length() < wait.length() / 2) return Fit::none;
  return answers_of(past, child, awaiting) == Answered::elsewhere ? Fit::none : Fit::loose;
}

// A key also joins the children's own children, which begin later and may yet end later.
bool is_better(const Callee& one, const Callee& other) {
  const Period& period = one.child->period;
  const bool may_be_nested = one.via == Via::key && period.overlaps(other.child->period);
  // Corrected clocks can't order two starts that are close together.
  if (may_be_nested && one.answered != other.answered) return one.answered > other.answered;
  if (one.is_inferred != other.is_inferred) return other.is_inferred;
  return may_be_nested ? period.from < other.child->period.from
                       : period.until > other.child->period.until;
}

}  // namespace

Calls calls_of(const Past& past, const Request& request, Time until) {
  Calls calls;
  const Period whole{request.period.from, until};
  for (const PastThread::Call& call :
       request.beginner->calls_in(whole.within(before_another(request)))) {
    if (request.beginner->turn_at(call.time) == nullptr) calls.push_back(call);
  }
  for (const Turn* const turn : past.turns_of(request)) {
    for (const auto& call : turn->thread->calls_in(turn->period.within(whole)))
      calls.push_back(call);
  }
  return calls;
}

Calls calls_before(const Past& past, const PastThread& thread, Time time, Time since) {
  if (const Turn* const turn = thread.turn_at(time)) {
    const Request* const request = past.request_at(thread, turn->name, turn->id, time);
    if (request != nullptr) return calls_of(past, *request, time);
  }
  const auto all = thread.calls_in({Time::min(), time});
  if (all.empty()) return {};
  const PastScope* const scope = thread.scope_at(time);
  const auto own = thread.calls_in(
      {std::max(since, scope != nullptr ? scope->period.from : all.back().time), time});
  return {own.begin(), own.end()};
}

std::optional<Callee> callee_for(const Past& past, std::span<const Callee> candidates,
                                 const Awaiting& awaiting) {
  std::optional<Callee> best;
  int unanswered = 0;
  for (Callee candidate : candidates) {
    const Fit fit = fit_of(past, *candidate.child, awaiting);
    if (fit == Fit::none) continue;
    candidate.is_inferred = fit == Fit::loose;
    candidate.answered =
        fit == Fit::answered ? Answered::the_wait : answers_of(past, *candidate.child, awaiting);
    unanswered +=
        candidate.is_inferred && candidate.child->period.until > awaiting.period.until ? 1 : 0;
    if (!best || is_better(candidate, *best)) best = candidate;
  }
  return best && best->is_inferred && unanswered > 1 ? std::nullopt : best;
}

}  // namespace lookback::state
