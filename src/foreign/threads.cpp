#include "foreign/threads.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <unordered_map>
#include <utility>

#include "foreign/wire.hpp"
#include "model/builtin.hpp"
#include "model/profiling.hpp"

namespace lookback::foreign {
namespace {

using model::SchedState;

// The first of `keys` that `values` has.
std::optional<Value> first_of(const Values& values, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (const std::optional<Value> value = values.find(key)) return value;
  }
  return std::nullopt;
}

std::uint32_t id_in(const Values& values, std::initializer_list<std::string_view> keys) {
  const std::optional<Value> value = first_of(values, keys);
  return value ? static_cast<std::uint32_t>(std::max<std::int64_t>(value->as_signed(), 0)) : 0;
}

std::string_view name_in(const Values& values, std::string_view key) {
  const std::optional<Value> value = values.find(key);
  return value && value->shape() == Shape::text ? value->as_text() : std::string_view();
}

class ThreadFinder final : public Source {
 public:
  explicit ThreadFinder(std::unique_ptr<Source> source) : source_(std::move(source)) {}

  const Record* next() override {
    if (!states_.empty()) return next_state();
    if (std::exchange(owes_blind_spot_, false)) return &blind_spot_->record();
    const Record* const record = source_->next();
    if (record == nullptr) return nullptr;
    const bool is_kernel = record->origin->channel == kKernelTraceChannel;
    if (record->type->kind == Kind::lost) {
      if (is_kernel) note_kernel_loss(*record);
      return record;
    }
    record_ = *record;
    identify(is_kernel);
    if (is_kernel) learn_from_kernel();
    return &record_;
  }

  [[nodiscard]] std::vector<std::string> damage() const override { return source_->damage(); }
  std::optional<Extent> extent() override { return source_->extent(); }

 private:
  struct Thread {
    std::uint32_t pid = 0;
    std::string name{};
  };
  struct State {
    std::uint32_t tid;
    SchedState state;
    std::uint32_t cpu;
  };

  void identify(bool is_kernel) {
    const Values context = context_of(record_);
    origin_ = *record_.origin;
    record_.origin = &origin_;
    cpu_ = id_in(context, {"cpu_id"});
    // The kernel's own ids come first, since sched_switch has those.
    origin_.tid = id_in(context, {"tid", "vtid"});
    if (const std::uint32_t pid = id_in(context, {"pid", "vpid"})) origin_.pid = pid;
    origin_.thread = name_in(context, "procname");
    if (is_kernel && origin_.tid == 0) {
      origin_.tid = is_switch() ? id_in(fields_of(record_), {"prev_tid", "prev_pid"}) : on_cpu();
    }
    if (origin_.tid != 0) learn(origin_.tid, origin_.pid, origin_.thread);
    if (is_kernel && is_switch()) {
      learn(origin_.tid, 0, name_in(fields_of(record_), "prev_comm"));
    }
    complete(origin_);
  }

  // The second spelling, and the keys that end in _pid, are those of `perf data convert`.
  [[nodiscard]] bool is_switch() const {
    return record_.type->name == "sched_switch" || record_.type->name == "sched:sched_switch";
  }

  [[nodiscard]] std::uint32_t on_cpu() const {
    const auto found = running_.find(cpu_);
    return found != running_.end() ? found->second : 0;
  }

  void learn(std::uint32_t tid, std::uint32_t pid, std::string_view name) {
    if (tid == 0) return;
    Thread& thread = threads_[tid];
    if (!name.empty()) thread.name = name;
    if (pid == 0 || std::exchange(thread.pid, pid) == pid) return;
    // Its state so far was given without its process, and so is not found under it.
    for (const auto& [cpu, running] : running_) {
      if (running == tid) states_.push_back({tid, SchedState::running, cpu});
    }
  }

  void complete(Origin& origin) const {
    if (const auto thread = threads_.find(origin.tid); thread != threads_.end()) {
      origin.pid = thread->second.pid;
      origin.thread = thread->second.name;
    }
    if (const auto first = threads_.find(origin.pid);
        origin.process.empty() && first != threads_.end()) {
      origin.process = first->second.name;
    }
  }

  void learn_from_kernel() {
    const Values fields = fields_of(record_);
    if (is_switch()) {
      take_switch(fields);
    } else if (record_.type->name == "lttng_statedump_process_state") {
      learn(id_in(fields, {"tid"}), id_in(fields, {"pid"}), name_in(fields, "name"));
    } else if (record_.type->name == "sched_process_fork") {
      learn(id_in(fields, {"child_tid"}), id_in(fields, {"child_pid"}),
            name_in(fields, "child_comm"));
    }
  }

  void take_switch(const Values& fields) {
    const std::optional<Value> state = fields.find("prev_state");
    if (!state) return;
    // Each way to sleep or to end has one of the low bits. A higher one, which differs between
    // kernels, marks a thread that was pre-empted.
    constexpr std::uint64_t kNotRunnable = 0xFF;
    const bool is_blocked = (state->as_unsigned() & kNotRunnable) != 0;
    const std::uint32_t previous = id_in(fields, {"prev_tid", "prev_pid"});
    const std::uint32_t next = id_in(fields, {"next_tid", "next_pid"});
    learn(next, 0, name_in(fields, "next_comm"));
    // Tid 0 is each CPU's idle task.
    if (previous != 0) {
      states_.push_back({previous, is_blocked ? SchedState::blocked : SchedState::preempted, cpu_});
    }
    if (next != 0) states_.push_back({next, SchedState::running, cpu_});
    if (record_.time >= blind_until_) running_[cpu_] = next;
    has_states_ = true;
  }

  // Switches may be among what was lost. The analyses learn that from a loss beside the states,
  // which counts nothing since the first one has.
  void note_kernel_loss(const Record& lost) {
    Loss loss = loss_of(lost);
    running_.clear();
    blind_until_ = std::max(blind_until_, loss.until);
    if (!has_states_) return;
    loss.count = 0;
    state_origin_ = {.channel = std::string(model::kKernelChannel)};
    blind_spot_.emplace(&state_origin_, lost.time, loss);
    owes_blind_spot_ = true;
  }

  const Record* next_state() {
    const State state = states_.front();
    states_.pop_front();
    state_origin_ = {.tid = state.tid, .channel = std::string(model::kKernelChannel)};
    complete(state_origin_);
    model::store(model::store(state_fields_.data(), state.state),
                 static_cast<std::uint16_t>(state.cpu));
    record_ = {.type = &model::sched_type(),
               .origin = &state_origin_,
               .time = record_.time,
               .fields = state_fields_};
    return &record_;
  }

  std::unique_ptr<Source> source_;
  std::unordered_map<std::uint32_t, Thread> threads_;
  std::unordered_map<std::uint32_t, std::uint32_t> running_;  // the tid on each CPU
  Time blind_until_ = Time::min();
  bool has_states_ = false;

  Record record_;
  Origin origin_;
  std::uint32_t cpu_ = 0;

  std::deque<State> states_;  // due before the next event
  Origin state_origin_;
  std::array<std::byte, sizeof(SchedState) + sizeof(std::uint16_t)> state_fields_{};
  std::optional<model::LossRecord> blind_spot_;
  bool owes_blind_spot_ = false;
};

}  // namespace

std::unique_ptr<Source> find_threads(std::unique_ptr<Source> source) {
  return std::make_unique<ThreadFinder>(std::move(source));
}

}  // namespace lookback::foreign
