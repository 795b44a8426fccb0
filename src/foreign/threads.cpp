#include "foreign/threads.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <utility>

#include "foreign/wire.hpp"
#include "model/builtin.hpp"

#include <lookback/value.hpp>

namespace lookback::foreign {
namespace {

using model::SchedState;

bool is_kernel_loss(const Record& record) {
  return record.type->kind == Kind::lost && record.origin->channel == kKernelTraceChannel;
}

class ThreadFinder final : public Source {
 public:
  ThreadFinder(std::unique_ptr<Source> source, std::string_view kernel_release, Survey survey)
      : source_(std::move(source)), tracker_(kernel_release), survey_(std::move(survey)) {}

  const Record* next() override {
    if (!changes_.empty()) return next_change();
    if (std::exchange(owes_blind_spot_, false)) return &blind_spot_->record();
    const Record* const record = source_->next();
    if (record == nullptr) return nullptr;
    if (is_kernel_loss(*record)) note_kernel_loss(*record);
    if (record->type->kind == Kind::lost) return record;

    const ThreadEvent event = thread_event_of(*record);
    const LifeTracker::Step step = tracker_.take(event, record->time);
    record_ = *record;
    origin_ = *record->origin;
    record_.origin = &origin_;
    identify(origin_, step.own, event);
    queue_changes(event, step);
    return &record_;
  }

  [[nodiscard]] std::vector<std::string> damage() const override { return source_->damage(); }
  std::optional<Extent> extent() override { return source_->extent(); }

 private:
  struct Change {
    const Life* life;
    std::optional<SchedState> state;  // nothing for its exit
    std::uint32_t cpu;
  };

  void identify(Origin& origin, const Life* life, const ThreadEvent& event) const {
    origin.pid = event.own.pid;
    origin.thread = event.own.name;
    if (life != nullptr) {
      origin.tid = life->tid;
      origin.thread = life->name;
      // A program's event keeps the pid that it has, since two containers may have the same tids.
      // A trace that is still being written has more lives now than its survey had.
      if (event.is_kernel || origin.pid == 0) {
        origin.pid =
            (life->number < survey_.lives.size() ? survey_.lives[life->number] : *life).pid;
      }
    }
    if (const Life* const leader = tracker_.find(origin.pid);
        origin.process.empty() && leader != nullptr) {
      origin.process = leader->name;
    }
  }

  void queue_changes(const ThreadEvent& event, const LifeTracker::Step& step) {
    for (; ends_ < survey_.ends.size() && survey_.ends[ends_].record <= tracker_.record();
         ++ends_) {
      changes_.push_back({&survey_.lives[survey_.ends[ends_].life], std::nullopt, event.cpu});
    }
    if (event.role != Role::switches) return;
    has_states_ = true;
    const bool is_runnable = tracker_.states().is_runnable(event.state);
    queue_state(step.own, is_runnable ? SchedState::preempted : SchedState::blocked, event.cpu);
    queue_state(step.next, SchedState::running, event.cpu);
  }

  void queue_state(const Life* life, SchedState state, std::uint32_t cpu) {
    const auto is_its_exit = [life](const Change& change) {
      return !change.state && change.life->number == life->number;
    };
    if (life == nullptr || std::ranges::any_of(changes_, is_its_exit)) return;
    changes_.push_back({life, state, cpu});
  }

  // Switches may be among what was lost. The analyses learn that from a loss beside the states,
  // which counts nothing since the first one has.
  void note_kernel_loss(const Record& lost) {
    Loss loss = loss_of(lost);
    tracker_.take_kernel_loss(loss);
    if (!has_states_) return;
    loss.count = 0;
    origin_ = {.channel = std::string(model::kKernelChannel)};
    blind_spot_.emplace(&origin_, lost.time, loss);
    owes_blind_spot_ = true;
  }

  const Record* next_change() {
    const Change change = changes_.front();
    changes_.pop_front();
    origin_ = {.channel = std::string(model::kKernelChannel)};
    identify(origin_, change.life, {.is_kernel = true});
    record_ = {.type = &model::exit_type(), .origin = &origin_, .time = record_.time};
    if (change.state) {
      base::store(base::store(state_fields_.data(), *change.state),
                  static_cast<std::uint16_t>(change.cpu));
      record_.type = &model::sched_type();
      record_.fields = state_fields_;
    }
    return &record_;
  }

  std::unique_ptr<Source> source_;
  LifeTracker tracker_;
  Survey survey_;
  std::size_t ends_ = 0;  // how many of the survey's have been queued
  bool has_states_ = false;

  Record record_;
  Origin origin_;

  std::deque<Change> changes_;  // due before the next event
  std::array<std::byte, sizeof(SchedState) + sizeof(std::uint16_t)> state_fields_{};
  std::optional<model::LossRecord> blind_spot_;
  bool owes_blind_spot_ = false;
};

}  // namespace

Survey survey_threads(Source& source, std::string_view kernel_release) {
  LifeTracker tracker(kernel_release);
  while (const Record* const record = source.next()) {
    if (is_kernel_loss(*record)) tracker.take_kernel_loss(loss_of(*record));
    if (record->type->kind != Kind::lost) tracker.take(thread_event_of(*record), record->time);
  }
  return std::move(tracker).finish();
}

std::unique_ptr<Source> find_threads(std::unique_ptr<Source> source,
                                     std::string_view kernel_release, Survey survey) {
  return std::make_unique<ThreadFinder>(std::move(source), kernel_release, std::move(survey));
}

}  // namespace lookback::foreign
