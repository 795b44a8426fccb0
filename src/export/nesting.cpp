#include "export/nesting.hpp"

#include <algorithm>

#include "model/keys.hpp"
#include "model/profiling.hpp"

namespace lookback::exporting {
namespace {

constexpr std::size_t kMaxDepth = 64;
constexpr std::size_t kMaxThreads = 32768;

}  // namespace

std::size_t Nesting::track(const Record& record) {
  const std::uint64_t thread = model::thread_key(record);
  if (last_stack_ == nullptr || thread != last_thread_) {
    if (open_.size() >= kMaxThreads) {
      std::erase_if(open_, [](const auto& entry) { return entry.second.empty(); });
      if (open_.size() >= kMaxThreads / 2) open_.clear();
    }
    last_thread_ = thread;
    last_stack_ = &open_[thread];
  }
  Stack& stack = *last_stack_;
  const EventType& type = *record.type;
  // Ends may be among the lost, and would otherwise indent all that follows.
  if (type.kind == Kind::lost && !model::is_from_kernel(record)) stack.clear();
  const std::size_t depth = stack.size();
  if (type.pairing != Pairing::thread) return depth;

  const auto number = static_cast<std::uint32_t>(record.span);
  if (type.kind == Kind::begin) {
    if (depth < kMaxDepth) stack.push_back(number);
    return depth;
  }
  // An end also closes the spans inside it, which were left by longjmp.
  const auto begin = std::find(stack.rbegin(), stack.rend(), number);
  if (begin != stack.rend()) stack.erase(std::next(begin).base(), stack.end());
  return stack.size();
}

}  // namespace lookback::exporting
