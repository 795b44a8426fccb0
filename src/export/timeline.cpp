#include "export/timeline.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/bytes.hpp"
#include "model/keys.hpp"
#include "model/profiling.hpp"

namespace lookback::exporting {
namespace {

constexpr std::size_t kThreadsKept = std::size_t{1} << 16;
constexpr std::size_t kIntervalsKept = 64;

// With several sources the viewer's numbers are not the real ones, so the name has those.
std::string shown_name(const std::string& name, std::uint32_t id, const SourceLabel* source) {
  return source == nullptr ? name : fmt::format("{} ({} in {})", name, id, source->name);
}

}  // namespace

TimelineThread Timeline::thread_of(const Record& record) {
  const std::uint32_t pid = model::process_key(record);
  const std::uint32_t tid = record.origin->tid;
  return {pid, tid == 0 ? 0 : tid ^ pid ^ record.origin->pid};
}

std::string_view Timeline::missing_edge(const Record& record) {
  if (record.type->pairing == Pairing::none || record.duration) return {};
  return record.type->kind == Kind::begin ? "end" : "begin";
}

std::string_view Timeline::category_of(const Record& record) {
  return record.type->pairing != Pairing::none ? "span" : name_of(record.type->kind);
}

void Timeline::write(const Record& record) {
  const EventType& type = *record.type;
  latest_ = std::max(latest_, record.time);
  Known& known = introduce(record);
  if (type.pairing != Pairing::none) return write_span_edge(record, known);
  if (type.kind == Kind::counter && !type.fields.empty()) return counter(record);
  if (type.kind == Kind::sample) return sample(record);
  if (type.kind == Kind::sched) {
    end_state(known, record.time);
    known.state = model::text_in(record, "state");
    known.since = record.time;
    return;
  }
  if (type.name == model::kExitName) end_state(known, record.time);
  if (type.kind == Kind::lost && model::is_from_kernel(record)) {
    end_states_in(record.source, record.time);
  }
  instant(record);
}

void Timeline::finish() {
  for (auto& [key, known] : threads_) end_state(known, latest_);
  end_file();
  flush();
}

Timeline::Known& Timeline::introduce(const Record& record) {
  if (threads_.size() >= forget_at_) forget_threads();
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

void Timeline::forget_threads() {
  std::erase_if(threads_, [](const auto& entry) { return entry.second.state.empty(); });
  forget_at_ = threads_.size() + kThreadsKept;
}

void Timeline::write_span_edge(const Record& edge, Known& known) {
  if (edge.type->kind == Kind::begin) return unended_span(edge);
  if (!edge.duration) return instant(edge);
  if (edge.type->pairing == Pairing::thread && nests(edge, known)) return nested_span(edge);
  free_span(edge);
}

// Scopes on two fibres of one thread can cross, and a viewer would then swap their ends.
bool Timeline::nests(const Record& span, Known& known) {
  std::vector<Interval>& spans = known.outermost;
  const Time from = model::start_of(span);
  const auto inside = std::ranges::lower_bound(spans, from, {}, &Interval::from);
  if (inside != spans.begin() && std::prev(inside)->until > from) return false;
  spans.erase(inside, spans.end());
  if (spans.size() == 2 * kIntervalsKept) spans.erase(spans.begin(), spans.end() - kIntervalsKept);
  spans.push_back({from, span.time});
  return true;
}

void Timeline::end_state(Known& known, Time time) {
  if (known.state.empty()) return;
  state(known.id, known.state, known.since, time);
  known.state.clear();
}

// The kernel's losses belong to a CPU, so any thread's switches may be among them.
void Timeline::end_states_in(const SourceLabel* source, Time time) {
  for (auto& [key, known] : threads_) {
    if (source == nullptr || known.id.pid >> model::kPidBits == source->number) {
      end_state(known, time);
    }
  }
}

}  // namespace lookback::exporting
