#include <lookback/stack.hpp>

#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <unordered_set>

namespace lookback {
namespace {

struct FrameHash {
  std::size_t operator()(const Frame& frame) const {
    return std::hash<std::string_view>{}(frame.function) * 31 + frame.offset;
  }
};

struct StackHash {
  std::size_t operator()(const Stack& stack) const {
    const std::hash<const void*> hash;
    return hash(stack.frame) * 0x9E37'79B9'7F4A'7C15 + hash(stack.caller);
  }
};

struct SameStack {
  bool operator()(const Stack& a, const Stack& b) const {
    return a.frame == b.frame && a.caller == b.caller && a.truncated == b.truncated;
  }
};

class StackRegistry {
 public:
  const Frame& intern(Frame frame) {
    const std::scoped_lock lock(mutex_);
    if (const auto known = frames_.find(frame); known != frames_.end()) return *known;
    for (std::string_view* text : {&frame.function, &frame.file, &frame.module, &frame.build_id}) {
      *text = keep(*text);
    }
    return *frames_.insert(frame).first;
  }

  const Stack& intern(Stack stack) {
    if (stack.caller != nullptr) stack.truncated = stack.caller->truncated;
    const std::scoped_lock lock(mutex_);
    return *stacks_.insert(stack).first;
  }

 private:
  std::string_view keep(std::string_view text) {
    if (const auto known = texts_.find(text); known != texts_.end()) return *known;
    return *texts_.insert(storage_.emplace_back(text)).first;
  }

  std::mutex mutex_;
  std::deque<std::string> storage_;
  std::unordered_set<std::string_view> texts_;
  std::unordered_set<Frame, FrameHash> frames_;
  std::unordered_set<Stack, StackHash, SameStack> stacks_;
};

StackRegistry& stack_registry() {
  // Never destroyed: static destructors and other threads may still hold stacks at exit.
  static auto* const registry = new StackRegistry;
  return *registry;
}

}  // namespace

const Frame& intern(const Frame& frame) { return stack_registry().intern(frame); }
const Stack& intern(const Stack& stack) { return stack_registry().intern(stack); }

}  // namespace lookback
