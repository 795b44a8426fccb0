#include "buffer/history.hpp"

#include <algorithm>
#include <deque>
#include <set>

#include "buffer/kept_outliers.hpp"
#include "buffer/present.hpp"
#include "stream/merge.hpp"

namespace lookback::buffer {

class History::Sorted {
 public:
  explicit Sorted(LaneMerge& merge) {
    while (const Record* record = merge.next()) {
      if (is_derived(*record)) continue;
      if (origins_.empty() || origins_.back() != *record->origin)
        origins_.push_back(*record->origin);
      std::vector<std::byte>& bytes =
          payloads_.emplace_back(record->context.begin(), record->context.end());
      bytes.insert(bytes.end(), record->fields.begin(), record->fields.end());
      Record& copy = records_.emplace_back(*record);
      copy.origin = &origins_.back();
      copy.context = ByteView(bytes).first(record->context.size());
      copy.fields = ByteView(bytes).last(record->fields.size());
    }
    std::ranges::stable_sort(records_, {}, &Record::time);
  }

  const Record* next() { return taken_ < records_.size() ? &records_[taken_++] : nullptr; }

 private:
  std::deque<Origin> origins_;
  std::deque<std::vector<std::byte>> payloads_;
  std::vector<Record> records_;
  std::size_t taken_ = 0;
};

History::History(const Buffers& buffers, model::StackPool& stacks) : merge_(buffers, &stacks) {
  // The clock is read first, so that no record from before this time can be missed.
  const ring::Nanos now = ring::read_clock();
  const ring::Nanos epoch_offset = buffers.front()->identity().epoch_offset;
  std::vector<KeptOutliers> outliers;
  std::vector<PresentWaits> waits;
  for (const auto& buffer : buffers) {
    stream::Fate fate = fate_of(*buffer);
    if (fate.ending == stream::Ending::running) fate.alive_until = Time(now + epoch_offset);
    const std::size_t index = outliers.size();
    merge_.restore(index, outliers.emplace_back(*buffer, fate).take_parcels());
    waits.emplace_back(*buffer);
    update(fates_[buffer->identity().pid], std::move(fate));
  }
  merge_.look();
  // If writers lapped the first look, the second counts what it saw begun and could not copy.
  merge_.look();
  unread_ = std::make_unique<LaneMerge>(merge_);
  for (PresentWaits& each : waits) each.drop_ended();

  Inserts inserts = recorded_wait_begins();
  // A thread shows a wait until just after it has recorded it.
  std::set<std::pair<std::uint32_t, std::uint64_t>> recorded;
  for (const model::KeptRecord& begin : inserts)
    recorded.emplace(begin.view().origin->tid, begin.view().span);
  for (std::size_t index = 0; index < buffers.size(); ++index) {
    Buffer& buffer = *buffers[index];
    if (buffer.profile_area().cell_count() == 0) continue;
    Provenance provenance(buffer, epoch_offset, &stacks);
    outliers[index].visit(provenance, [&](const Record& note) { inserts.emplace_back(note); });
    if (has_called_exec(buffers, index)) continue;
    waits[index].visit(provenance, [&](const Record& begin) {
      if (!recorded.contains({begin.origin->tid, begin.span})) inserts.emplace_back(begin);
    });
  }
  std::ranges::stable_sort(inserts, {}, &model::KeptRecord::time);
  inserts_ = std::make_shared<Inserts>(std::move(inserts));

  if (std::ranges::any_of(buffers, [](const auto& buffer) {
        return buffer->header().has_callers_times.load() != 0;
      })) {
    sorted_ = std::make_unique<Sorted>(merge_);
  }
}

History::History(const LaneMerge& unread, const History& like)
    : merge_(unread),
      unread_(std::make_unique<LaneMerge>(unread)),
      fates_(like.fates_),
      inserts_(like.inserts_) {
  if (like.sorted_) sorted_ = std::make_unique<Sorted>(merge_);
}

History::Inserts History::recorded_wait_begins() const {
  Inserts begins;
  LaneMerge evidence(merge_);
  evidence.keep_only_waits();
  while (const Record* record = evidence.next()) {
    if (is_derived(*record)) begins.emplace_back(*record);
  }
  return begins;
}

History::~History() = default;

std::unique_ptr<History> History::again() const {
  return std::unique_ptr<History>(new History(*unread_, *this));
}

const Record* History::next_written() {
  if (sorted_) return sorted_->next();
  const Record* record = merge_.next();
  while (record != nullptr && is_derived(*record)) record = merge_.next();
  return record;
}

stream::Batch History::next_batch() {
  if (held_ == nullptr) held_ = next_written();
  if (inserts_taken_ != inserts_->size() &&
      (held_ == nullptr || (*inserts_)[inserts_taken_].time() <= held_->time)) [[unlikely]] {
    record_ = (*inserts_)[inserts_taken_++].view();
  } else if (held_ != nullptr) {
    record_ = *std::exchange(held_, nullptr);
  } else {
    return {};
  }
  return {&record_, 1};
}

std::optional<Source::Extent> History::extent() {
  if (const std::unique_ptr<LaneMerge> unread = std::move(unread_)) {
    while (const Record* record = unread->next()) {
      stream::widen(extent_, Extent{record->time, record->time});
    }
    if (!inserts_->empty())
      stream::widen(extent_, Extent{inserts_->front().time(), inserts_->back().time()});
  }
  return extent_;
}

std::vector<LanePosition> History::end_positions(std::size_t index, AtUnfinished at) {
  while (merge_.next() != nullptr) {
  }
  return merge_.positions(index, at);
}

}  // namespace lookback::buffer
