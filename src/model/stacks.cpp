#include "model/stacks.hpp"

#include <algorithm>
#include <string>
#include <unordered_set>

#include "base/hash.hpp"

namespace lookback {
namespace {

struct FrameHash {
  std::size_t operator()(const Frame& frame) const {
    return std::hash<std::string_view>{}(frame.function) * 31 + frame.offset;
  }
};

class FrameRegistry {
 public:
  const Frame& intern(Frame frame) {
    const std::scoped_lock lock(mutex_);
    if (const auto known = frames_.find(frame); known != frames_.end()) return *known;
    for (std::string_view* text : {&frame.function, &frame.file, &frame.module, &frame.build_id}) {
      *text = *texts_.emplace(*text).first;
    }
    return *frames_.insert(frame).first;
  }

 private:
  std::mutex mutex_;
  std::unordered_set<std::string> texts_;
  std::unordered_set<Frame, FrameHash> frames_;
};

}  // namespace

const Frame& intern(const Frame& frame) {
  // Never destroyed: static destructors and other threads may still hold frames at exit.
  static auto* const registry = new FrameRegistry;
  return registry->intern(frame);
}

const Stack& intern(const Stack& stack) { return *model::lasting_stacks().add(stack); }

namespace model {

std::vector<const Frame*> frames_of(const Stack* stack) {
  constexpr std::size_t kUsualMost = 64;
  std::vector<const Frame*> frames;
  frames.reserve(stack != nullptr ? kUsualMost : 0);
  for (; stack != nullptr; stack = stack->caller) frames.push_back(stack->frame);
  return frames;
}

StackPool& lasting_stacks() {
  static auto* const pool = new StackPool;
  return *pool;
}

const Stack* StackPool::add(Stack stack) {
  if (stack.caller != nullptr) stack.truncated = stack.caller->truncated;
  const std::scoped_lock lock(mutex_);
  if (stacks_.size() >= slots_.size() / 2) grow();
  std::uint32_t& slot = slot_of(stack);
  if (slot == 0) {
    stacks_.push_back(stack);
    slot = static_cast<std::uint32_t>(stacks_.size());
  }
  return &stacks_[slot - 1];
}

const Stack* StackPool::add(Frames frames, bool truncated) {
  const Stack* stack = nullptr;
  for (std::size_t at = frames.size(); at > 0; --at)
    stack = add({frames[at - 1], stack, truncated});
  return stack;
}

const Stack* StackPool::copy(const Stack* stack) {
  return stack != nullptr ? add(frames_of(stack), stack->truncated) : nullptr;
}

std::uint32_t& StackPool::slot_of(const Stack& stack) {
  for (std::size_t at = base::hash_of(stack.frame, stack.caller);; ++at) {
    std::uint32_t& slot = slots_[at & (slots_.size() - 1)];
    if (slot == 0) return slot;
    const Stack& known = stacks_[slot - 1];
    if (known.frame == stack.frame && known.caller == stack.caller &&
        known.truncated == stack.truncated) {
      return slot;
    }
  }
}

void StackPool::grow() {
  slots_.assign(std::max<std::size_t>(2 * slots_.size(), 256), 0);
  std::uint32_t place = 0;
  for (const Stack& stack : stacks_) slot_of(stack) = ++place;
}

const Stack* PassingStack::set(Frames frames, bool truncated) {
  if (frames.empty()) return nullptr;
  stacks_.resize(frames.size());
  for (std::size_t at = 0; at < frames.size(); ++at) {
    stacks_[at] = {frames[at], at + 1 < frames.size() ? &stacks_[at + 1] : nullptr, truncated};
  }
  return stacks_.data();
}

}  // namespace model
}  // namespace lookback
