#include "model/selection_last.hpp"

#include "model/bytes.hpp"

namespace lookback::model {

void LastRecords::add(const Record& record) {
  if (count_ == 0) {
    return;
  }
  Copy* copy = nullptr;
  if (record.type->kind == Kind::lost) {
    copy = &losses_.emplace_back();
  } else if (records_.size() < count_) {
    copy = &records_.emplace_back();
  } else {
    copy = &records_[oldest_];
    oldest_ = oldest_ + 1 == count_ ? 0 : oldest_ + 1;
  }
  copy->position = added_++;
  if (!same_origin(copy->origin, *record.origin)) {
    copy->origin = *record.origin;
  }
  copy->context.assign(record.context.begin(), record.context.end());
  copy->fields.assign(record.fields.begin(), record.fields.end());
  copy->record = record;
  copy->record.origin = &copy->origin;
  copy->record.context = copy->context;
  copy->record.fields = copy->fields;

  while (!losses_.empty() && is_too_old(losses_.front())) {
    losses_.pop_front();
  }
}

const Record* LastRecords::take() {
  // A long loss at the front shields shorter ones behind it from add().
  while (losses_taken_ < losses_.size() && is_too_old(losses_[losses_taken_])) {
    ++losses_taken_;
  }
  const Copy* record = records_taken_ < records_.size()
                           ? &records_[(oldest_ + records_taken_) % records_.size()]
                           : nullptr;
  if (losses_taken_ < losses_.size() &&
      (record == nullptr || losses_[losses_taken_].position < record->position)) {
    return &losses_[losses_taken_++].record;
  }
  if (record == nullptr) {
    return nullptr;
  }
  ++records_taken_;
  return &record->record;
}

bool LastRecords::is_too_old(const Copy& loss) const {
  if (records_.size() < count_) {
    return false;
  }
  const Copy& oldest = records_[oldest_];
  return loss.position < oldest.position && loss_of(loss.record).until <= oldest.record.time;
}

}  // namespace lookback::model
