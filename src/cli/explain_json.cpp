#include <fmt/format.h>

#include "cli/explain_output.hpp"
#include "cli/phrases.hpp"

namespace lookback::cli {
namespace {

template <typename Item, typename Fill>
std::vector<JsonObject> objects_of(const std::vector<Item>& items, Fill fill) {
  std::vector<JsonObject> objects;
  objects.reserve(items.size());
  for (const Item& item : items) fill(objects.emplace_back(), item);
  return objects;
}

JsonObject& with_thread(JsonObject& object, const analysis::Thread& thread) {
  return object.add_thread(thread.origin, thread.source);
}

JsonObject lock_json(const analysis::Lock& lock) {
  JsonObject object;
  object.add("kind", lock.kind).add("address", fmt::format("{:#x}", lock.address));
  if (!lock.name.empty()) object.add("name", lock.name);
  return object;
}

JsonObject states_json(const analysis::ByState& time) {
  JsonObject object;
  for (const analysis::State state : analysis::kStates) {
    object.add(fmt::format("{}_ns", state_name(state)), time[state]);
  }
  return object;
}

JsonObject hotspots_json(const analysis::Hotspots& spots) {
  using Spot = analysis::Hotspots::Spot;
  JsonObject object;
  object.add("count", spots.total);
  object.add("functions", objects_of(spots.functions, [](JsonObject& each, const Spot& spot) {
               each.add("function", spot.functions.front()).add("count", spot.weight);
             }));
  object.add("stacks", objects_of(spots.stacks, [](JsonObject& each, const Spot& spot) {
               each.add("stack", spot.functions).add("count", spot.weight);
             }));
  return object;
}

void fill_part(JsonObject& object, const analysis::SpanPart& part) {
  part.is_lost ? object.raw("path", "null") : object.add("path", part.path);
  object.add("duration_ns", part.time.sum()).add("states", states_json(part.time));
}

void fill_hold(JsonObject& object, const analysis::Hold& hold) {
  with_thread(object, hold.longest.thread);
  if (!hold.function.empty()) object.add("function", hold.function);
  object.add("duration_ns", hold.total);
}

void fill_wait(JsonObject& object, const analysis::LockWait& wait) {
  object.add("lock", lock_json(wait.lock));
  if (!wait.function.empty()) object.add("function", wait.function);
  object.add("duration_ns", wait.total).add("holders", objects_of(wait.holds, fill_hold));
}

void fill_victim(JsonObject& object, const analysis::Victim& victim) {
  with_thread(object, victim.thread).add("lock", lock_json(victim.lock));
  object.add("duration_ns", victim.total);
}

void fill_rival(JsonObject& object, const analysis::Rival& rival) {
  with_thread(object, rival.thread).add("duration_ns", rival.total);
}

void fill_other_span(JsonObject& object, const analysis::OtherSpan& span) {
  with_thread(object.add("name", span.name), span.thread);
  object.add("time_ns", span.end - span.duration).add("duration_ns", span.duration);
}

void fill_activity(JsonObject& object, const analysis::Activity& activity) {
  object.add("duration_ns", activity.stretch.length())
      .add("states", states_json(activity.time))
      .add("running_is_estimated", activity.running_is_estimated)
      .add("spans", objects_of(activity.parts, fill_part))
      .add("waits", objects_of(activity.waits, fill_wait))
      .add("preempted_by", objects_of(activity.rivals, fill_rival))
      .add("victims", objects_of(activity.victims, fill_victim))
      .add("meanwhile", objects_of(activity.meanwhile, fill_other_span))
      .add("samples", hotspots_json(activity.samples))
      .add("page_faults", hotspots_json(activity.page_faults));
}

JsonObject span_json(const analysis::SpanSurvey::Span& span, const analysis::Activity& activity) {
  JsonObject object;
  object.add_span(span.record.view());
  if (span.is_open) object.add("open", true);
  fill_activity(object, activity);
  return object;
}

std::string_view cause_of(const analysis::Finding& finding) {
  return finding.by_page_faults ? "page_faults" : state_name(finding.state);
}

}  // namespace

std::string explanation_json(const analysis::Explanation& explanation,
                             const std::vector<std::string>& notes) {
  const analysis::Link& own = explanation.chain.front();
  JsonObject whole;
  whole.add("name", explanation.span.record.view().type->name)
      .add("verdict", verdict_of(explanation))
      .add("cause", cause_of(own.finding))
      .add("unusual", explanation.is_unusual)
      .add("deadlock", explanation.is_deadlock)
      .add("count", explanation.count)
      .add("span", span_json(explanation.span, own.activity));
  if (explanation.typical_span && explanation.typical) {
    whole.add("typical", span_json(*explanation.typical_span, *explanation.typical));
  }
  std::vector<JsonObject> holders;
  for (std::size_t index = 1; index < explanation.chain.size(); ++index) {
    const auto& [activity, finding] = explanation.chain[index];
    JsonObject& holder = with_thread(holders.emplace_back(), activity.stretch.thread);
    fill_activity(holder.add("cause", cause_of(finding)).add("time_ns", activity.stretch.from),
                  activity);
  }
  return whole.add("holders", holders).add("notes", notes).json() + '\n';
}

}  // namespace lookback::cli
