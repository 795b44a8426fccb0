#include "state/kinship.hpp"

#include "model/keys.hpp"

namespace lookback::state {

const Kin& Kinship::on_begin(const Record& begin, std::uint64_t ordinal,
                             const stream::OpenSpans& spans) {
  const std::uint64_t thread = model::thread_key(begin);
  Kin kin{.number = ordinal + 1};
  stream::SpanPath path = spans.path_of(thread);
  if (begin.type->pairing == Pairing::thread) {
    path = path.first(path.size() - 1);
  } else {
    with_ids_.try_emplace(begin.type->name, begin.type);
    kin.beginner_tid = begin.origin->tid;
  }
  if (!path.empty()) kin.parent = path.back().ordinal + 1;

  if (const auto resume = model::resume_of(begin)) {
    const auto type = with_ids_.find(resume->name);
    const stream::OpenSpan* const request =
        type != with_ids_.end() ? spans.find_id(thread, *type->second, resume->id) : nullptr;
    kin.parent.reset();
    if (request != nullptr) {
      Kin& of_request = open_[request->ordinal + 1];
      kin.parent = kin.flow_in = kin.flow_out = of_request.flow_out = of_request.number;
      kin.is_linked = of_request.is_linked = true;
    }
  } else if (const auto parent_id = model::parent_id_of(begin)) {
    if (const auto caller = callers_.find(*parent_id); caller != callers_.end()) {
      kin.flow_in = parent_id;
      kin.is_linked = true;
      if (caller->second != 0) kin.parent = caller->second;
    }
  }
  return open_[kin.number] = kin;
}

const Kin* Kinship::on_interval(const Interval& interval, const stream::OpenSpans& spans) {
  if (interval.of == Interval::Of::span || interval.of == Interval::Of::open_span) {
    const auto kin = open_.extract(interval.ordinal + 1);
    return kin ? &(latest_ = kin.mapped()) : nullptr;
  }
  const Record& record = *interval.record;
  const auto parent_id = model::role_of(record) == model::Role::traceparent
                             ? model::parent_id_of(record)
                             : std::nullopt;
  if (!parent_id) return nullptr;
  const stream::SpanPath path = spans.path_of(model::thread_key(record));
  if (callers_.size() == kMaxCalls) callers_.clear();
  callers_[*parent_id] = path.empty() ? 0 : path.back().ordinal + 1;
  if (!path.empty()) open_[path.back().ordinal + 1].is_linked = true;
  return &(latest_ = {.flow_out = parent_id});
}

}  // namespace lookback::state
