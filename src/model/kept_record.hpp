#pragma once

#include <lookback/record.hpp>

#include "base/bytes.hpp"
#include "model/keys.hpp"

namespace lookback::model {

// A copy of a record that outlasts the reading of its source. The stack is not copied, so it must
// be from a pool, or be copied by the caller.
class KeptRecord {
 public:
  KeptRecord() = default;
  explicit KeptRecord(const Record& record) { assign(record); }

  // Reuses the memory of the record before.
  void assign(const Record& record) {
    record_ = record;
    if (!same_origin(origin_, *record.origin)) origin_ = *record.origin;
    payload_.clear();
    payload_.append(record.context);
    payload_.append(record.fields);
  }

  // Lasts until this object is changed or moved.
  [[nodiscard]] Record view() const {
    Record record = record_;
    record.origin = &origin_;
    record.context = payload_.bytes().first(record_.context.size());
    record.fields = payload_.bytes().last(record_.fields.size());
    return record;
  }

  [[nodiscard]] Time time() const { return record_.time; }
  [[nodiscard]] Duration duration() const { return record_.duration.value_or(Duration{}); }
  [[nodiscard]] std::size_t payload_size() const { return payload_.size(); }

 private:
  Record record_;  // its pointers into the source are stale
  Origin origin_;
  base::ByteBuffer payload_;
};

}  // namespace lookback::model
