#include "sources/perf/samples.hpp"

#include "sources/perf/perf_attributes.hpp"

namespace lookback::sources {
namespace {

Field cpu_field() { return {.key = "cpu", .size = 2}; }

const EventType& sample_type_for(SampleEvent event) {
  std::vector<Field> fields{
      {.key = "on",
       .size = 1,
       .labels = {{std::string(name_of(event)), static_cast<std::int64_t>(event)}}},
      {.key = "period", .size = 8},
      cpu_field()};
  if (event != SampleEvent::cpu_clock) {
    fields.push_back({.key = "address", .shape = Shape::pointer, .size = 8});
  }
  if (needs_counters(event)) {
    fields.push_back({.key = "ip", .shape = Shape::pointer, .size = 8});
    fields.push_back({.key = "precise", .shape = Shape::boolean, .size = 1});
    fields.push_back({.key = "registers",
                      .shape = Shape::array,
                      .members = {{.key = "", .shape = Shape::pointer, .size = 8}}});
  }
  return intern(EventType{.name = std::string(model::kSampleName),
                          .kind = Kind::sample,
                          .fields = std::move(fields),
                          .has_stack = true});
}

}  // namespace

Samples::Samples(SampleEvent event, Tasks& tasks)
    : event_(event), type_(sample_type_for(event)), tasks_(tasks) {
  tasks.keep_mappings();
}

void Samples::take(const PerfMessage& message, Sink& sink) {
  fields_.clear();
  if (const auto* const sample = std::get_if<PerfSample>(&message.what))
    return take_sample(message, *sample, sink);
  if (!std::holds_alternative<PerfThrottle>(message.what)) return;
  static const EventType& type = intern(EventType{
      .name = std::string(model::kThrottledName), .level = Level::warn, .fields = {cpu_field()}});
  ++counts_.throttled;
  fields_.put(static_cast<std::uint16_t>(message.cpu));
  tasks_.emit(moment_of(message), Tasks::Writer::kernel, {.type = &type, .fields = fields_.bytes()},
              sink);
}

void Samples::take_sample(const PerfMessage& message, const PerfSample& sample, Sink& sink) {
  fields_.put(event_);
  fields_.put(sample.period);
  fields_.put(static_cast<std::uint16_t>(message.cpu));
  if (event_ != SampleEvent::cpu_clock) fields_.put(sample.address);
  if (needs_counters(event_)) {
    const ByteView registers = std::as_bytes(std::span(sample.event_registers));
    fields_.put(sample.ip);
    fields_.put(sample.is_precise);
    fields_.put(static_cast<std::uint32_t>(registers.size()));
    fields_.append(registers);
  }
  tasks_.unwind(message.pid, sample, frames_);
  static const Frame& kernel = intern(Frame{.function = "[kernel]", .module = "[kernel]"});
  static const Frame& unknown = intern(Frame{.function = "[unknown]"});
  if (sample.in_kernel) frames_.frames.insert(frames_.frames.begin(), &kernel);
  if (frames_.frames.empty()) frames_.frames.push_back(&unknown);
  ++counts_.samples;
  if (!frames_.is_whole) ++counts_.truncated;
  tasks_.emit(moment_of(message), Tasks::Writer::kernel,
              {.type = &type_,
               .fields = fields_.bytes(),
               .stack = stack_.set(frames_.frames, !frames_.is_whole)},
              sink);
}

}  // namespace lookback::sources
