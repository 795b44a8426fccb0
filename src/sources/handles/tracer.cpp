#include <lookback/tracer.hpp>

#include <algorithm>
#include <mutex>
#include <utility>

#include <fmt/format.h>

#include "sources/handles/claims.hpp"
#include "sources/handles/record_source.hpp"
#include "sources/handles/slots.hpp"

namespace lookback {

class Tracer::State {
 public:
  State(std::string_view kind, TracerTarget target, TracerBuffer buffer,
        const sources::SourceMaker& make_source)
      : memory_(buffer),
        claim_(kind, target),
        threshold_(buffer.threshold),
        on_threshold_(std::move(buffer.on_threshold)),
        pump_([this] { hold(); }) {
    const std::scoped_lock lock(mutex_);
    source_ = make_source(pump_);
    source_->set_running(true);
  }

  // Takes in what is new, and keeps other threads out while the result lasts.
  std::unique_lock<std::recursive_mutex> hold() {
    std::unique_lock lock(mutex_);
    if (source_ && !in_callback_) {
      std::vector<TracerRecord> records;
      overflowed_ += source_->collect(records);
      for (const TracerRecord& record : records) append(record);
    }
    return lock;
  }

  // These need hold().

  [[nodiscard]] std::span<TracerRecord> slots() const { return memory_.all(); }
  [[nodiscard]] std::size_t index() const { return index_; }
  [[nodiscard]] std::uint64_t overflowed() const { return overflowed_; }
  [[nodiscard]] bool in_callback() const { return in_callback_; }
  [[nodiscard]] sources::RecordSource& source() const { return *source_; }

  void append(const TracerRecord& record) {
    if (index_ == slots().size()) {
      ++overflowed_;
      return;
    }
    slots()[index_++] = record;
    if (threshold_ == 0 && index_ == slots().size()) {
      index_ = 0;
      has_wrapped_ = true;
    } else if (index_ == threshold_ && !in_callback_) {
      call_back();
    }
  }

  [[nodiscard]] std::vector<TracerRecord> oldest_first() const {
    const auto filled = has_wrapped_ ? slots() : slots().first(index_);
    std::vector<TracerRecord> records(filled.size());
    std::rotate_copy(filled.begin(), filled.begin() + static_cast<std::ptrdiff_t>(index_),
                     filled.end(), records.begin());
    return records;
  }

  void reset() {
    index_ = 0;
    has_wrapped_ = false;
  }

  void clear() {
    reset();
    std::fill(slots().begin(), slots().end(), TracerRecord{});
    overflowed_ = 0;
  }

 private:
  void call_back() noexcept {
    in_callback_ = true;
    Tracer borrowed(this, /*owns=*/false);
    on_threshold_(borrowed);
    in_callback_ = false;
  }

  sources::Slots memory_;
  sources::Claim claim_;
  std::size_t threshold_;
  std::function<void(Tracer&)> on_threshold_;
  std::recursive_mutex mutex_;
  std::unique_ptr<sources::RecordSource> source_;
  std::size_t index_ = 0;
  bool has_wrapped_ = false;
  bool in_callback_ = false;
  std::uint64_t overflowed_ = 0;
  sources::Pump pump_;  // last, so that its thread ends first
};

Tracer sources::start_tracer(std::string_view kind, TracerTarget target, TracerBuffer buffer,
                             const SourceMaker& make_source) {
  return {new Tracer::State(kind, target, std::move(buffer), make_source), /*owns=*/true};
}

Tracer::Tracer(Tracer&& other) noexcept
    : state_(std::exchange(other.state_, nullptr)), owns_(other.owns_) {}

Tracer& Tracer::operator=(Tracer&& other) noexcept {
  Tracer taken(std::move(other));
  std::swap(state_, taken.state_);
  std::swap(owns_, taken.owns_);
  return *this;
}

Tracer::~Tracer() {
  if (owns_) delete state_;
}

Tracer::State& Tracer::state() const {
  if (state_ == nullptr) throw UsageError("this handle has no tracer: it was released or moved");
  return *state_;
}

std::size_t Tracer::index() const {
  const auto held = state().hold();
  return state_->index();
}

std::size_t Tracer::end() const { return state().slots().size(); }

TracerRecord Tracer::at(std::size_t slot) const {
  const auto held = state().hold();
  if (slot >= end()) {
    throw UsageError(fmt::format("slot {} is beyond the {} of the tracer's buffer", slot, end()));
  }
  return state_->slots()[slot];
}

std::uint64_t Tracer::overflowed() const {
  const auto held = state().hold();
  return state_->overflowed();
}

std::vector<TracerRecord> Tracer::drain() {
  const auto held = state().hold();
  std::vector<TracerRecord> records = state_->oldest_first();
  state_->reset();
  return records;
}

void Tracer::write(const TracerRecord& record) {
  const auto held = state().hold();
  state_->append(record);
}

void Tracer::reset() {
  const auto held = state().hold();
  state_->reset();
}

void Tracer::clear() {
  const auto held = state().hold();
  state_->clear();
}

void Tracer::pause() {
  const auto held = state().hold();
  state_->source().set_running(false);
  state_->hold();
}

void Tracer::resume() {
  const auto held = state().hold();
  state_->source().set_running(true);
}

std::uint64_t Tracer::period() const {
  const auto held = state().hold();
  return state_->source().period();
}

void Tracer::set_period(std::uint64_t period) {
  const auto held = state().hold();
  state_->source().set_period(period);
}

void Tracer::release() {
  if (state_ == nullptr) return;
  if (const auto held = state_->hold(); state_->in_callback()) {
    throw UsageError("a tracer can't be released from its own threshold function");
  }
  pause();
  *this = Tracer();
}

}  // namespace lookback
