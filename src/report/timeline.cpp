#include "report/timeline.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "export/escape.hpp"
#include "export/text_value.hpp"
#include "model/bytes.hpp"
#include "model/keys.hpp"
#include "model/profiling.hpp"
#include "model/render.hpp"

namespace lookback::report {
namespace {

// Half of the longest string that V8 allows.
constexpr std::size_t kMaxText = std::size_t{256} << 20;
constexpr std::size_t kMaxLossesKnown = 4096;  // for each thread and process

double level_of(const Record& counter) {
  return counter.type->fields.empty() ? 0 : (*fields_of(counter).begin()).as_real();
}

bool is_weighed(const EventType& type) {
  return type.kind == Kind::sample || (type.has_stack && type.name == model::kAllocName);
}

bool is_notable(const EventType& type) {
  return type.kind == Kind::lost || type.kind == Kind::mark || type.level == Level::error ||
         type.level == Level::warn;
}

bool comes_before(const Item& a, const Item& b) {
  return a.start != b.start ? a.start < b.start : a.end > b.end;
}

// Adds `cost` to `spent` unless that would pass `most`.
bool spend(std::uint64_t& spent, std::uint64_t cost, std::uint64_t most) {
  if (spent + cost > most) return false;
  spent += cost;
  return true;
}

}  // namespace

void Timeline::take(const Record& record) {
  const Item item = item_of(record);
  const EventType& type = *record.type;
  if (type.kind == Kind::lost) {
    note_loss(record, item);
  } else {
    ProcessState& process = process_of(item);
    process.first = std::min(process.first, item.start);
    process.last = std::max(process.last, item.end);
  }
  if (type.kind == Kind::sched) return take_switch(record, item);
  if (type.kind == Kind::event && type.name == model::kExitName) {
    end_state(threads_[item.thread], record.time);
  }
  has_room_for(item, record) ? keep(item, record) : summarise(item, record);
}

Item Timeline::item_of(const Record& record) {
  const EventType& type = *record.type;
  Item item{.start = model::start_of(record),
            .end = record.time,
            .type = tables_.type_of(record),
            .thread = tables_.thread_of(record),
            .stack = tables_.stack_of(record.stack)};
  if (item.thread == threads_.size()) {
    threads_.emplace_back();
    if (tables_.threads().back().process == processes_.size()) processes_.emplace_back();
  }
  if (record.truncated) item.flags |= Item::truncated;
  if (type.kind == Kind::begin) item.flags |= Item::no_end;
  if (type.kind == Kind::end && !record.duration) item.flags |= Item::no_begin;

  if (type.kind == Kind::counter) {
    item.value = std::bit_cast<std::uint64_t>(level_of(record));
  } else if (type.kind == Kind::lost) {
    const Loss loss = loss_of(record);
    item.value = loss.count;
    item.end = std::max(item.start, loss.until);
  } else if (is_weighed(type)) {
    item.value = model::number_in(record, type.kind == Kind::sample ? "period" : "weight");
  }
  return item;
}

void Timeline::write_text(Item& item, const Record& record) {
  const std::size_t offset = text_.size();
  const bool is_log = record.type->kind == Kind::log;
  if (is_log) {
    message_.clear();
    model::append_message(message_, record);
    exporting::append_for_terminal(text_, message_);
    text_.put('\t');
  } else if (record.type->pairing == Pairing::id) {
    text_.append(std::to_string(record.span));
    text_.put('\t');
  }
  for (const Values& values : {is_log ? Values{} : fields_of(record), context_of(record)}) {
    for (const Value value : values) {
      exporting::append_text_value(text_, value);
      text_.put('\t');
    }
  }
  if (text_.size() > kMaxText) {
    text_is_cut_ = true;
    text_.commit(text_.data() + offset);
  } else if (text_.size() > offset) {
    item.text_offset = static_cast<std::uint32_t>(offset);
    item.text_size = static_cast<std::uint32_t>(text_.size() - offset - 1);
  }
}

void Timeline::keep(Item item, const Record& record) {
  write_text(item, record);
  items_.push_back(item);
}

bool Timeline::has_room_for(const Item& item, const Record& record) {
  if (detail_.is_complete) return true;
  const std::uint64_t cost = cost_of(record);
  const std::uint64_t limit = detail_.limit;
  const std::size_t window = detail_.window_from(item.start);
  const bool reaches = window < detail_.windows.size() && detail_.windows[window].from <= item.end;
  if (reaches || item.flags & Item::no_end) {
    // The plan counted each record at its own time. Many of one instant can exceed it.
    const std::size_t own = detail_.window_from(record.time);
    const bool was_counted = own < detail_.windows.size() &&
                             detail_.windows[own].from <= record.time &&
                             (item.flags & Item::no_end) == 0;
    if (was_counted && spend(cost_inside_, cost, limit / 2)) return true;
    if (spend(cost_reaching_, cost, limit / 8)) return true;
  }
  return is_notable(*record.type) && spend(cost_notable_, cost, limit / 8);
}

void Timeline::take_switch(const Record& record, const Item& item) {
  ThreadState& thread = threads_[item.thread];
  end_state(thread, record.time);
  thread.scheduled = item;
  thread.scheduled->value = model::number_in(record, "cpu");
}

void Timeline::end_state(ThreadState& thread, Time time) {
  if (!thread.scheduled) return;
  Item item = *thread.scheduled;
  thread.scheduled.reset();
  item.end = std::max(item.start, time);
  const Record record{.type = tables_.types()[item.type].type, .time = item.start};
  has_room_for(item, record) ? items_.push_back(item) : summarise(item, record);
}

void Timeline::note_loss(const Record& record, const Item& item) {
  if (model::is_from_kernel(record)) {
    // Such a loss belongs to a CPU, so any thread's switches may be among it.
    for (std::size_t index = 0; index < threads_.size(); ++index) {
      if (tables_.threads()[index].source == record.source) end_state(threads_[index], record.time);
    }
    return;
  }
  auto& losses = record.origin->tid != 0 ? threads_[item.thread].losses : process_of(item).losses;
  if (losses.size() < kMaxLossesKnown) {
    losses.push_back({item.start, item.end});
  } else {
    losses.back().until = std::max(losses.back().until, item.end);
  }
}

// It is drawn only as far as it is known to have been open: its missing end may be in any loss.
void Timeline::bound_open_span(Item& item) {
  const ProcessState& process = process_of(item);
  const Time known = item.start;
  Time from = process.first;
  Time until = process.last;
  const std::vector<Gap>& own_losses = threads_[item.thread].losses;
  for (const std::vector<Gap>* losses : {&own_losses, &process.losses}) {
    const auto next = std::ranges::upper_bound(*losses, known, {}, &Gap::from);
    if (next != losses->end()) until = std::min(until, next->from);
    if (next == losses->begin()) continue;
    const Time lost_until = std::prev(next)->until;
    from = std::max(from, std::min(lost_until, known));
    if (lost_until > known) until = known;
  }
  if (item.flags & Item::no_begin) item.start = from;
  if (item.flags & Item::no_end) item.end = until;
}

// Changes at each step and at each window, so that no summary lies across a window.
std::uint64_t Timeline::cell_of(Time time) const {
  return static_cast<std::uint64_t>(time.time_since_epoch() / detail_.step) +
         detail_.window_from(time);
}

void Timeline::summarise(const Item& item, const Record& record) {
  const std::uint64_t cell = cell_of(record.time);
  if (record.type->kind == Kind::counter) return add_to_counter(item, record, cell);
  if (is_weighed(*record.type)) return add_to_pile(item, cell);

  ThreadState& thread = threads_[item.thread];
  // Scheduling states and spans without an end come late, and would start a summary each.
  if (!thread.summary || cell > thread.summary_cell) {
    thread.summary = items_.size();
    thread.summary_cell = cell;
    items_.push_back({record.time, record.time, 0, Tables::kSummaryType, item.thread});
  }
  Item& summary = items_[*thread.summary];
  summary.end = std::max(summary.end, record.time);
  ++summary.value;
}

// Samples of one stack become one heavier sample, so the whole trace's flame graph stays exact.
void Timeline::add_to_pile(const Item& item, std::uint64_t cell) {
  const auto [entry, is_new] = piles_.try_emplace({item.thread, item.type, item.stack});
  Pile& pile = entry->second;
  if (is_new || (pile.cell != cell && spend(pile_count_, 1, detail_.limit / 8))) {
    pile = {items_.size(), cell};
    items_.push_back(item);
  } else {
    items_[pile.item].value += item.value;
  }
}

void Timeline::add_to_counter(const Item& item, const Record& record, std::uint64_t cell) {
  CounterCell& counter = counters_[model::thread_key(model::process_key(record), item.type)];
  if (counter.cell != cell) flush(counter);
  auto& [least, greatest, last] = counter.records;
  const double level = level_of(record);
  if (!counter.is_filled || level < level_of(least.view())) least.assign(record);
  if (!counter.is_filled || level > level_of(greatest.view())) greatest.assign(record);
  last.assign(record);
  counter.cell = cell;
  counter.is_filled = true;
}

void Timeline::flush(CounterCell& counter) {
  if (!std::exchange(counter.is_filled, false)) return;
  const auto& [least, greatest, last] = counter.records;
  const auto add = [this](const Record& record) { keep(item_of(record), record); };
  if (least.time() != last.time()) add(least.view());
  if (greatest.time() != last.time() && greatest.time() != least.time()) add(greatest.view());
  add(last.view());
}

void Timeline::sort() {
  // Spans come as they end, so of two with the same times the later is the outer.
  const auto is_span = [this](const Item& item) {
    const EventType* const type = tables_.types()[item.type].type;
    return type != nullptr && type->kind == Kind::end;
  };
  const auto others = std::stable_partition(items_.begin(), items_.end(), is_span);
  std::reverse(items_.begin(), others);
  std::ranges::stable_sort(items_, comes_before);
}

std::optional<std::size_t> Timeline::find(const Record& span, std::size_t among) {
  const Item wanted = item_of(span);
  const auto end = items_.begin() + static_cast<std::ptrdiff_t>(among);
  for (auto item = std::ranges::lower_bound(items_.begin(), end, wanted.start, {}, &Item::start);
       item != end && item->start == wanted.start; ++item) {
    if (item->type == wanted.type && item->thread == wanted.thread &&
        (!span.duration || item->end == wanted.end)) {
      return static_cast<std::size_t>(item - items_.begin());
    }
  }
  return std::nullopt;
}

std::vector<std::size_t> Timeline::finish(const std::vector<Record>& spans) {
  for (auto& [key, counter] : counters_) flush(counter);
  for (ThreadState& thread : threads_) {
    if (thread.scheduled) end_state(thread, process_of(*thread.scheduled).last);
  }
  for (Item& item : items_) {
    if (item.flags & (Item::no_begin | Item::no_end)) bound_open_span(item);
  }
  sort();

  const std::size_t sorted = items_.size();
  for (const Record& span : spans) {
    if (find(span, sorted)) continue;
    keep(item_of(span), span);
    if (!span.duration) bound_open_span(items_.back());
  }
  const auto added = items_.begin() + static_cast<std::ptrdiff_t>(sorted);
  std::stable_sort(added, items_.end(), comes_before);
  std::inplace_merge(items_.begin(), added, items_.end(), comes_before);

  std::vector<std::size_t> places;
  places.reserve(spans.size());
  for (const Record& span : spans) places.push_back(find(span, items_.size()).value_or(0));
  return places;
}

}  // namespace lookback::report
