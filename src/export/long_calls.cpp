#include "export/long_calls.hpp"

#include <algorithm>

#include "model/branches.hpp"

namespace lookback::exporting {

void LongCalls::write(const Record& record) {
  while (!held_.empty() && (record.time - held_.front().record.time >= least_ ||
                            held_.front().record.type->kind != Kind::begin)) {
    pass_oldest();
  }
  if (record.duration && *record.duration < least_ && model::is_call(*record.type)) {
    drop_entry_of(record);
    return;
  }
  held_.push_back({record,
                   *record.origin,
                   {record.context.begin(), record.context.end()},
                   {record.fields.begin(), record.fields.end()}});
}

void LongCalls::drop_entry_of(const Record& exit) {
  const auto entry = std::find_if(held_.rbegin(), held_.rend(), [&](const Held& held) {
    return held.record.span == exit.span && held.origin.tid == exit.origin->tid &&
           held.origin.pid == exit.origin->pid && held.record.type->kind == Kind::begin &&
           held.record.type->name == exit.type->name;
  });
  if (entry != held_.rend()) held_.erase(std::next(entry).base());
}

void LongCalls::pass_oldest() {
  Held& held = held_.front();
  held.record.origin = &held.origin;
  held.record.context = held.context;
  held.record.fields = held.fields;
  sink_->write(held.record);
  held_.pop_front();
}

void LongCalls::finish() {
  while (!held_.empty()) pass_oldest();
  sink_->finish();
}

}  // namespace lookback::exporting
