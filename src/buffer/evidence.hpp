// Turns the evidence that a profiled process stores into the public records, such as lookback.wait.
// ring/evidence.hpp has the stored form, and docs/why.md the fields.
//
// The process writes a wait once, at its end. It becomes a begin and an end, so that every consumer
// can treat it as a span. The begin has no number, since it is not counted among the written
// records.
#pragma once

#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "buffer/code_names.hpp"
#include "model/draft.hpp"
#include "model/views.hpp"
#include "ring/outliers.hpp"

namespace lookback::buffer {

// Whether it is a wait's begin, which no writer has counted.
inline bool is_derived(const Record& record) {
  return !record.seq && record.type->kind == Kind::begin &&
         model::role_of(record) == model::Role::wait;
}

// What a wait's begin is made from.
struct StoredWait {
  ring::WaitHead head;
  std::string_view object;
  ByteView addresses;
  ByteView modules;
  std::string_view holder_function{};
};

// Each call changes a record that has its origin, and whose values then last until the next call.
class EvidenceDecoder {
 public:
  // `record` has the stored values, and was written at `written`. Evidence of a later version of
  // Lookback stays as it is. If a wait's end is left, take_end() comes next.
  void decode(Record& record, ring::Nanos written, CodeNames& code);
  [[nodiscard]] bool has_end() const { return has_end_; }
  void take_end(Record& record);

  void make_wait_begin(Record& record, const StoredWait& wait, CodeNames& code);
  void make_outlier(Record& record, const ring::Outlier& outlier, std::string_view name,
                    bool is_past);

 private:
  void make_usage(Record& record, const ring::UsageHead& usage, ring::Nanos written);
  void make_send(Record& record, const ring::SendHead& send, std::string_view object,
                 ring::Nanos written);
  void add_connection(const ring::ConnectionHead& connection, std::string_view object);
  void add_object(const StoredWait& wait, const CodeNames& code);

  model::Draft draft_;
  model::PassingStack stack_;
  bool has_end_ = false;
  Record end_;
  std::int32_t error_ = 0;
  Duration woken_ago_{};
};

}  // namespace lookback::buffer
