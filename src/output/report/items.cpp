#include "output/report/items.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/bytes.hpp"
#include "base/escape.hpp"
#include "model/builtin.hpp"
#include "model/keys.hpp"
#include "model/render.hpp"
#include "model/views.hpp"
#include "output/text_value.hpp"

namespace lookback::output::report {
namespace {

// Half of the longest string that V8 allows.
constexpr std::size_t kMaxText = std::size_t{256} << 20;

constexpr std::uint32_t kUnknownCpu = UINT32_MAX;

double level_of(const Record& counter) {
  return counter.type->fields.empty() ? 0 : (*fields_of(counter).begin()).as_real();
}

std::optional<std::uint64_t> weight_of(const Record& record) {
  if (const auto sample = model::sample_of(record)) return sample->period;
  const auto allocation = model::allocation_of(record);
  return allocation ? std::optional(allocation->weight) : std::nullopt;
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

void Items::take(const state::Interval& interval) {
  const Item item = item_of(*interval.record, interval.from, interval.until);
  if (interval.of != state::Interval::Of::scheduling) {
    return has_room_for(item, *interval.record) ? keep(item, *interval.record)
                                                : summarise(item, *interval.record);
  }
  // A state has no text, and is placed by its start.
  Record start = *interval.record;
  start.time = interval.from;
  has_room_for(item, start) ? items_.push_back(item) : summarise(item, start);
}

Item Items::item_of(const Record& record, Time from, Time until) {
  const EventType& type = *record.type;
  Item item{.start = from,
            .end = until,
            .type = tables_.type_of(record),
            .thread = tables_.thread_of(record),
            .stack = tables_.stack_of(record.stack)};
  if (item.thread == threads_.size()) threads_.emplace_back();
  if (record.truncated) item.flags |= Item::truncated;
  if (type.kind == Kind::begin) item.flags |= Item::no_end;
  if (type.kind == Kind::end && !record.duration) item.flags |= Item::no_begin;

  if (type.kind == Kind::counter) {
    item.value = std::bit_cast<std::uint64_t>(level_of(record));
  } else if (type.kind == Kind::lost) {
    const Loss loss = loss_of(record);
    item.value = loss.count;
    item.end = std::max(item.start, loss.until);
  } else if (model::role_of(type) != model::Role::none) {
    const auto change = model::switch_of(record);
    item.value = change ? change->cpu.value_or(kUnknownCpu) : weight_of(record).value_or(0);
  }
  return item;
}

void Items::write_text(Item& item, const Record& record) {
  const std::size_t offset = text_.size();
  const bool is_log = record.type->kind == Kind::log;
  if (is_log) {
    message_.clear();
    model::append_message(message_, record);
    base::append_for_terminal(text_, message_);
    text_.put('\t');
  } else if (record.type->pairing == Pairing::id) {
    text_.append(std::to_string(record.span));
    text_.put('\t');
  }
  for (const Values& values : {is_log ? Values{} : fields_of(record), context_of(record)}) {
    for (const Value value : values) {
      append_text_value(text_, value);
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

void Items::keep(Item item, const Record& record) {
  write_text(item, record);
  items_.push_back(item);
}

bool Items::has_room_for(const Item& item, const Record& record) {
  if (detail_.is_complete) return true;
  const std::uint64_t cost = cost_of(record);
  const std::uint64_t limit = detail_.limit;
  const std::size_t window = detail_.window_from(item.start);
  const bool reaches = window < detail_.windows.size() && detail_.windows[window].first <= item.end;
  if (reaches || item.flags & Item::no_end) {
    // The plan counted each record at its own time. Many of one instant can exceed it.
    const std::size_t own = detail_.window_from(record.time);
    const bool was_counted = own < detail_.windows.size() &&
                             detail_.windows[own].first <= record.time &&
                             (item.flags & Item::no_end) == 0;
    if (was_counted && spend(cost_inside_, cost, limit / 2)) return true;
    if (spend(cost_reaching_, cost, limit / 8)) return true;
  }
  return is_notable(*record.type) && spend(cost_notable_, cost, limit / 8);
}

// Changes at each step and at each window, so that no summary lies across a window.
std::uint64_t Items::cell_of(Time time) const {
  return static_cast<std::uint64_t>(time.time_since_epoch() / detail_.step) +
         detail_.window_from(time);
}

void Items::summarise(const Item& item, const Record& record) {
  const std::uint64_t cell = cell_of(record.time);
  if (record.type->kind == Kind::counter) return add_to_counter(item, record, cell);
  if (weight_of(record)) return add_to_pile(item, cell);

  ThreadSummary& thread = threads_[item.thread];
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
void Items::add_to_pile(const Item& item, std::uint64_t cell) {
  const auto [entry, is_new] = piles_.try_emplace({item.thread, item.type, item.stack});
  Pile& pile = entry->second;
  if (is_new || (pile.cell != cell && spend(pile_count_, 1, detail_.limit / 8))) {
    pile = {items_.size(), cell};
    items_.push_back(item);
  } else {
    items_[pile.item].value += item.value;
  }
}

void Items::add_to_counter(const Item& item, const Record& record, std::uint64_t cell) {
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

void Items::flush(CounterCell& counter) {
  if (!std::exchange(counter.is_filled, false)) return;
  const auto& [least, greatest, last] = counter.records;
  const auto add = [this](const Record& record) {
    keep(item_of(record, record.time, record.time), record);
  };
  if (least.time() != last.time()) add(least.view());
  if (greatest.time() != last.time() && greatest.time() != least.time()) add(greatest.view());
  add(last.view());
}

void Items::sort() {
  // Spans come as they end, so of two with the same times the later is the outer.
  const auto is_span = [this](const Item& item) {
    const EventType* const type = tables_.types()[item.type].type;
    return type != nullptr && type->kind == Kind::end;
  };
  const auto others = std::stable_partition(items_.begin(), items_.end(), is_span);
  std::reverse(items_.begin(), others);
  std::ranges::stable_sort(items_, comes_before);
}

std::optional<std::size_t> Items::find(const Item& wanted, std::size_t among) {
  const auto end = items_.begin() + static_cast<std::ptrdiff_t>(among);
  for (auto item = std::ranges::lower_bound(items_.begin(), end, wanted.start, {}, &Item::start);
       item != end && item->start == wanted.start; ++item) {
    if (item->type == wanted.type && item->thread == wanted.thread && item->end == wanted.end) {
      return static_cast<std::size_t>(item - items_.begin());
    }
  }
  return std::nullopt;
}

std::vector<std::size_t> Items::finish(const std::vector<state::Interval>& spans) {
  for (auto& [key, counter] : counters_) flush(counter);
  sort();

  const std::size_t sorted = items_.size();
  std::vector<Item> wanted;
  for (const state::Interval& span : spans) {
    const Item& item = wanted.emplace_back(item_of(*span.record, span.from, span.until));
    if (!find(item, sorted)) keep(item, *span.record);
  }
  const auto added = items_.begin() + static_cast<std::ptrdiff_t>(sorted);
  std::stable_sort(added, items_.end(), comes_before);
  std::inplace_merge(items_.begin(), added, items_.end(), comes_before);

  std::vector<std::size_t> places;
  places.reserve(spans.size());
  for (const Item& item : wanted) places.push_back(find(item, items_.size()).value_or(0));
  return places;
}

}  // namespace lookback::output::report
