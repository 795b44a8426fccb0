#include "analysis/inquiry.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.hpp"
#include "model/keys.hpp"
#include "state/children.hpp"

namespace lookback::analysis {
namespace {

// A part of a span that is smaller than this is not followed to another thread.
constexpr int kSharesOfPath = 200;

// Whether another process may know what a leg waited for.
bool leads_outside(const state::Past& past, const state::Leg& leg, bool has_key) {
  if (has_key ||
      (leg.request != nullptr && !calls_of(past, *leg.request, leg.period.until).empty()))
    return true;
  if (leg.thread == nullptr) return false;
  const auto is_with_peer = [](const state::PastWait& wait) { return wait.connection.has_value(); };
  return !leg.thread->calls_in(leg.period).empty() ||
         std::ranges::any_of(leg.thread->waits_in(leg.period), is_with_peer) ||
         std::ranges::any_of(leg.inner, [&past](const state::Leg& inner) {
           return leads_outside(past, inner, false);
         });
}

}  // namespace

Inquiry::Inquiry(const stream::Trace& trace, const Recordings& recorded,
                 const std::vector<ClockOffset>& clocks, const std::string& follow_key)
    : trace_(trace, offsets_by_source(clocks)),
      recorded_(recorded.without_clocks()),
      follow_key_(follow_key) {
  if (!follow_key.empty()) key_.emplace(follow_key);
}

std::size_t Inquiry::add(const SpanSurvey::Span& span, Depth depth) {
  const Record record = span.record.view();
  const Time from = base::plus(span.is_open ? record.time : record.time - span.duration,
                               trace_.offset_of(model::number_of(record.source)));
  subjects_.push_back({span.record, {from, base::plus(from, span.duration)}, span.is_open, depth});
  return subjects_.size() - 1;
}

PathAccount::Path Inquiry::walk(const Subject& subject) {
  const Record record = subject.record.view();
  const bool wants_steps = subject.depth == Depth::path;
  state::PathOptions options{wants_steps ? subject.period.length() / kSharesOfPath
                                         : Duration::max()};
  if (std::string value; key_ && key_->read(record, value)) options.key_value = value;
  state::Past& past = past_.value();
  const ThreadName owner{*record.origin, record.source};
  const state::PastThread& thread = past.thread_of(owner);
  const bool has_id = record.type->pairing == Pairing::id;
  const state::Request* const found =
      has_id ? past.request_at(thread, record.type->name, record.span, subject.period.from)
             : nullptr;
  PathAccount::Path path{{},
                         owner,
                         has_id ? std::nullopt : std::optional(record.span),
                         subject.is_open,
                         wants_steps ? std::optional(options.least) : std::nullopt};
  path.legs = found != nullptr ? critical_path(past, *found, subject.period, options)
                               : critical_path(past, thread, subject.period, options);
  return path;
}

void Inquiry::read(std::uint32_t source) {
  const bool is_peer = source >= trace_.source_count();
  past_.value().read(*excerpts_.value().read({.source = source}),
                     [&](const state::Interval& interval) {
                       if (is_peer) recorded_.observe(interval);
                     });
}

bool Inquiry::may_be_peer(std::uint32_t source) const {
  const auto records = excerpts_.value().read({.source = source, .needs_stacks = false});
  std::string value;
  while (const Record* record = records->next()) {
    const model::Role role = model::role_of(*record);
    if (role == model::Role::send || role == model::Role::trace ||
        (key_ && key_->read(*record, value)))
      return true;
  }
  return false;
}

std::vector<std::unique_ptr<stream::Trace>> Inquiry::add_peers(
    const std::vector<OpenPeer>& candidates) {
  std::vector<std::unique_ptr<stream::Trace>> peers;
  for (const OpenPeer& open : candidates) {
    const auto source = static_cast<std::uint32_t>(trace_.source_count() + peers.size());
    if (source == model::kMaxSources) {
      notes_.push_back(fmt::format("Only {} processes were searched for peers.", source));
      break;
    }
    std::unique_ptr<stream::Trace> peer = open(source);
    if (peer == nullptr) continue;
    excerpts_.value().add(*peer, source);
    if (!may_be_peer(source)) {
      excerpts_.value().remove(source);
      continue;
    }
    read(source);
    peers.push_back(std::move(peer));
  }
  return peers;
}

std::vector<std::unique_ptr<stream::Trace>> Inquiry::run(
    const std::function<std::vector<OpenPeer>()>& find_peers) {
  std::vector<stream::Period> periods;
  periods.reserve(subjects_.size());
  for (const Subject& subject : subjects_) periods.push_back(subject.period);
  stream::Excerpts& excerpts = excerpts_.emplace(periods);
  state::Past::ReadKey read_key;
  if (key_)
    read_key = [key = *key_](const Record& span, std::string& value) {
      return key.read(span, value);
    };
  const state::Past& past = past_.emplace(excerpts.periods(), read_key);
  for (std::uint32_t source = 0; source < trace_.source_count(); ++source) {
    excerpts.add(trace_, source);
    read(source);
  }
  std::vector<std::unique_ptr<stream::Trace>> peers;
  if (find_peers && std::ranges::any_of(walk(subjects_.front()).legs, [&](const state::Leg& leg) {
        return leads_outside(past, leg, key_.has_value());
      })) {
    peers = add_peers(find_peers());
  }
  for (const Subject& subject : subjects_) account_.expect(paths_.emplace_back(walk(subject)));
  account_.read(excerpts);

  if (std::string value; key_ && !key_->read(subjects_.front().record.view(), value)) {
    notes_.push_back(fmt::format(
        "This span has no field or context '{}', so --follow joins nothing.", follow_key_));
  }
  if (past.is_cut()) {
    notes_.push_back(
        fmt::format("There are over {} spans and waits in this time, so the path may miss links.",
                    base::count_text(state::Past::kMaxItems)));
  }
  return peers;
}

}  // namespace lookback::analysis
