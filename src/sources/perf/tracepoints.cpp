#include "sources/perf/tracepoints.hpp"

#include <fmt/format.h>

#include <bit>

#include "sources/perf/perf_attributes.hpp"
#include "sources/selected_names.hpp"

namespace lookback::sources {
namespace {

// Each takes a descriptor for each thread and CPU, and the kernel takes tens of milliseconds to let
// go of it.
constexpr std::size_t kMostTracepoints = 512;
constexpr std::int64_t kSameHit = 5000;  // in nanoseconds

bool has_wide_elements(const TraceField& field) {
  return field.element_size > 1 && field.element_size <= 8 &&
         std::has_single_bit(field.element_size);
}

Field public_field(const TraceField& field) {
  const Shape integer = field.is_signed ? Shape::signed_int : Shape::unsigned_int;
  const auto size = static_cast<std::uint8_t>(field.element_size);
  if (field.is == TraceField::Is::text) return {field.name, Shape::text};
  if (field.is == TraceField::Is::pointer) return {field.name, Shape::pointer, size};
  if (field.is == TraceField::Is::number) return {field.name, integer, size};
  if (!has_wide_elements(field)) return {field.name, Shape::bytes};
  return {.key = field.name, .shape = Shape::array, .members = {{"", integer, size}}};
}

}  // namespace

Tracepoints::Tracepoints(std::string_view globs, KernelTracer& tracer) : tasks_(tracer.tasks()) {
  const std::vector<std::string> names = selected_names(
      "--kernel", globs, tracer.tracefs().tracepoints(), "tracepoint of this kernel");
  if (names.size() > kMostTracepoints) {
    throw UsageError(fmt::format("--kernel: '{}' matches {} tracepoints, and the most is {}", globs,
                                 names.size(), kMostTracepoints));
  }
  for (const std::string& name : names) {
    const TraceFormat format = tracer.tracefs().format_of(name);
    EventType type{.name = name};
    for (const TraceField& field : format.fields) type.fields.push_back(public_field(field));
    known_.emplace(format.id,
                   Known{format, &intern(std::move(type)), name.starts_with("sched:sched_wak")});
  }
}

Feed Tracepoints::feed(bool is_of_whole_machine) {
  Feed feed{.tap = this,
            .number = 0,
            .attributes = [](std::size_t /*ring_size*/) { return tracepoint_attributes(); },
            .is_of_whole_machine = is_of_whole_machine};
  for (const auto& [id, known] : known_) feed.tracepoints.push_back({id});
  return feed;
}

void Tracepoints::take(const PerfMessage& message, Sink& sink) {
  const auto* const trace = std::get_if<PerfTrace>(&message.what);
  const ByteView raw = trace != nullptr ? trace->raw() : ByteView();
  const auto known = known_.find(TraceFormat::id_in(raw));
  if (known == known_.end()) return;
  // A wake-up is reported for both of its threads, where both are traced.
  const bool is_repeat = message.tid == latest_.tid && message.time - latest_.time < kSameHit &&
                         known->second.is_told_twice && std::ranges::equal(raw, latest_raw_);
  if (known->second.is_told_twice) {
    latest_ = moment_of(message);
    latest_raw_.assign(raw.begin(), is_repeat ? raw.begin() : raw.end());
  }
  if (is_repeat) return;
  fields_.clear();
  for (const TraceField& field : known->second.format.fields) {
    if (field.is == TraceField::Is::number || field.is == TraceField::Is::pointer) {
      put_number(fields_, field.number_in(raw), field.size);
      continue;
    }
    ByteView bytes =
        field.is == TraceField::Is::text ? base::bytes_of(field.text_in(raw)) : field.bytes_in(raw);
    if (field.is == TraceField::Is::array && has_wide_elements(field))
      bytes = bytes.first(bytes.size() - bytes.size() % field.element_size);
    fields_.put(static_cast<std::uint32_t>(bytes.size()));
    fields_.append(bytes);
  }
  ++hits_;
  tasks_.emit(moment_of(message), Tasks::Writer::kernel,
              {.type = known->second.type, .fields = fields_.bytes()}, sink);
}

}  // namespace lookback::sources
