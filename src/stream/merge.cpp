#include "stream/merge.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <limits>
#include <tuple>
#include <utility>

namespace lookback::stream {
namespace {

class Merge final : public BatchSource {
 public:
  explicit Merge(std::vector<std::unique_ptr<Source>> sources) {
    for (auto& source : sources) inputs_.push_back({in_batches(std::move(source))});
  }

  // A batch ends where that of an input does, since reading that input again ends its records.
  Batch next_batch() override {
    if (!std::exchange(started_, true)) start();
    if (!heap_.empty() && heap_.front().input->rest.empty()) refill_top();
    if (heap_.empty()) return {};
    if (top_stays_ahead()) return std::exchange(heap_.front().input->rest, {});
    std::size_t count = 0;
    while (count < batch_.size()) {
      Input& input = *heap_.front().input;
      batch_[count++] = input.rest.front();
      input.rest = input.rest.subspan(1);
      if (input.rest.empty()) break;
      sink_from_top({input.rest.front().time, &input});
    }
    return {batch_.data(), count};
  }

  [[nodiscard]] std::vector<std::string> damage() const override {
    std::vector<std::string> all;
    for (const Input& input : inputs_) append(all, input.source->damage());
    return all;
  }

  [[nodiscard]] Fates fates() const override {
    Fates all;
    for (const Input& input : inputs_) all.merge(input.source->fates());
    return all;
  }

  std::optional<Extent> extent() override {
    std::optional<Extent> whole;
    for (const Input& input : inputs_) widen(whole, input.source->extent());
    return whole;
  }

  void skip_to(Time time) override {
    for (const Input& input : inputs_) input.source->skip_to(time);
  }

  void narrow_to(const Interest& interest) override {
    for (const Input& input : inputs_) input.source->narrow_to(interest);
  }

 private:
  struct Input {
    std::unique_ptr<BatchSource> source;
    Batch rest{};
  };
  // The time of the input's next record is repeated, so that comparing follows no pointer.
  struct Head {
    Time time;
    Input* input;
  };

  static bool before(const Head& a, const Head& b) {
    if (a.time != b.time) [[likely]] {
      return a.time < b.time;
    }
    return wins_tie(a.input, b.input);
  }

  [[gnu::noinline]] static bool wins_tie(const Input* a, const Input* b) {
    return a < b ? !comes_before(b->rest.front(), a->rest.front())
                 : comes_before(a->rest.front(), b->rest.front());
  }

  void start() {
    for (Input& input : inputs_) {
      input.rest = input.source->next_batch();
      if (!input.rest.empty()) heap_.push_back({input.rest.front().time, &input});
    }
    std::sort(heap_.begin(), heap_.end(), before);  // a sorted range is a heap
  }

  void refill_top() {
    Input& input = *heap_.front().input;
    input.rest = input.source->next_batch();
    if (!input.rest.empty()) return sink_from_top({input.rest.front().time, &input});
    const Head last = heap_.back();
    heap_.pop_back();
    if (!heap_.empty()) sink_from_top(last);
  }

  // If so, the rest of its batch is passed on without a copy.
  [[nodiscard]] bool top_stays_ahead() const {
    const Time last = heap_.front().input->rest.back().time;
    return (heap_.size() < 2 || last < heap_[1].time) && (heap_.size() < 3 || last < heap_[2].time);
  }

  // Replaces the top in one pass, which ends at once while one input stays ahead of the rest.
  [[gnu::always_inline]] void sink_from_top(Head head) {
    const std::size_t size = heap_.size();
    std::size_t hole = 0;
    for (std::size_t child = 1; child < size; child = 2 * hole + 1) {
      if (child + 1 < size && before(heap_[child + 1], heap_[child])) ++child;
      if (!before(heap_[child], head)) break;
      heap_[hole] = heap_[child];
      hole = child;
    }
    heap_[hole] = head;
  }

  std::vector<Input> inputs_;
  std::vector<Head> heap_;
  std::array<Record, kBatchSize> batch_;
  bool started_ = false;
};

}  // namespace

std::uint64_t tie_rank(const Record& record) {
  if (record.seq) return *record.seq + 1;
  if (record.type->kind == Kind::lost && loss_of(record).until <= record.time) return 0;
  return std::numeric_limits<std::uint64_t>::max();
}

bool comes_before(const Record& a, const Record& b) {
  if (a.time != b.time) return a.time < b.time;
  return std::tuple(a.origin->pid, a.origin->tid, tie_rank(a)) <
         std::tuple(b.origin->pid, b.origin->tid, tie_rank(b));
}

void widen(std::optional<Source::Extent>& extent, const std::optional<Source::Extent>& other) {
  if (!other) return;
  extent = extent ? Source::Extent{std::min(extent->first, other->first),
                                   std::max(extent->last, other->last)}
                  : *other;
}

std::unique_ptr<BatchSource> merge(std::vector<std::unique_ptr<Source>> sources) {
  if (sources.size() == 1) return in_batches(std::move(sources.front()));
  return std::make_unique<Merge>(std::move(sources));
}

}  // namespace lookback::stream
