#include "output/report/tables.hpp"

#include "base/bytes.hpp"
#include "model/builtin.hpp"
#include "model/keys.hpp"
#include "model/views.hpp"

namespace lookback::output::report {

std::uint32_t Tables::type_of(const Record& record) {
  const EventType& type = *record.type;
  std::string_view variant;
  if (model::role_of(type) != model::Role::none) {
    if (const auto change = model::switch_of(record)) variant = model::name_of_state(change->state);
    if (const auto sample = model::sample_of(record)) variant = sample->event;
    if (const auto wait = model::wait_begin_of(record)) variant = model::name_of_wait(wait->kind);
  }
  if (type.index >= variants_.size()) variants_.resize(std::size_t{type.index} + 1);
  std::vector<std::uint32_t>& known = variants_[type.index];
  for (const std::uint32_t number : known) {
    if (types_[number].variant == variant) return number;
  }
  types_.push_back({&type, std::string(variant)});
  return known.emplace_back(static_cast<std::uint32_t>(types_.size() - 1));
}

std::uint32_t Tables::thread_of(const Record& record) {
  const Origin& origin = *record.origin;
  const auto [entry, is_new] = thread_numbers_.try_emplace(
      model::thread_key(record), static_cast<std::uint32_t>(threads_.size()));
  if (is_new) {
    const auto process = process_numbers_.try_emplace(
        model::process_key(record), static_cast<std::uint32_t>(process_numbers_.size()));
    threads_.push_back({origin, record.source, process.first->second});
  }
  // The latest name counts, since a thread is born with its parent's.
  Thread& thread = threads_[entry->second];
  if (!origin.thread.empty() && !model::same_origin(thread.origin, origin)) thread.origin = origin;
  return entry->second;
}

std::uint32_t Tables::stack_of(const Stack* stack) {
  if (stack == nullptr) return 0;
  std::vector<const Stack*> unknown;
  for (; !stack_numbers_.contains(stack); stack = stack->caller) unknown.push_back(stack);
  std::uint32_t number = stack_numbers_[stack];
  for (; !unknown.empty(); unknown.pop_back()) {
    calls_.push_back({unknown.back()->frame, number});
    number = stack_numbers_[unknown.back()] = static_cast<std::uint32_t>(calls_.size());
  }
  return number;
}

}  // namespace lookback::output::report
