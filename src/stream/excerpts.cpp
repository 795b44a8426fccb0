#include "stream/excerpts.hpp"

#include <array>
#include <deque>
#include <list>
#include <unordered_map>
#include <unordered_set>

#include "model/kept_record.hpp"
#include "model/keys.hpp"
#include "stream/merge.hpp"
#include "stream/open_spans.hpp"

namespace lookback::stream {
namespace {

using model::Role;

// Clocks of two processes differ by a little.
constexpr Duration kMargin = std::chrono::milliseconds(1);
constexpr Duration kShortestTail = std::chrono::milliseconds(20);

std::vector<Period> widened(std::vector<Period> periods, bool has_tail) {
  for (Period& period : periods) {
    const Duration after = has_tail ? std::max(period.length(), kShortestTail) : kMargin;
    period = {base::plus(period.from, -kMargin), base::plus(period.until, after)};
  }
  return periods;
}

// Its effect has no end.
bool is_lasting(const Record& record) {
  const Role role = model::role_of(record);
  if (const auto wait = role == Role::wait ? model::wait_begin_of(record) : std::nullopt)
    return model::is_lock(wait->kind);
  return role == Role::loss || role == Role::outlier || role == Role::exit ||
         role == Role::release || role == Role::still_waiting;
}

}  // namespace

struct Excerpts::Excerpt {
  // Half the size of a Record.
  struct Item {
    std::uint64_t rank;  // odd for a begin; see Taker::rank_
    const EventType* type;
    const Origin* origin;
    const Stack* stack;
    Time time;
    std::uint64_t seq;
    std::uint64_t span;
    std::uint32_t offset;
    std::uint32_t context_size;
    std::uint32_t fields_size;
    bool has_seq;
    bool truncated;
  };

  [[nodiscard]] std::size_t size() const { return items.size() * sizeof(Item) + payloads.size(); }

  const Trace* whole = nullptr;
  bool is_kept = true;
  const SourceLabel* label = nullptr;
  std::deque<Item> items{};
  base::ByteBuffer payloads{};
  std::unordered_map<std::uint64_t, std::list<Origin>> origins{};  // by thread
  Fates fates{};
};

class Excerpts::Taker {
 public:
  Taker(const Excerpts& owner, Excerpt& excerpt) : owner_(owner), excerpt_(excerpt) {}

  // False if there is no room.
  bool read(BatchSource& source) {
    for (Batch batch; !(batch = source.next_batch()).empty();) {
      for (const Record& record : batch) take(record);
      if (excerpt_.size() > owner_.room_) return false;
      if (kept_begins_.empty() && owner_.with_tails_.next_from(batch.back().time) == nullptr) break;
    }
    // A span may be open in a period that has no record, as in a hang.
    if (next_ != nullptr) keep_state();
    for (const auto& [key, thread] : threads_) keep_mark(*thread.origin, thread.last);
    excerpt_.fates = source.fates();
    std::ranges::stable_sort(excerpt_.items, {}, [](const Excerpt::Item& item) {
      return std::pair(item.time, item.rank);
    });
    return true;
  }

 private:
  struct Earlier {
    model::KeptRecord record;
    std::uint64_t rank = 0;
    bool is_pending = false;
  };
  struct SeenThread {
    const Origin* origin = nullptr;
    Time last{};
    bool has_sample = false;
    std::size_t calls = 0;
    std::vector<Earlier> latest{};  // its switch, and then the headers that it has sent
  };

  void take(const Record& record) {
    if (next_ != nullptr && record.time >= next_->from) {
      if (!has_state_) keep_state();
      has_state_ = record.time <= next_->until;
      if (!has_state_) next_ = owner_.periods_.next_from(record.time);
      if (!has_state_ && next_ != nullptr && record.time >= next_->from) return take(record);
    }
    SeenThread& thread = see(record);
    if (record.type->pairing != Pairing::none) return take_edge(record);
    const Role role = model::role_of(record);
    if (role == Role::loss) spans_.take(record);
    if (role == Role::none && !has_state_) return;
    // The first of the kernel's samples displaces those of the profile library.
    const bool is_first_sample = role == Role::sample && model::is_from_kernel(record) &&
                                 !std::exchange(thread.has_sample, true);
    if (has_state_ || is_first_sample || is_lasting(record) || is_in_tail(record)) {
      keep(record, rank_);
      if (role == Role::sched && !thread.latest.empty()) thread.latest.front().is_pending = false;
    } else if (role == Role::sched || role == Role::traceparent) {
      const std::size_t place = role == Role::sched ? 0 : 1 + thread.calls++ % kLatestCalls;
      if (place >= thread.latest.size()) thread.latest.resize(place + 1);
      Earlier& earlier = thread.latest[place];
      earlier.record.assign(record);
      earlier.rank = rank_;
      earlier.is_pending = true;
    }
  }

  [[nodiscard]] bool is_in_tail(const Record& record) const {
    return owner_.with_tails_.holds(record.time);
  }

  void take_edge(const Record& record) {
    const std::uint64_t key = model::thread_key(record);
    const bool is_begin = record.type->kind == Kind::begin;
    const std::size_t depth = is_begin ? 0 : spans_.path_of(key).size();
    const OpenSpan* const span = spans_.take(record);
    if (is_begin) {
      rank_ += 2;
      if (has_state_ ||
          (model::role_of(record) == Role::wait && (is_lasting(record) || is_in_tail(record)))) {
        keep_begin(*span);
      }
      return;
    }
    // An end out of turn takes the spans inside it off the path.
    if (span != nullptr && depth > spans_.path_of(key).size() + 1) keep_begin(*span);
    const bool has_kept_begin =
        span != nullptr && !kept_begins_.empty() && kept_begins_.erase(span->ordinal) != 0;
    if (has_state_ || has_kept_begin || (span == nullptr && !kept_begins_.empty()))
      keep(record, rank_);
  }

  SeenThread& see(const Record& record) {
    SeenThread& thread = threads_[model::thread_key(record)];
    thread.last = record.time;
    const std::string& name = record.origin->thread;
    if (thread.origin == nullptr ||
        (!name.empty() && !base::same_text(name, thread.origin->thread))) {
      excerpt_.label = record.source;
      thread.origin = origin_like(*record.origin);
      keep_mark(*thread.origin, record.time);
    }
    return thread;
  }

  void keep_state() {
    spans_.for_each([this](const OpenSpan& span) { keep_begin(span); });
    for (auto& [key, thread] : threads_) {
      for (Earlier& earlier : thread.latest) {
        if (std::exchange(earlier.is_pending, false)) keep(earlier.record.view(), earlier.rank);
      }
    }
  }

  void keep_begin(const OpenSpan& span) {
    if (kept_begins_.insert(span.ordinal).second) keep(span.begin(), 2 * span.ordinal + 1);
  }

  // It stands for the records that give a thread's name, and its first and last time.
  void keep_mark(const Origin& origin, Time time) {
    static constexpr std::array<std::byte, sizeof(std::uint32_t)> kNoText{};
    keep({.type = &model::mark_type(), .origin = &origin, .time = time, .fields = kNoText}, rank_);
  }

  void keep(const Record& record, std::uint64_t rank) {
    excerpt_.items.push_back({rank, record.type, origin_like(*record.origin), record.stack,
                              record.time, record.seq.value_or(0), record.span,
                              static_cast<std::uint32_t>(excerpt_.payloads.size()),
                              static_cast<std::uint32_t>(record.context.size()),
                              static_cast<std::uint32_t>(record.fields.size()),
                              record.seq.has_value(), record.truncated});
    excerpt_.payloads.append(record.context);
    excerpt_.payloads.append(record.fields);
  }

  const Origin* origin_like(const Origin& origin) {
    std::list<Origin>& known = excerpt_.origins[model::thread_key(origin.pid, origin.tid)];
    constexpr int kMostCompared = 4;
    int compared = 0;
    for (const Origin& each : known) {
      if (model::same_origin(each, origin)) return &each;
      if (++compared == kMostCompared) break;
    }
    return &known.emplace_front(origin);
  }

  const Excerpts& owner_;
  Excerpt& excerpt_;
  const Period* next_ = owner_.periods_.next_from(Time::min());
  bool has_state_ = false;  // the reading is inside `next_`
  std::uint64_t rank_ = 0;  // twice the begins so far, which puts a late copy of one in its place
  std::unordered_set<std::uint64_t> kept_begins_;  // the ordinals of those that are open
  OpenSpans spans_{OpenSpans::Keep::values};
  std::unordered_map<std::uint64_t, SeenThread> threads_;
};

class Excerpts::Reading final : public BatchSource {
 public:
  explicit Reading(const Excerpt& excerpt) : excerpt_(excerpt) {}

  Batch next_batch() override {
    std::size_t count = 0;
    for (; count < batch_.size() && next_ < excerpt_.items.size(); ++count) {
      const Excerpt::Item& item = excerpt_.items[next_++];
      const ByteView payload = excerpt_.payloads.bytes().subspan(item.offset);
      batch_.at(count) = {item.type,
                          item.origin,
                          item.time,
                          item.has_seq ? std::optional(item.seq) : std::nullopt,
                          item.span,
                          payload.first(item.context_size),
                          payload.subspan(item.context_size, item.fields_size),
                          item.truncated,
                          std::nullopt,
                          item.stack,
                          excerpt_.label};
    }
    return Batch(batch_).first(count);
  }

  [[nodiscard]] Fates fates() const override { return excerpt_.fates; }
  [[nodiscard]] std::vector<std::string> damage() const override { return {}; }
  std::optional<Extent> extent() override {
    if (excerpt_.items.empty()) return std::nullopt;
    return Extent{excerpt_.items.front().time, excerpt_.items.back().time};
  }

 private:
  const Excerpt& excerpt_;
  std::size_t next_ = 0;
  std::array<Record, kBatchSize> batch_;
};

Duration Excerpts::time_read_for(Duration length) {
  return widened({{Time{}, Time(length)}}, true).front().length();
}

Excerpts::Excerpts(const std::vector<Period>& periods, std::size_t max_bytes)
    : periods_(widened(periods, false)), with_tails_(widened(periods, true)), room_(max_bytes) {}

Excerpts::~Excerpts() = default;

void Excerpts::add(const Trace& whole, std::uint32_t source) {
  auto excerpt = std::make_unique<Excerpt>();
  if (!Taker(*this, *excerpt)
           .read(*whole.read({.source = source, .interest = {.periods = with_tails_}}))) {
    excerpt = std::make_unique<Excerpt>();
    excerpt->is_kept = false;
  }
  excerpt->whole = &whole;
  room_ -= std::min(room_, excerpt->size());
  excerpts_[source] = std::move(excerpt);
}

void Excerpts::remove(std::uint32_t source) {
  if (const auto removed = excerpts_.extract(source)) room_ += removed.mapped()->size();
}

std::unique_ptr<BatchSource> Excerpts::read(const Part& part) const {
  std::vector<std::unique_ptr<Source>> sources;
  for (const auto& [number, excerpt] : excerpts_) {
    if (part.source.value_or(number) != number) continue;
    sources.push_back(excerpt->is_kept
                          ? within(std::make_unique<Reading>(*excerpt), part.range)
                          : excerpt->whole->read(
                                {part.range, number, part.needs_stacks, {.periods = with_tails_}}));
  }
  return merge(std::move(sources));
}

}  // namespace lookback::stream
