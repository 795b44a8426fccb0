#include "output/loops.hpp"

#include <algorithm>

#include "base/bytes.hpp"
#include "model/keys.hpp"

namespace lookback::output {
namespace {

constexpr std::size_t kLongestLoop = 64;
constexpr std::size_t kMostHeld = 4 * kLongestLoop;
constexpr std::size_t kMostThreadsHeld = 256;

}  // namespace

bool Loops::Item::repeats(const Item& other) const {
  return stack == other.stack && fields == other.fields && turns == other.turns &&
         std::ranges::equal(body, other.body, &Item::repeats);
}

bool Loops::hold(const Record& branch) {
  auto thread = std::ranges::find_if(threads_, [&](const Thread& each) {
    return each.source == branch.source && model::same_origin(each.origin, *branch.origin);
  });
  if (thread == threads_.end()) {
    if (threads_.size() == kMostThreadsHeld) flush();
    thread = threads_.insert(threads_.begin(), {*branch.origin, branch.source});
  }
  Item& item = thread->items.emplace_back(Item{branch.time, branch.stack, {}});
  std::copy_n(branch.fields.begin(), item.fields.size(), item.fields.begin());
  while (fold_end_of(thread->items)) {
  }
  while (thread->items.size() > kMostHeld) print_oldest();
  return true;
}

// The last few items are either one more turn of the loop before them, or a second one of a new.
bool Loops::fold_end_of(std::deque<Item>& items) {
  auto tail = items.end();
  for (std::size_t size = 1; size <= kLongestLoop && size < items.size(); ++size) {
    Item& before = *std::prev(--tail);
    if (before.body.size() == size &&
        std::equal(tail, items.end(), before.body.begin(), std::mem_fn(&Item::repeats))) {
      ++before.turns;
      items.erase(tail, items.end());
      return true;
    }
    if (2 * size > items.size() || before.stack != items.back().stack) continue;
    const auto first = tail - static_cast<std::ptrdiff_t>(size);
    if (std::equal(first, tail, tail, std::mem_fn(&Item::repeats))) {
      Item loop{first->time, first->stack, first->fields, 2, {first, tail}};
      items.erase(first, items.end());
      items.push_back(std::move(loop));
      return true;
    }
  }
  return false;
}

void Loops::flush() {
  while (!threads_.empty()) print_oldest();
}

void Loops::print_oldest() {
  const auto oldest = std::ranges::min_element(
      threads_, {}, [](const Thread& thread) { return thread.items.front().time; });
  const Item item = std::move(oldest->items.front());
  oldest->items.pop_front();
  std::list<Thread> emptied;
  if (oldest->items.empty()) emptied.splice(emptied.end(), threads_, oldest);
  print(*oldest, item, 0);
}

void Loops::print(const Thread& thread, const Item& item, std::size_t depth) const {
  print_({.type = branch_type_,
          .origin = &thread.origin,
          .time = item.time,
          .fields = item.fields,
          .stack = item.stack,
          .source = thread.source},
         depth, item.turns);
  for (const Item& inner : item.body) print(thread, inner, depth + 1);
}

}  // namespace lookback::output
