#include "output/long_calls.hpp"

#include <algorithm>

#include "base/bytes.hpp"
#include "base/durations.hpp"
#include "model/branches.hpp"
#include "model/keys.hpp"
#include "model/views.hpp"

namespace lookback::output {
namespace {

bool is_call_entry(const Record& record) {
  return record.type->kind == Kind::begin && model::role_of(record) == model::Role::call;
}

std::size_t held_size_of(const model::KeptRecord& held) {
  return sizeof held + held.payload_size();
}

}  // namespace

void LongCalls::write(const Record& record) {
  while (!held_.empty() && (base::between(held_.front().time(), record.time) >= least_ ||
                            !is_call_entry(held_.front().view()))) {
    pass_oldest();
  }
  const bool is_short =
      record.duration && *record.duration < least_ && model::role_of(record) == model::Role::call;
  if (is_short && leave_out(record)) return;
  held_bytes_ += held_size_of(held_.emplace_back(record));
  while (held_bytes_ > kMostHeldBytes) {
    forced_until_ = held_.front().time();
    pass_oldest();
  }
}

// False if its entry was passed on already.
bool LongCalls::leave_out(const Record& exit) {
  const auto entry = std::find_if(held_.rbegin(), held_.rend(), [&](const model::KeptRecord& kept) {
    const Record held = kept.view();
    return held.span == exit.span && model::thread_key(held) == model::thread_key(exit) &&
           is_call_entry(held) && held.type->name == exit.type->name;
  });
  if (entry == held_.rend()) {
    return !forced_until_ || model::start_of(exit) > *forced_until_;
  }
  held_bytes_ -= held_size_of(*entry);
  held_.erase(std::next(entry).base());
  return true;
}

void LongCalls::pass_oldest() {
  sink_->write(held_.front().view());
  held_bytes_ -= held_size_of(held_.front());
  held_.pop_front();
}

void LongCalls::finish() {
  while (!held_.empty()) pass_oldest();
  sink_->finish();
}

}  // namespace lookback::output
