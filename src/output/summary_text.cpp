#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/escape.hpp"
#include "base/units.hpp"
#include "output/explain_output.hpp"
#include "output/summary_output.hpp"
#include "output/text_value.hpp"
#include "state/functions.hpp"

namespace lookback::output {
namespace {

using analysis::OpenInterval;
using analysis::ProcessSummary;
using analysis::ThreadSummary;

constexpr std::size_t kFramesInSummary = 24;
constexpr std::size_t kThreadsNamed = 3;

std::string line(std::size_t indent, const std::string& text) {
  return std::string(indent, ' ') + base::escape_for_terminal(text) + '\n';
}

std::string stack_row(std::size_t indent, const Stack* stack) {
  if (stack == nullptr) return "";
  const std::vector<std::string> functions = state::functions_in(stack);
  const bool hides_cut = stack->truncated && functions.size() <= kFramesInSummary;
  return line(indent, stack_line(functions, kFramesInSummary) + (hides_cut ? " < ..." : ""));
}

std::string name_in(const ProcessSummary& process, std::uint32_t tid) {
  const auto known = process.threads.find(tid);
  return known != process.threads.end()
             ? analysis::thread_text(known->second.name)
             : analysis::thread_text({process.origin.pid, tid}, process.source);
}

// "for mutex m, which worker (41/43) holds in refresh".
std::string waiting_text(const ProcessSummary& process, const OpenInterval& wait) {
  const Record begin = wait.begin.view();
  const std::optional<model::WaitBegin> view = model::wait_begin_of(begin);
  if (!view) return "for something unknown";
  std::string text = analysis::wait_clause(state::awaited_in(*view));
  if (const std::string_view own = state::own_function(begin.stack); !own.empty())
    text += fmt::format(", called from {}", own);
  if (view->holder_pid) text += fmt::format("; process {} had that lock", *view->holder_pid);
  if (!view->holder_tid) return text;
  const std::string holder = name_in(process, *view->holder_tid);
  if (!is_lock(view->kind)) return fmt::format("{}, for {} to end", text, holder);
  return fmt::format("{}; {} took it{}{}", text, holder,
                     view->holder_function.empty() ? "" : " in ", view->holder_function);
}

// Nobody saw when a killed process ended, so its threads may have gone on for longer.
std::string length_text(const ProcessSummary& process, const OpenInterval& open) {
  const bool is_exact = process.fate.ending == stream::Ending::running && !open.is_in_doubt;
  return fmt::format("since {} ({}{})", base::local_time_text(open.begin.time()),
                     is_exact ? "" : "at least ", base::duration_text(open.length));
}

// The idle threads of a pool are shown once. Their stacks are interned.
bool is_alike(const ThreadSummary& a, const ThreadSummary& b) {
  if (!a.spans.empty() || !b.spans.empty() || !a.wait || !b.wait) return false;
  const Record first = a.wait->begin.view();
  const Record second = b.wait->begin.view();
  return first.stack == second.stack && first.type == second.type &&
         std::ranges::equal(first.fields, second.fields);
}

std::string threads_text(const ProcessSummary& process) {
  std::vector<std::vector<const ThreadSummary*>> groups;
  for (const auto& entry : process.threads) {
    const auto group = std::ranges::find_if(
        groups, [&entry](const auto& each) { return is_alike(*each.front(), entry.second); });
    (group != groups.end() ? *group : groups.emplace_back()).push_back(&entry.second);
  }
  std::string text;
  for (const auto& group : groups) {
    std::vector<std::string> names;
    for (const ThreadSummary* thread :
         std::span(group).first(std::min(group.size(), kThreadsNamed)))
      names.push_back(analysis::thread_text(thread->name));
    if (group.size() > kThreadsNamed)
      names.push_back(fmt::format("and {} more", group.size() - kThreadsNamed));
    text += '\n' + line(2, fmt::format("{}{}", fmt::join(names, ", "),
                                       group.size() > 1 ? ", alike; the first is" : ""));
    text += thread_lines(process, *group.front());
  }
  return text;
}

std::string process_text(const ProcessSummary& process) {
  std::string text = line(0, ending_sentence(process));
  if (process.death) text += stack_row(2, process.death->view().stack);
  for (const std::string& note : process.fate.notes) text += line(2, "Note: " + note + '.');
  for (const std::vector<std::uint32_t>& circle : process.deadlocks) {
    text += '\n' + line(2, "Deadlock:");
    for (const std::uint32_t tid : circle) text += line(4, deadlock_sentence(process, tid));
  }
  text += threads_text(process);
  if (process.errors.empty()) return text;
  const bool is_all = process.error_count == process.errors.size();
  text += '\n' + line(2, base::count_text(process.error_count, "error") +
                             (is_all ? ":" : ", of which the latest are:"));
  for (const model::KeptRecord& error : process.errors)
    text += line(4, base::local_time_text(error.time()) + "  " + record_text(error.view()));
  return text;
}

std::string unusual_text(const analysis::Summary& summary, const std::string& sources) {
  if (summary.unusual.empty()) return summary.has_spans ? "\nNo span took unusually long.\n" : "";
  std::string text =
      summary.has_more_unusual ? "\nThe longest of the unusual spans:\n" : "\nUnusual spans:\n";
  for (const analysis::Explanation& each : summary.unusual) {
    const analysis::Stretch& stretch = each.chain.links.front().activity.stretch;
    text += line(2, fmt::format("{}  {}  {}", base::local_time_text(stretch.from),
                                analysis::thread_text(stretch.thread),
                                record_text(each.span.record.view())));
    text += line(4, verdict_of(each));
  }
  const analysis::SpanSurvey::Span& first = summary.unusual.front().span;
  return text + '\n' +
         line(0, fmt::format("Next: lookback explain {} {}{}", sources,
                             base::shell_word(first.record.view().type->name),
                             first.is_open ? " --open" : ""));
}

}  // namespace

std::string record_text(const Record& record) {
  if (record.type->kind == Kind::log) return message_of(record);
  const std::string values = fields_text(record);
  return values.empty() ? record.type->name : record.type->name + ' ' + values;
}

std::string thread_lines(const ProcessSummary& process, const ThreadSummary& thread) {
  std::string text;
  for (const OpenInterval& span : thread.spans) {
    text += line(
        4, fmt::format("in {}, {}{}", record_text(span.begin.view()), length_text(process, span),
                       span.is_in_doubt ? ", unless its end is among lost records" : ""));
  }
  if (thread.more_spans != 0)
    text += line(4, fmt::format("and in {} between those",
                                base::count_text(thread.more_spans, "more span")));
  if (thread.wait) {
    text += line(4, fmt::format("waiting {}, {}", waiting_text(process, *thread.wait),
                                length_text(process, *thread.wait)));
    return text + stack_row(6, thread.wait->begin.view().stack);
  }
  if (thread.last_event) {
    const Record last = thread.last_event->view();
    text += line(4, fmt::format("last recorded {} at {}", record_text(last),
                                base::local_time_text(last.time)));
  }
  if (thread.last_sample) {
    text += line(4, fmt::format("last seen running at {}",
                                base::local_time_text(thread.last_sample->time())));
    text += stack_row(6, thread.last_sample->view().stack);
  }
  return text.empty() ? line(4, "in no recorded span or wait") : text;
}

std::string ending_sentence(const ProcessSummary& process) {
  const std::string name =
      fmt::format("{} ({}{})", process.origin.process, process.origin.pid,
                  process.source != nullptr ? " in " + process.source->name : "");
  const stream::Fate& fate = process.fate;
  const std::string last = process.last_seen != Time{}
                               ? " It was last seen at " +
                                     base::local_time_text(process.last_seen, base::Date::shown) +
                                     '.'
                               : "";
  if (fate.ending == stream::Ending::running) return name + " is running.";
  if (fate.ending == stream::Ending::unknown)
    return name + ": the source doesn't say whether it ended." + last;
  if (fate.ending == stream::Ending::killed)
    return fmt::format("{} was {}.{}", name, ending_text(fate), last);
  if (fate.ending == stream::Ending::dead) {
    const bool sees_crashes = std::ranges::count(fate.parts, "crash") != 0;
    return fmt::format("{} ended without calling exit: it was killed{}, or it called exec.{}", name,
                       sees_crashes ? "" : ", it crashed", last);
  }
  if (!process.death) return fmt::format("{} {}.{}", name, ending_text(fate), last);
  const Record record = process.death->view();
  const auto address = model::death_of(record).value_or(model::Death{}).address;
  const std::string_view own = state::own_function(record.stack);
  return fmt::format("{} {}{}{}{}, on {} at {}.", name, ending_text(fate),
                     address ? fmt::format(" at address {:#x}", *address) : "",
                     own.empty() ? "" : " in ", own, analysis::thread_text(*record.origin, nullptr),
                     base::local_time_text(record.time, base::Date::shown));
}

std::string deadlock_sentence(const ProcessSummary& process, std::uint32_t tid) {
  return fmt::format("{} waits {}", name_in(process, tid),
                     waiting_text(process, process.threads.at(tid).wait.value()));
}

std::string summary_text(const analysis::Summary& summary, const std::string& sources) {
  std::string text;
  for (const ProcessSummary& process : summary.processes) {
    if (!text.empty()) text += '\n';
    text += process_text(process);
  }
  if (summary.processes.empty()) text = "The source has no records.\n";
  return text + unusual_text(summary, sources);
}

}  // namespace lookback::output
