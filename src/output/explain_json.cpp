#include <fmt/format.h>

#include "output/explain_output.hpp"
#include "output/json_value.hpp"

namespace lookback::output {
namespace {

using base::JsonWriter;

JsonWriter& with_thread(JsonWriter& json, const analysis::ThreadName& thread) {
  add_thread(json, thread.origin, thread.source);
  return json;
}

void add_states(JsonWriter& json, const analysis::ByState& time) {
  json.key("states").open();
  for (const analysis::State state : analysis::kStates) {
    // Only some evidence tells of these, so their absence says nothing.
    if ((state == analysis::State::faulting || state == analysis::State::queued) &&
        time[state] == Duration{})
      continue;
    json.add(fmt::format("{}_ns", analysis::state_name(state)), time[state]);
  }
  json.close();
}

void write_hotspots(JsonWriter& json, const analysis::Hotspots& spots) {
  using Spot = analysis::Hotspots::Spot;
  json.open().add("count", spots.total);
  json.add_objects("functions", spots.functions, [](JsonWriter& each, const Spot& spot) {
    each.add("function", spot.functions.front()).add("count", spot.weight);
  });
  json.add_objects("stacks", spots.stacks, [](JsonWriter& each, const Spot& spot) {
    each.add("stack", spot.functions).add("count", spot.weight);
  });
  json.close();
}

void fill_part(JsonWriter& json, const analysis::SpanPart& part) {
  part.is_lost ? json.key("path").null() : json.add("path", part.path);
  add_states(json.add("duration_ns", part.time.sum()), part.time);
}

void fill_hold(JsonWriter& json, const analysis::Hold& hold) {
  with_thread(json, hold.longest.thread)
      .add_unless_empty("function", hold.function)
      .add("duration_ns", hold.total);
}

void fill_wait(JsonWriter& json, const analysis::WaitTotal& wait) {
  add_awaited(json, wait.object);
  json.add_unless_empty("function", wait.function)
      .add("duration_ns", wait.total)
      .add_objects("holders", wait.holds, fill_hold);
  if (wait.object.call.empty()) return;
  json.add("count", wait.count).add("on_cpu_ns", wait.on_cpu).add("stack", wait.stack);
}

void fill_victim(JsonWriter& json, const analysis::Victim& victim) {
  add_awaited(with_thread(json, victim.thread), victim.object);
  json.add("duration_ns", victim.total);
}

void fill_rival(JsonWriter& json, const analysis::Rival& rival) {
  with_thread(json, rival.thread).add("duration_ns", rival.total);
}

void fill_other_span(JsonWriter& json, const analysis::OtherSpan& span) {
  with_thread(json.add("name", span.name), span.thread);
  json.add("time_ns", span.end - span.duration).add("duration_ns", span.duration);
}

void fill_activity(JsonWriter& json, const analysis::Activity& activity) {
  add_states(json.add("duration_ns", activity.stretch.length()), activity.time);
  json.add("running_is_estimated", activity.running_is_estimated)
      .add_objects("spans", activity.parts, fill_part)
      .add_objects("waits", activity.waits, fill_wait)
      .add_objects("preempted_by", activity.rivals, fill_rival)
      .add_objects("victims", activity.victims, fill_victim)
      .add_objects("meanwhile", activity.meanwhile, fill_other_span);
  write_hotspots(json.key("samples"), activity.samples);
  write_hotspots(json.key("page_faults"), activity.page_faults);
  if (!activity.usage) return;
  json.key("usage")
      .open()
      .add("voluntary_switches", activity.usage->voluntary_switches)
      .add("minor_faults", activity.usage->minor_faults)
      .add("major_faults", activity.usage->major_faults)
      .close();
}

void write_span(JsonWriter& json, const analysis::SpanSurvey::Span& span,
                const analysis::Activity& activity) {
  add_span(json.open(), span.record.view());
  if (span.is_open) json.add("open", true);
  if (span.is_kept) json.add("kept_outlier", true);
  fill_activity(json, activity);
  json.close();
}

void fill_holder(JsonWriter& json, const analysis::Link& link) {
  const analysis::Stretch& held = link.activity.stretch;
  if (link.actor) with_thread(json, *link.actor);
  json.add("cause", cause_of(link.finding)).add("time_ns", held.from);
  json.add("link", link.is_meanwhile ? "queue" : analysis::via_name(link.via))
      .add("inferred", link.is_inferred);
  fill_activity(json, link.activity);
}

void fill_step(JsonWriter& json, const analysis::Step& step) {
  json.add("time_ns", step.period.from).add("duration_ns", step.period.length());
  json.add("cause", step.is_transit ? "transit" : analysis::state_name(step.state));
  if (step.thread) with_thread(json, *step.thread);
  json.add("link", analysis::via_name(step.via)).add("inferred", step.is_inferred);
  if (step.is_mixed && step.state != analysis::State::queued) json.add("mixed", true);
  if (step.awaited) add_awaited(json, *step.awaited);
  json.add_unless_empty("function", step.function)
      .add_unless_empty("span", step.span)
      .add_unless_empty("behind", step.others);
}

JsonWriter& with_trait(JsonWriter& json, const analysis::Comparison::Trait& trait) {
  return json.add("text", trait.text)
      .add("count", trait.count)
      .add("typical_count", trait.typical_count)
      .add("typical_total", trait.typical_total);
}

void write_comparison(JsonWriter& json, const analysis::Comparison& comparison) {
  using analysis::Comparison;
  json.open()
      .add("verdict", comparison_text(comparison))
      .add("count", comparison.count)
      .add("least_ns", comparison.least);
  json.add_objects("causes", comparison.causes,
                   [](JsonWriter& each, const Comparison::Cause& cause) {
                     with_trait(each, cause.trait).add("cause", analysis::state_name(cause.state));
                   });
  json.add_objects("fields", comparison.fields,
                   [](JsonWriter& each, const Comparison::FieldValue& field) {
                     with_trait(each, field.trait)
                         .add("key", field.key)
                         .add("relation", field.relation)
                         .add("value", field.value);
                   });
  json.close();
}

void fill_clock(JsonWriter& json, const analysis::ClockOffset& clock) {
  json.add("source", clock.source->name).add("offset_ns", clock.offset).add("calls", clock.calls);
  if (clock.error) json.add("error_ns", *clock.error);
}

}  // namespace

void add_awaited(JsonWriter& json, const analysis::Awaited& object) {
  json.key("lock").open().add("kind", model::name_of_wait(object.kind));
  json.add("address", fmt::format("{:#x}", object.address))
      .add_unless_empty("name", object.name)
      .close();
  if (object.call.empty()) return;
  json.add("call", object.call)
      .add("kind", model::name_of_wait(object.kind))
      .add_unless_empty("object", object.name);
  if (object.holder_pid != 0) json.add("holder_pid", object.holder_pid);
  json.add_unless_empty("waker", object.outside_waker);
}

std::string_view cause_of(const analysis::Finding& finding) {
  return finding.by_page_faults ? "page_faults" : analysis::state_name(finding.state);
}

std::string explanation_json(const analysis::Explanation& explanation,
                             const std::vector<std::string>& notes) {
  return base::json_object([&](JsonWriter& json) {
    const analysis::Link& own = explanation.chain.links.front();
    json.add("name", explanation.span.record.view().type->name)
        .add("verdict", verdict_of(explanation))
        .add("cause", cause_of(own.finding))
        .add("unusual", explanation.is_unusual)
        .add("deadlock", explanation.chain.is_deadlock)
        .add("count", explanation.count);
    write_span(json.key("span"), explanation.span, own.activity);
    if (explanation.typical_span && explanation.typical)
      write_span(json.key("typical"), *explanation.typical_span, *explanation.typical);
    json.add_objects("holders", std::span(explanation.chain.links).subspan(1), fill_holder)
        .add_objects("path", explanation.path, fill_step);
    if (explanation.comparison) write_comparison(json.key("slowest"), *explanation.comparison);
    if (!explanation.clocks.empty()) json.add_objects("clocks", explanation.clocks, fill_clock);
    json.add("notes", notes);
  });
}

}  // namespace lookback::output
