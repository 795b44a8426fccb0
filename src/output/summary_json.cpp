#include <fmt/format.h>

#include "output/explain_output.hpp"
#include "output/json_value.hpp"
#include "output/summary_output.hpp"
#include "state/functions.hpp"

namespace lookback::output {
namespace {

void fill_open_span(base::JsonWriter& json, const analysis::OpenInterval& span) {
  const Record begin = span.begin.view();
  add_span(json.add("name", begin.type->name), begin);
  json.add("duration_ns", span.length).add("end_may_be_lost", span.is_in_doubt);
}

void add_stack(base::JsonWriter& json, const Record& record) {
  json.add("time_ns", record.time).add_unless_empty("function", state::own_function(record.stack));
  json.add("stack", state::functions_in(record.stack));
}

void write_present_wait(base::JsonWriter& json, const analysis::OpenInterval& wait) {
  const Record begin = wait.begin.view();
  add_stack(json.open().add("duration_ns", wait.length), begin);
  if (const auto view = model::wait_begin_of(begin)) {
    add_awaited(json, state::awaited_in(*view));
    json.add("holder_tid", view->holder_tid)
        .add_unless_empty("holder_function", view->holder_function);
  }
  json.close();
}

void fill_record(base::JsonWriter& json, const model::KeptRecord& kept) {
  const Record record = kept.view();
  add_span(json.add("name", record.type->name), record);
  if (record.type->kind == Kind::log) json.add("message", message_of(record));
}

void fill_thread(base::JsonWriter& json, const analysis::ThreadSummary& thread) {
  add_thread(json, thread.name.origin, thread.name.source);
  json.add_objects("open_spans", thread.spans, fill_open_span)
      .add("more_open_spans", thread.more_spans);
  json.key("wait");
  thread.wait ? write_present_wait(json, *thread.wait) : void(json.null());
  if (thread.last_event) {
    fill_record(json.key("last_record").open(), *thread.last_event);
    json.close();
  }
  if (thread.last_sample) {
    add_stack(json.key("last_sample").open(), thread.last_sample->view());
    json.close();
  }
}

void fill_process(base::JsonWriter& json, const analysis::ProcessSummary& process) {
  json.add("pid", process.origin.pid).add("process", process.origin.process);
  if (process.source != nullptr) json.add("source", process.source->name);
  add_ending(json, process.fate);
  if (process.death) {
    const Record record = process.death->view();
    add_stack(json.key("death").open().add("tid", record.origin->tid), record);
    if (const auto address = model::death_of(record).value_or(model::Death{}).address)
      json.add("address", fmt::format("{:#x}", *address));
    json.close();
  }
  json.add("parts", process.fate.parts)
      .add("notes", process.fate.notes)
      .add("deadlocks", process.deadlocks);
  json.add_objects("threads", process.threads, [](base::JsonWriter& each, const auto& thread) {
    fill_thread(each, thread.second);
  });
  json.add("error_count", process.error_count).add_objects("errors", process.errors, fill_record);
}

void fill_unusual(base::JsonWriter& json, const analysis::Explanation& explanation) {
  fill_record(json, explanation.span.record);
  json.add("duration_ns", explanation.span.duration).add("open", explanation.span.is_open);
  if (explanation.typical_span) json.add("typical_ns", explanation.typical_span->duration);
  json.add("cause", cause_of(explanation.chain.links.front().finding))
      .add("verdict", verdict_of(explanation));
}

}  // namespace

void add_ending(base::JsonWriter& json, const stream::Fate& fate) {
  json.add("ending", stream::name_of_ending(fate.ending)).add("exit_status", fate.exit_status);
  json.add("signal", fate.signal.empty() ? std::nullopt : std::optional(fate.signal));
}

std::string summary_json(const analysis::Summary& summary) {
  return base::json_object([&summary](base::JsonWriter& json) {
    json.add_objects("processes", summary.processes, fill_process);
    json.add_objects("unusual", summary.unusual, fill_unusual)
        .add("has_more_unusual", summary.has_more_unusual);
  });
}

}  // namespace lookback::output
