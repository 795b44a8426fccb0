#include "otlp/trees.hpp"

#include <algorithm>
#include <charconv>

#include <lookback/value.hpp>

#include "base/durations.hpp"
#include "model/keys.hpp"

namespace lookback::otlp {
namespace {

using model::Role;

// Zero, as the standard has it, if there is none.
TraceId trace_in(const Record& record) {
  constexpr std::size_t kHalf = 16;
  const std::optional<Value> value = context_of(record).find(model::kTraceIdKey);
  const std::string_view text = value ? value->as_text() : "";
  if (text.size() != 2 * kHalf) return {};
  TraceId id{};
  for (std::size_t half = 0; half < id.size(); ++half) {
    const char* const from = text.data() + half * kHalf;
    if (std::from_chars(from, from + kHalf, id.at(half), 16).ptr != from + kHalf) return {};
  }
  return id;
}

// Never 0. Each purpose gives an unrelated number.
std::uint64_t new_id(const Record& begin, std::uint64_t purpose) {
  const std::uint64_t hash = base::hash_of(
      purpose, static_cast<std::uint64_t>(base::nanoseconds_of(begin.time)),
      model::thread_key(begin), begin.span, std::hash<std::string>()(begin.type->name), purpose);
  return std::max<std::uint64_t>(hash, 1);
}

}  // namespace

const Trees::Open* Trees::find(std::optional<std::uint64_t> number) const {
  const auto found = number ? open_.find(*number) : open_.end();
  return found != open_.end() ? &found->second : nullptr;
}

void Trees::on_begin(const Record& begin, std::uint64_t ordinal, const stream::OpenSpans& spans) {
  const state::Kin& kin = kinship_.on_begin(begin, ordinal, spans);
  const Open* const parent = find(kin.parent);
  const SpanContext around = parent != nullptr ? parent->place.own : SpanContext{};
  Open open{.place = {.own = {trace_in(begin), new_id(begin, 1)}},
            .is_header = model::role_of(begin) == Role::trace};
  TreePlace& place = open.place;
  place.has_own_id = place.own || (parent != nullptr && parent->place.has_own_id);
  if (!place.own) place.own.trace = around.trace;
  if (!place.own) place.own.trace = {new_id(begin, 2), new_id(begin, 3)};
  if (around.trace != place.own.trace) {
    place.outer = around;
  } else if (parent != nullptr) {
    place.parent = around.span;
    place.has_remote_parent = parent->is_header && around.span != 0;
    if (parent->is_header) place.outer = parent->place.outer;
  }
  if (open.is_header) {
    // A caller with no LOOKBACK_TRACE of its own has its spans in another trace.
    const bool is_from_other_trace = kin.flow_in && place.outer;
    place.own.span = is_from_other_trace ? 0 : model::parent_id_of(begin).value_or(0);
  }
  open_[kin.number] = open;
  ++counts_[place.own.trace];
}

TreePlace Trees::on_interval(const state::Interval& interval, const stream::OpenSpans& spans) {
  const Record& record = *interval.record;
  kinship_.on_interval(interval, spans);
  if (interval.of == state::Interval::Of::span || interval.of == state::Interval::Of::open_span) {
    const auto open = open_.extract(interval.ordinal + 1);
    if (!open) return {};
    const auto count = counts_.find(open.mapped().place.own.trace);
    if (--count->second == 0) counts_.erase(count);
    return open.mapped().place;
  }
  const stream::SpanPath path = spans.path_of(model::thread_key(record));
  const Open* const around = path.empty() ? nullptr : find(path.back().ordinal + 1);
  TreePlace place{.own = {trace_in(record)}};
  place.has_own_id = static_cast<bool>(place.own);
  if (around != nullptr && (!place.own || place.own.trace == around->place.own.trace))
    place.own = around->place.own;
  if (const auto header = place.own ? model::parent_id_of(record) : std::nullopt)
    place.parent = std::exchange(place.own.span, *header);
  return place;
}

}  // namespace lookback::otlp
