#include "analysis/span_scope.hpp"

#include <algorithm>

#include "model/keys.hpp"
#include "model/profiling.hpp"

namespace lookback::analysis {

void SpanScope::observe(const Record& record) {
  const EventType& type = *record.type;
  if (type.kind == Kind::begin && type.name == name_) ++spans_seen_;
  if (type.pairing == Pairing::thread) {
    observe_nested(record);
  } else if (type.pairing == Pairing::id && type.name == name_) {
    observe_by_id(record);
  } else if (type.kind == Kind::lost && !model::is_from_kernel(record)) {
    forget(record);
  }
}

bool SpanScope::covers(const Record& record) const {
  const auto thread = threads_.find(model::thread_key(record));
  return thread != threads_.end() && thread->second.inside != 0;
}

void SpanScope::observe_nested(const Record& record) {
  Thread& thread = threads_[model::thread_key(record)];
  if (record.type->kind == Kind::begin) {
    thread.nested.push_back({record.type, record.span});
    if (record.type->name == name_) ++thread.inside;
    return;
  }
  const auto begin =
      std::find_if(thread.nested.rbegin(), thread.nested.rend(), [&](const Open& open) {
        return open.number == record.span && open.type->name == record.type->name;
      });
  if (begin == thread.nested.rend()) return;
  const auto first = std::next(begin).base();
  thread.inside -= static_cast<std::size_t>(std::count_if(
      first, thread.nested.end(), [&](const Open& open) { return open.type->name == name_; }));
  thread.nested.erase(first, thread.nested.end());
}

void SpanScope::observe_by_id(const Record& record) {
  const std::tuple key{model::process_key(record), record.span};
  if (const auto earlier = begun_on_.extract(key)) --threads_[earlier.mapped()].inside;
  if (record.type->kind != Kind::begin) return;
  begun_on_[key] = model::thread_key(record);
  ++threads_[model::thread_key(record)].inside;
}

// The ends may be among the lost, and the spans would then never close.
void SpanScope::forget(const Record& lost) {
  const auto is_affected = [&](std::uint64_t thread) {
    return lost.origin->tid != 0 ? thread == model::thread_key(lost)
                                 : thread >> 32 == model::process_key(lost);
  };
  std::erase_if(threads_, [&](const auto& entry) { return is_affected(entry.first); });
  std::erase_if(begun_on_, [&](const auto& entry) { return is_affected(entry.second); });
}

}  // namespace lookback::analysis
