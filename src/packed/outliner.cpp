#include "packed/outliner.hpp"

#include <algorithm>
#include <map>

#include "base/durations.hpp"
#include "model/keys.hpp"
#include "packed/compression.hpp"
#include "stream/excerpts.hpp"
#include "stream/merge.hpp"

namespace lookback::packed {
namespace {

using model::Role;

// A recorder drains each ring several times in this.
constexpr Duration kHeldFor = std::chrono::seconds(2);
constexpr std::size_t kMostHeld = std::size_t{1} << 17;
// A writer that is killed leaves the slices since the last section without an outline.
constexpr std::size_t kSlicesInSection = 64;

// Large values take as much memory as many records.
std::size_t weight_of(std::size_t records, std::size_t payload_size) {
  return std::max(records, payload_size / 64);
}

bool bears_on_all_time(Role role) {
  return role == Role::loss || role == Role::outlier || role == Role::exit || role == Role::death ||
         role == Role::still_waiting;
}

// Of a release, or of the begin of a wait for a lock.
std::optional<std::uint64_t> lock_address_of(const Record& record) {
  const Role role = model::role_of(record);
  if (role == Role::release) return model::released_address(record);
  if (role != Role::wait || record.type->kind != Kind::begin) return std::nullopt;
  const std::optional<model::WaitBegin> wait = model::wait_begin_of(record);
  return wait && model::is_lock(wait->kind) ? std::optional(wait->address) : std::nullopt;
}

}  // namespace

bool must_be_judged_in_order(const EventType& type) {
  const Role role = model::role_of(type);
  return type.pairing == Pairing::id || bears_on_all_time(role) || role == Role::wait ||
         role == Role::release || role == Role::traceparent;
}

void Outliner::add(const BlockEncoder& block, const Summary::Times& times) {
  const std::shared_ptr<const Sifted> sifted = block.sift(cuts_);
  for (const Record& record : sifted->records) hold(record, sifted);
  latest_ = std::max(latest_, times.last);
  uncut_weight_ += weight_of(block.records(), block.payload_size());
  if (uncut_weight_ >= slice_records_) cut();
  while (closed_ < cuts_.size() &&
         (held_weight_ > kMostHeld || base::between(cuts_[closed_], latest_) > kHeldFor))
    close_slice();
}

// No span that was left out so far ends later, so none crosses the cut.
void Outliner::cut() {
  if (!cuts_.empty() && cuts_.back() == latest_) return;
  cuts_.push_back(latest_);
  open_.emplace_back();
  uncut_weight_ = 0;
}

void Outliner::finish() {
  // The outline of so few records would not be much smaller than they are.
  if (cuts_.empty() && uncut_weight_ <= slice_records_ / 32) return;
  cut();
  while (closed_ < cuts_.size()) close_slice();
  is_finished_ = true;
}

void Outliner::hold(const Record& record, const std::shared_ptr<const Sifted>& owner) {
  if (closed_ != 0 && record.time <= cuts_[closed_ - 1]) return take_late(record);
  const auto open_cuts = std::span(cuts_).subspan(closed_);
  Slice& slice = open_[static_cast<std::size_t>(std::ranges::lower_bound(open_cuts, record.time) -
                                                open_cuts.begin())];
  slice.held.push_back({&record});
  if (slice.owners.empty() || slice.owners.back() != owner) {
    slice.owners.push_back(owner);
    const std::size_t tables = owner->origins.size() + owner->stacks.size() / 8;
    slice.weight += tables;
    held_weight_ += tables;
  }
  const std::size_t weight = weight_of(1, record.context.size() + record.fields.size());
  slice.weight += weight;
  held_weight_ += weight;
}

void Outliner::take_late(const Record& record) {
  outline_.add(record);
  stream::Period doubt{record.time, Time::min()};
  if (record.type->pairing == Pairing::id) {
    doubt.until = std::min(record.time, last_id_left_out_);
  } else if (record.type->kind == Kind::lost && model::may_hide_edge(record)) {
    doubt.until = std::min(std::max(record.time, loss_of(record).until), last_id_left_out_);
  } else if (lock_address_of(record)) {
    doubt.until = last_lock_left_out_;
  }
  if (doubt.until < doubt.from) return;
  // A reader takes whole slices, and many records may be late in one.
  doubt.until = *std::ranges::lower_bound(cuts_, doubt.until);
  std::vector<stream::Period>& unsettled = summary_.unsettled;
  if (unsettled.empty() || !unsettled.back().holds(doubt.from) ||
      !unsettled.back().holds(doubt.until))
    unsettled.push_back(doubt);
}

void Outliner::close_slice() {
  Slice slice = std::move(open_.front());
  open_.pop_front();
  held_weight_ -= slice.weight;
  const Time cut = summary_.cuts.emplace_back(cuts_[closed_++]);
  std::vector<Held>& held = slice.held;
  std::ranges::stable_sort(held, [](const Held& one, const Held& other) {
    return one.record->time != other.record->time
               ? one.record->time < other.record->time
               : stream::comes_before(*one.record, *other.record);
  });
  pair_edges(held);
  choose_by_thread(held);
  if (!lock_waits_.empty()) choose_lock_records(held);
  for (const auto& [record, partner, is_needed] : held) {
    const bool is_alone = record->type->pairing != Pairing::none && partner == SIZE_MAX;
    if (is_needed || is_alone || (partner != SIZE_MAX && held[partner].is_needed)) {
      outline_.add(*record);
    } else if (record->type->pairing == Pairing::id) {
      last_id_left_out_ = cut;
    } else if (lock_address_of(*record)) {
      last_lock_left_out_ = cut;
    }
  }
}

// It also chooses the slowest span of each name.
void Outliner::pair_edges(std::vector<Held>& held) {
  std::vector<std::size_t> begins;  // the places of the slice's own
  std::uint64_t first_ordinal = 0;
  std::map<std::uint32_t, std::pair<Duration, std::size_t>> slowest;
  for (std::size_t place = 0; place < held.size(); ++place) {
    const Record& record = *held[place].record;
    const std::uint64_t thread = model::thread_key(record);
    const bool ends_scope =
        record.type->kind == Kind::end && record.type->pairing == Pairing::thread;
    const std::size_t depth = ends_scope ? spans_.path_of(thread).size() : 0;
    if (model::role_of(record) == Role::outlier) spans_.note_outlier(record);
    const stream::OpenSpan* const span = spans_.take(record);
    // An id that begins again takes the place of its earlier span.
    held[place].is_needed = std::exchange(has_abandoned_, false);
    if (span == nullptr) continue;
    if (record.type->kind == Kind::begin) {
      if (begins.empty()) first_ordinal = span->ordinal;
      begins.push_back(place);
      if (const auto address = lock_address_of(record))
        lock_waits_[span->ordinal] = {*address, record.time};
      continue;
    }
    if (model::role_of(record) == Role::wait) lock_waits_.erase(span->ordinal);
    if (begins.empty() || span->ordinal < first_ordinal) continue;
    held[place].partner = begins[span->ordinal - first_ordinal];
    held[held[place].partner].partner = place;
    // An end out of turn takes the spans inside it off the path.
    if (ends_scope && depth > spans_.path_of(thread).size() + 1) held[place].is_needed = true;
    const std::pair candidate(base::between(span->from, record.time), place);
    auto& best = slowest.try_emplace(model::name_number_of(*record.type), candidate).first->second;
    if (candidate.first > best.first) best = candidate;
  }
  for (const auto& [name, span] : slowest) held[span.second].is_needed = true;
}

// A thread's first record of each type tells what a trace has, and its last ones where it was left.
void Outliner::choose_by_thread(std::vector<Held>& held) {
  constexpr std::size_t kMostSeen = std::size_t{1} << 15;
  if (seen_.size() > kMostSeen) seen_.clear();
  struct Later {
    bool has_record = false;
    bool has_switch = false;
    std::size_t headers = 0;
    std::vector<std::pair<const EventType*, Held*>> firsts{};
  };
  std::unordered_map<std::uint64_t, Later> threads;
  for (auto each = held.rbegin(); each != held.rend(); ++each) {
    const Record& record = *each->record;
    const Role role = model::role_of(record);
    Later& later = threads[model::thread_key(record)];
    const bool is_last = !std::exchange(later.has_record, true);
    const bool is_latest =
        (role == Role::sched && !std::exchange(later.has_switch, true)) ||
        (role == Role::traceparent && later.headers++ < stream::Excerpts::kLatestCalls);
    each->is_needed = each->is_needed || is_last || is_latest || bears_on_all_time(role);
    auto first =
        std::ranges::find(later.firsts, record.type, [](const auto& it) { return it.first; });
    if (first == later.firsts.end()) first = later.firsts.emplace(first, record.type, nullptr);
    first->second = &*each;
  }
  for (const auto& [thread, later] : threads) {
    for (const auto& [type, first] : later.firsts) {
      if (seen_.emplace(thread, type).second) first->is_needed = true;
    }
  }
}

// Who holds a lock that is still waited for follows from its releases, and from other waits for it.
void Outliner::choose_lock_records(std::vector<Held>& held) const {
  std::unordered_map<std::uint64_t, Time> awaited_since;
  for (const auto& [ordinal, wait] : lock_waits_) {
    Time& since = awaited_since.try_emplace(wait.address, wait.from).first->second;
    since = std::min(since, wait.from);
  }
  for (Held& each : held) {
    const std::optional<std::uint64_t> address = lock_address_of(*each.record);
    const auto awaited = address ? awaited_since.find(*address) : awaited_since.end();
    const Held& end = each.partner != SIZE_MAX ? held[each.partner] : each;
    if (awaited != awaited_since.end() && end.record->time >= awaited->second)
      each.is_needed = true;
  }
}

bool Outliner::is_due() const {
  return is_finished_ || summary_.cuts.size() >= kSlicesInSection ||
         weight_of(outline_.records(), outline_.payload_size()) >= slice_records_;
}

Section Outliner::take() {
  Section section{SectionKind::outline};
  summary_.times = outline_.summarise().times;
  put_summary(section.summary, std::exchange(summary_, {}));
  Body body;
  outline_.encode(body);
  compress(body, section.body);
  outline_.clear();
  return section;
}

}  // namespace lookback::packed
