#include "output/track_writer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/bytes.hpp"
#include "model/builtin.hpp"
#include "model/keys.hpp"
#include "model/views.hpp"

namespace lookback::output {
namespace {

constexpr std::size_t kThreadsKept = std::size_t{1} << 16;
constexpr std::size_t kIntervalsKept = 64;

// With several sources the viewer's numbers are not the real ones, so the name has those.
std::string shown_name(const std::string& name, std::uint32_t id, const SourceLabel* source) {
  return source == nullptr ? name : fmt::format("{} ({} in {})", name, id, source->name);
}

}  // namespace

TrackId TrackWriter::thread_of(const Record& record) {
  const std::uint32_t pid = model::process_key(record);
  const std::uint32_t tid = record.origin->tid;
  return {pid, tid == 0 ? 0 : tid ^ pid ^ record.origin->pid};
}

std::string_view TrackWriter::missing_edge(const Record& record) {
  if (record.type->pairing == Pairing::none || record.duration) return {};
  return record.type->kind == Kind::begin ? "end" : "begin";
}

std::string_view TrackWriter::category_of(const Record& record) {
  return record.type->pairing != Pairing::none ? "span" : name_of(record.type->kind);
}

void TrackWriter::write(const state::Interval& interval) {
  const Record& record = *interval.record;
  const EventType& type = *record.type;
  latest_ = std::max(latest_, record.time);
  kin_ = interval.kin != nullptr ? *interval.kin : state::Kin{};
  Known& known = introduce(record);
  if (const auto change = interval.of == state::Interval::Of::scheduling ? model::switch_of(record)
                                                                         : std::nullopt) {
    return scheduling(known.id, model::name_of_state(change->state), interval.from, interval.until);
  }
  if (type.pairing != Pairing::none) return write_span_edge(record, known);
  if (type.kind == Kind::counter && !type.fields.empty()) return counter(record);
  const std::optional<model::Sample> view = model::sample_of(record);
  view ? sample(record, *view) : instant(record);
}

TrackWriter::Known& TrackWriter::introduce(const Record& record) {
  if (threads_.size() >= kThreadsKept) threads_.clear();
  const Origin& origin = *record.origin;
  const auto [place, is_new] =
      threads_.try_emplace(model::thread_key(record), Known{thread_of(record)});
  Known& known = place->second;
  // The kernel cuts a process's name short, and an open begin comes late with a name of the past.
  const bool is_current = !model::is_from_kernel(record) && record.time >= latest_;
  if (is_new || (is_current && !origin.process.empty() && origin.process != known.process)) {
    known.process = origin.process;
    name_process(known.id.pid, shown_name(origin.process, origin.pid, record.source));
  }
  if (is_new ||
      (record.time >= latest_ && !origin.thread.empty() && origin.thread != known.thread)) {
    known.thread = origin.thread;
    if (origin.tid != 0)
      name_thread(known.id, shown_name(origin.thread, origin.tid, record.source));
  }
  return known;
}

void TrackWriter::write_span_edge(const Record& edge, Known& known) {
  if (edge.type->kind == Kind::begin) return unended_span(edge);
  if (!edge.duration) return instant(edge);
  if (edge.type->pairing == Pairing::thread && nests(edge, known)) return nested_span(edge);
  free_span(edge);
}

// Scopes on two fibres of one thread can cross, and a viewer would then swap their ends.
bool TrackWriter::nests(const Record& span, Known& known) {
  std::vector<Extent>& spans = known.outermost;
  const Time from = model::start_of(span);
  const auto inside = std::ranges::lower_bound(spans, from, {}, &Extent::from);
  if (inside != spans.begin() && std::prev(inside)->until > from) return false;
  spans.erase(inside, spans.end());
  if (spans.size() == 2 * kIntervalsKept) spans.erase(spans.begin(), spans.end() - kIntervalsKept);
  spans.push_back({from, span.time});
  return true;
}

}  // namespace lookback::output
