#include "capture/history.hpp"

#include <algorithm>
#include <deque>

#include "model/merge.hpp"

namespace lookback::capture {

class History::Sorted {
 public:
  explicit Sorted(LaneMerge& merge) {
    while (const Record* record = merge.next()) {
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

History::History(const Buffers& buffers) : merge_(buffers) {
  merge_.look();
  // If writers lapped the first look, the second counts what it saw begun and could not copy.
  merge_.look();
  unread_ = std::make_unique<LaneMerge>(merge_);
  if (std::ranges::any_of(buffers, [](const auto& buffer) {
        return buffer->header().has_callers_times.load() != 0;
      })) {
    sorted_ = std::make_unique<Sorted>(merge_);
  }
}

History::History(const LaneMerge& unread, bool needs_sorting)
    : merge_(unread), unread_(std::make_unique<LaneMerge>(unread)) {
  if (needs_sorting) sorted_ = std::make_unique<Sorted>(merge_);
}

History::~History() = default;

std::unique_ptr<History> History::again() const {
  return std::unique_ptr<History>(new History(*unread_, sorted_ != nullptr));
}

const Record* History::next() { return sorted_ ? sorted_->next() : merge_.next(); }

std::optional<Source::Extent> History::extent() {
  if (const std::unique_ptr<LaneMerge> unread = std::move(unread_)) {
    while (const Record* record = unread->next()) {
      model::widen(extent_, Extent{record->time, record->time});
    }
  }
  return extent_;
}

std::vector<LanePosition> History::end_positions(std::size_t index, AtUnfinished at) {
  while (merge_.next() != nullptr) {
  }
  return merge_.positions(index, at);
}

}  // namespace lookback::capture
