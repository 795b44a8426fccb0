#include "model/spans.hpp"

#include <algorithm>
#include <functional>
#include <unordered_map>
#include <vector>

#include "model/bytes.hpp"

#include "model/profiling.hpp"

namespace lookback::model {
namespace {

constexpr std::size_t kMaxOpen = std::size_t{1} << 17;  // of each kind of pairing
constexpr std::size_t kMaxOpenPerThread = 4096;
constexpr std::size_t kMaxLossyProcesses = std::size_t{1} << 15;

// How far in time each process's losses reach.
class LossHorizon {
 public:
  void note(const Record& lost) {
    if (until_.size() >= kMaxLossyProcesses) {
      for (const auto& [pid, until] : until_) everyone_ = std::max(everyone_, until);
      until_.clear();
    }
    // Another tool's trace may not say whose records were lost.
    const std::uint32_t pid = lost.origin->pid;
    Time& until = pid == 0 ? everyone_ : until_.try_emplace(pid, Time::min()).first->second;
    until = std::max({until, lost.time, loss_of(lost).until});
  }

  [[nodiscard]] bool lost_since(std::uint32_t pid, Time time) const {
    if (everyone_ >= time) return true;
    if (until_.empty()) return false;
    const auto found = until_.find(pid);
    return found != until_.end() && found->second >= time;
  }

 private:
  std::unordered_map<std::uint32_t, Time> until_;
  Time everyone_ = Time::min();
};

Time median(std::vector<Time> times) {
  const auto middle = times.begin() + static_cast<std::ptrdiff_t>(times.size() / 2);
  std::nth_element(times.begin(), middle, times.end());
  return *middle;
}

// Spans of Pairing::thread. A thread doesn't repeat a number, so a loss inside a span is harmless.
class ThreadSpans {
 public:
  void begin(const Record& record) {
    if (count_ >= kMaxOpen || stacks_.size() >= kMaxOpen / 4) forget_older_half();
    Stack& stack = stack_of(*record.origin);
    if (stack.size() >= kMaxOpenPerThread) forget_middle(stack);
    stack.push_back({record.type, record.span, record.time, record.seq});
    ++count_;
  }

  std::optional<Time> end(const Record& record, const LossHorizon& losses) {
    if (stacks_.size() >= kMaxOpen / 4) forget_older_half();
    Stack& stack = stack_of(*record.origin);
    const auto found = std::find_if(stack.rbegin(), stack.rend(), [&record](const Open& open) {
      return open.number == record.span && same_text(open.type->name, record.type->name);
    });
    if (found == stack.rend()) return std::nullopt;
    const Open open = *found;
    stack.erase(std::next(found).base());
    --count_;
    if (may_be_renumbered(open, record) && losses.lost_since(record.origin->pid, open.time)) {
      return std::nullopt;
    }
    return open.time;
  }

 private:
  struct Open {
    const EventType* type;
    std::uint64_t number;
    Time time;
    std::optional<std::uint64_t> seq;
  };
  using Stack = std::vector<Open>;

  // Numbers do repeat when the count wraps, or restarts in a new thread that has the same tid.
  static bool may_be_renumbered(const Open& open, const Record& end) {
    return open.seq && end.seq && (*end.seq <= *open.seq || (*end.seq - *open.seq) >> 32 != 0);
  }

  Stack& stack_of(const Origin& origin) {
    const std::uint64_t thread = std::uint64_t{origin.pid} << 32 | origin.tid;
    if (last_stack_ == nullptr || thread != last_thread_) {
      last_thread_ = thread;
      last_stack_ = &stacks_[thread];
    }
    return *last_stack_;
  }

  // The outermost and the newest may yet end; those between were most likely left by longjmp.
  void forget_middle(Stack& stack) {
    const auto quarter = static_cast<std::ptrdiff_t>(stack.size() / 4);
    count_ -= stack.size();
    stack.erase(stack.begin() + quarter, stack.end() - quarter);
    count_ += stack.size();
  }

  void forget_older_half() {
    last_stack_ = nullptr;
    drop_empty_stacks();
    if (count_ < kMaxOpen && stacks_.size() < kMaxOpen / 8) return;

    std::vector<Time> times;
    for (const auto& [thread, stack] : stacks_) {
      for (const Open& open : stack) times.push_back(open.time);
    }
    const Time limit = median(std::move(times));
    for (auto& [thread, stack] : stacks_) {
      count_ -= std::erase_if(stack, [limit](const Open& open) { return open.time <= limit; });
      stack.shrink_to_fit();
    }
    drop_empty_stacks();
  }

  void drop_empty_stacks() {
    std::erase_if(stacks_, [](const auto& entry) { return entry.second.empty(); });
  }

  std::unordered_map<std::uint64_t, Stack> stacks_;
  std::size_t count_ = 0;
  std::uint64_t last_thread_ = 0;
  Stack* last_stack_ = nullptr;
};

// Spans of Pairing::id. Programs reuse ids, so a loss may hide an end and the next begin.
class IdSpans {
 public:
  void begin(const Record& record) {
    if (open_.size() >= kMaxOpen) forget_older_half();
    open_[key_of(record)] = record.time;
  }

  std::optional<Time> end(const Record& record, const LossHorizon& losses) {
    const auto node = open_.extract(key_of(record));
    if (node.empty() || losses.lost_since(record.origin->pid, node.mapped())) return std::nullopt;
    return node.mapped();
  }

 private:
  struct Key {
    std::uint32_t pid;
    std::uint64_t id;
    std::string_view name;  // of an interned type

    bool operator==(const Key&) const = default;
  };
  struct Hash {
    std::size_t operator()(const Key& key) const {
      return (std::hash<std::string_view>{}(key.name) ^ key.id) + (std::size_t{key.pid} << 32);
    }
  };

  static Key key_of(const Record& record) {
    return {record.origin->pid, record.span, record.type->name};
  }

  void forget_older_half() {
    std::vector<Time> times;
    times.reserve(open_.size());
    for (const auto& [key, time] : open_) times.push_back(time);
    const Time limit = median(std::move(times));
    std::erase_if(open_, [limit](const auto& entry) { return entry.second <= limit; });
  }

  std::unordered_map<Key, Time, Hash> open_;
};

bool matters_to_spans(Kind kind) {
  return kind == Kind::begin || kind == Kind::end || kind == Kind::lost;
}

class PairedSource final : public Source {
 public:
  explicit PairedSource(std::unique_ptr<Source> source) : source_(std::move(source)) {}

  const Record* next() override {
    const Record* record = source_->next();
    if (record == nullptr || !matters_to_spans(record->type->kind)) return record;
    copy_ = *record;
    pairer_.observe(copy_);
    return &copy_;
  }
  [[nodiscard]] std::vector<std::string> damage() const override { return source_->damage(); }
  std::optional<Extent> extent() override { return source_->extent(); }
  void skip_to(Time time) override { source_->skip_to(time); }

 private:
  std::unique_ptr<Source> source_;
  SpanPairer pairer_;
  Record copy_;
};

}  // namespace

class SpanPairer::OpenSpans {
 public:
  void observe(Record& record) {
    if (record.type->kind == Kind::lost) {
      if (!is_from_kernel(record)) losses_.note(record);
    } else if (record.type->pairing == Pairing::thread) {
      pair(by_thread_, record);
    } else if (record.type->pairing == Pairing::id) {
      pair(by_id_, record);
    }
  }

 private:
  template <typename Spans>
  void pair(Spans& spans, Record& record) {
    if (record.type->kind == Kind::begin) {
      spans.begin(record);
    } else if (const std::optional<Time> begun = spans.end(record, losses_)) {
      std::int64_t length = 0;
      if (!__builtin_sub_overflow(nanoseconds_of(record.time), nanoseconds_of(*begun), &length) &&
          length >= 0) {
        record.duration = Duration(length);
      }
    }
  }

  LossHorizon losses_;
  ThreadSpans by_thread_;
  IdSpans by_id_;
};

SpanPairer::SpanPairer() : open_(std::make_unique<OpenSpans>()) {}
SpanPairer::SpanPairer(SpanPairer&& other) noexcept = default;
SpanPairer& SpanPairer::operator=(SpanPairer&& other) noexcept = default;
SpanPairer::~SpanPairer() = default;

void SpanPairer::observe(Record& record) {
  if (matters_to_spans(record.type->kind)) open_->observe(record);
}

std::unique_ptr<Source> pair_spans(std::unique_ptr<Source> source) {
  return std::make_unique<PairedSource>(std::move(source));
}

}  // namespace lookback::model
