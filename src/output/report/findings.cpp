#include "output/report/findings.hpp"

#include <algorithm>

#include "base/durations.hpp"
#include "model/keys.hpp"
#include "output/summary_output.hpp"
#include "state/functions.hpp"

namespace lookback::output::report {
namespace {

using analysis::ProcessSummary;
using analysis::ThreadSummary;

std::vector<std::string_view> lines_in(std::string_view text) {
  constexpr std::size_t kIndent = 4;
  std::vector<std::string_view> lines;
  for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos;
       text.remove_prefix(end + 1))
    lines.push_back(text.substr(kIndent, end - kIndent));
  return lines;
}

// The start of the last thing that it is known to have done.
std::optional<Time> last_moment_of(const ThreadSummary& thread) {
  if (thread.wait) return thread.wait->begin.time();
  std::optional<Time> last;
  if (!thread.spans.empty()) last = thread.spans.back().begin.time();
  for (const auto* const record : {&thread.last_event, &thread.last_sample}) {
    if (*record) last = std::max(last, std::optional(model::start_of((*record)->view())));
  }
  return last;
}

void add_place(base::JsonWriter& json, std::uint32_t tid, std::optional<Time> time, Time origin) {
  json.add("tid", tid);
  if (time) json.add("time", base::between(origin, *time));
}

void add_threads(base::JsonWriter& json, const ProcessSummary& process, Time origin) {
  json.add_objects("deadlocks", process.deadlocks, [&](base::JsonWriter& each, const auto& circle) {
    each.add_objects("waits", circle, [&](base::JsonWriter& wait, std::uint32_t tid) {
      add_place(wait, tid, last_moment_of(process.threads.at(tid)), origin);
      wait.add("text", deadlock_sentence(process, tid));
    });
  });
  json.add_objects("threads", process.threads, [&](base::JsonWriter& each, const auto& entry) {
    const ThreadSummary& thread = entry.second;
    add_place(each, entry.first, last_moment_of(thread), origin);
    each.add("thread", thread.name.origin.thread)
        .add("is_busy", !thread.spans.empty())
        .add("lines", lines_in(thread_lines(process, thread)));
  });
}

}  // namespace

void add_findings(base::JsonWriter& json, const std::vector<ProcessSummary>& processes,
                  const CpuUse& cpu, Time origin) {
  json.add_objects(
      "processes", processes, [&](base::JsonWriter& each, const ProcessSummary& process) {
        each.add("pid", process.origin.pid).add("process", process.origin.process);
        if (process.source != nullptr) each.add("source", process.source->name);
        add_ending(each, process.fate);
        each.add("sentence", ending_sentence(process))
            .add("notes", process.fate.notes)
            .add_unless_empty("command", process.fate.command);
        if (process.last_seen != Time{})
          each.add("last_seen", base::between(origin, process.last_seen));
        const CpuUse::Total used = cpu.of(model::process_key(process.origin.pid, process.source));
        if (!used.basis.empty()) each.add("cpu_ns", used.time).add("cpu_basis", used.basis);
        if (process.death) {
          const Record death = process.death->view();
          add_place(each.key("death").open(), death.origin->tid, death.time, origin);
          each.add("stack", state::functions_in(death.stack)).close();
        }
        add_threads(each, process, origin);
        each.add("error_count", process.error_count);
        each.add_objects("errors", process.errors,
                         [origin](base::JsonWriter& error, const model::KeptRecord& kept) {
                           const Record record = kept.view();
                           add_place(error, record.origin->tid, model::start_of(record), origin);
                           error.add("text", record_text(record));
                         });
      });
}

}  // namespace lookback::output::report
