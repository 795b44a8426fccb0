#include "recorder/held_evidence.hpp"

#include <map>

#include "model/keys.hpp"

namespace lookback::recorder {
namespace {

// Passes on what is not after a time, and counts it.
class UpTo final : public Sink {
 public:
  UpTo(Time end, Sink& next) : end_(end), next_(next) {}

  void write(const Record& record) override {
    const bool is_mark = model::role_of(record) == model::Role::still_waiting;
    if (record.time > end_ && !is_mark) return;
    Record copy = record;
    copy.time = std::min(record.time, end_);
    next_.write(copy);
    events += record.type->kind != Kind::lost ? 1 : 0;
  }
  void flush() override {}
  void finish() override {}

  std::uint64_t events = 0;

 private:
  Time end_;
  Sink& next_;
};

}  // namespace

Record HeldEvidence::Held::view() const {
  const ByteView bytes = base::bytes_of(payload);
  return {.type = type,
          .origin = origin.get(),
          .time = time,
          .seq = seq,
          .span = span,
          .context = bytes.first(context_size),
          .fields = bytes.subspan(context_size),
          .truncated = truncated,
          .stack = stack};
}

HeldEvidence::HeldEvidence(Options options)
    : options_(std::move(options)),
      matcher_(options_.trigger.selection),
      event_pairer_(options_.trigger.selection.pairs) {}

void HeldEvidence::write(const Record& record) {
  auto [origin, end] = origins_.equal_range(record.origin->tid);
  while (origin != end && !model::same_origin(*origin->second, *record.origin)) ++origin;
  if (origin == end)
    origin = origins_.emplace(record.origin->tid, std::make_shared<const Origin>(*record.origin));
  unmatched_.push_back(
      {record.type, origin->second, record.time, record.seq, record.span,
       stacks_->copy(record.stack), static_cast<std::uint32_t>(record.context.size()),
       record.truncated,
       std::string(base::text_of(record.context)).append(base::text_of(record.fields))});
}

void HeldEvidence::advance_to(Time time, const ShowUnfinished& show_unfinished) {
  std::vector<std::pair<Time, std::size_t>> order;
  std::vector<Held> due = std::exchange(unmatched_, {});
  for (std::size_t place = 0; place < due.size(); ++place) {
    if (due[place].time <= time) {
      order.emplace_back(due[place].time, place);
    } else {
      unmatched_.push_back(std::move(due[place]));
    }
  }
  std::stable_sort(order.begin(), order.end());
  // A window is saved once all of these are held, since the end of one of its waits may come later.
  std::vector<Pending> complete;
  for (const auto& [unused, place] : order) {
    Held& held = held_.emplace_back(std::move(due[place]));
    if (pending_ && held.time > pending_->window.end())
      complete.push_back(*std::exchange(pending_, {}));
    match(held);
    bytes_ += held.size();
  }
  if (pending_ && time > pending_->window.end()) {
    pending_->incident.ended_early =
        time == Time::max() && pending_->window.end() > std::chrono::system_clock::now();
    complete.push_back(*std::exchange(pending_, {}));
  }
  for (Pending& each : complete) {
    if (!has_saved_all()) save(each, show_unfinished);
  }
  make_room();
}

void HeldEvidence::match(Held& held) {
  Record record = held.view();
  if (!options_.trigger.selection.pairs.empty()) {
    event_pairer_.convert(record);
    // The saved trace has the span, so that it can be read without --pair.
    if (record.type != held.type) {
      held.payload =
          std::string(base::text_of(record.context)).append(base::text_of(record.fields));
      held.context_size = static_cast<std::uint32_t>(record.context.size());
      held.type = record.type;
      held.span = record.span;
      record = held.view();
    }
  }
  span_pairer_.observe(record);
  if (!is_match(matcher_, record) || record.time < since_) return;
  if (!pending_)
    pending_ = {{.path = {}, .trigger = record.type->name}, Window(options_.trigger, record)};
  ++pending_->incident.matches;
  pending_->window.lengthen_for(record);
}

void HeldEvidence::Lasting::take(const Held& held) {
  // Begins whose ends are switched off would grow without end.
  constexpr std::size_t kMost = 100'000;
  const Record record = held.view();
  const std::uint64_t thread =
      held.type->pairing == Pairing::id ? held.origin->pid : model::thread_key(record);
  const std::tuple key(thread, model::name_number_of(*held.type), held.span);
  if ((held.type->kind == Kind::begin || held.type->kind == Kind::sched) && records.size() < kMost)
    records.insert_or_assign(key, held);
  if (held.type->kind == Kind::end) records.erase(key);
  // Whether those before it have ended is unknown.
  if (held.type->kind == Kind::lost) records.clear();
  if (model::role_of(record) == model::Role::exit)
    records.erase(records.lower_bound({thread, 0, 0}), records.lower_bound({thread + 1, 0, 0}));
}

std::vector<const HeldEvidence::Held*> HeldEvidence::records_in(const Window& window,
                                                                Lasting& earlier) const {
  std::vector<const Held*> records;
  const auto consider = [&](const Held& held) {
    if ((held.type->kind == Kind::lost ? loss_of(held.view()).until : held.time) < window.start())
      return earlier.take(held);
    if (held.time <= window.end()) records.push_back(&held);
  };
  std::ranges::for_each(held_, consider);
  std::ranges::for_each(unmatched_, consider);
  for (const auto& [key, held] : earlier.records) records.push_back(&held);
  std::ranges::stable_sort(records, {},
                           [](const Held* held) { return std::pair(held->time, held->seq); });
  return records;
}

void HeldEvidence::save(Pending& pending, const ShowUnfinished& show_unfinished) {
  Incident& incident = pending.incident;
  const Window& window = pending.window;
  const Destination destination = options_.next_destination();
  incident.path = destination.path;
  if (dropped_until_ > window.start())
    incident.held_before = std::max(window.match() - dropped_until_, Duration{});
  const auto trace = start_trace(destination);
  stream::TraceSink& writer = *trace;
  UpTo sink(window.end(), writer);
  Lasting earlier = dropped_;
  for (const Held* const held : records_in(window, earlier)) sink.write(held->view());
  if (incident.held_before) {
    const Origin anyone{};
    writer.write(
        model::LossRecord(&anyone, window.start(), {0, dropped_until_, "overwritten"}).record());
  }
  show_unfinished(sink);
  for (const auto& [pid, fate] : fates_)
    writer.note_fate(pid, incident.ended_early ? fate : as_of(window.end(), fate));
  writer.finish();
  incident.events = sink.events;
  const std::scoped_lock lock(mutex_);
  saved_.push_back(std::move(incident));
  ++saved_count_;
}

void HeldEvidence::make_room() {
  for (; bytes_ > options_.most_bytes; held_.pop_front()) {
    bytes_ -= held_.front().size();
    dropped_.take(held_.front());
    dropped_until_ = std::max(dropped_until_, held_.front().time);
    dropped_with_stacks_ += held_.front().stack != nullptr ? 1U : 0U;
  }
  std::erase_if(origins_, [](const auto& entry) { return entry.second.use_count() == 1; });
  // The matcher's open spans point at stacks too, but never follow them.
  constexpr std::size_t kMostStale = 200'000;
  if (dropped_with_stacks_ < kMostStale) return;
  dropped_with_stacks_ = 0;
  const auto old = std::exchange(stacks_, std::make_unique<model::StackPool>());
  for (Held& held : held_) held.stack = stacks_->copy(held.stack);
  for (Held& held : unmatched_) held.stack = stacks_->copy(held.stack);
  for (auto& [key, held] : dropped_.records) held.stack = stacks_->copy(held.stack);
}

std::vector<Incident> HeldEvidence::take_saved() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(saved_, {});
}

}  // namespace lookback::recorder
