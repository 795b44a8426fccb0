#include "model/merge.hpp"

#include <algorithm>
#include <iterator>
#include <limits>
#include <tuple>

namespace lookback::model {
namespace {

class Merge final : public Source {
 public:
  explicit Merge(std::vector<std::unique_ptr<Source>> sources) : sources_(std::move(sources)) {}

  const Record* next() override {
    if (!started_) [[unlikely]] {
      start();
    } else if (!heap_.empty()) {
      advance_top();
    }
    return heap_.empty() ? nullptr : heap_.front().record;
  }

  [[nodiscard]] std::vector<std::string> damage() const override {
    std::vector<std::string> all;
    for (const auto& source : sources_) {
      std::vector<std::string> own = source->damage();
      std::move(own.begin(), own.end(), std::back_inserter(all));
    }
    return all;
  }

  std::optional<Extent> extent() override {
    std::optional<Extent> whole;
    for (const auto& source : sources_) widen(whole, source->extent());
    return whole;
  }

  void skip_to(Time time) override {
    for (const auto& source : sources_) source->skip_to(time);
  }

 private:
  // The next record of one source. The time is repeated so that comparing follows no pointer.
  struct Head {
    Time time;
    const Record* record;
    std::size_t source;
  };

  static bool before(const Head& a, const Head& b) {
    if (a.time != b.time) [[likely]] {
      return a.time < b.time;
    }
    return wins_tie(*a.record, *b.record, a.source < b.source);
  }

  // Apart, and without Head, so that a Head can stay in registers.
  [[gnu::noinline]] static bool wins_tie(const Record& a, const Record& b, bool earlier_source) {
    return earlier_source ? !comes_before(b, a) : comes_before(a, b);
  }

  [[gnu::noinline]] void start() {
    started_ = true;
    for (std::size_t i = 0; i < sources_.size(); ++i) {
      if (const Record* record = sources_[i]->next()) heap_.push_back({record->time, record, i});
    }
    std::sort(heap_.begin(), heap_.end(), before);  // a sorted range is a heap
  }

  // Replaces the top in one pass, which ends at once while one source stays ahead of the rest.
  void advance_top() {
    const std::size_t source = heap_.front().source;
    if (const Record* record = sources_[source]->next()) {
      sink_from_top({record->time, record, source});
      return;
    }
    const Head last = heap_.back();
    heap_.pop_back();
    if (!heap_.empty()) sink_from_top(last);
  }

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

  std::vector<std::unique_ptr<Source>> sources_;
  std::vector<Head> heap_;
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

std::unique_ptr<Source> merge(std::vector<std::unique_ptr<Source>> sources) {
  if (sources.size() == 1) return std::move(sources.front());
  return std::make_unique<Merge>(std::move(sources));
}

}  // namespace lookback::model
