#include "cli/input.hpp"

#include <malloc.h>

#include "analysis/clocks.hpp"
#include "base/descriptor.hpp"
#include "base/escape.hpp"
#include "buffer/finder.hpp"
#include "cli/console.hpp"

namespace lookback::cli {

void prepare_to_read() {
  base::allow_many_descriptors();
  // Each packed block takes and frees a few megabytes, and faulting those in again each time would
  // cost as much as decoding it.
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
}

void Input::declare(Parser& parser) {
  parser.argument("SOURCE", first_, kSourceHelp);
  parser.arguments("SOURCE", more_, "More of them, merged by time");
  selection_.declare(parser);
}

void Input::declare(Parser& parser, const char* last_name, std::string& last,
                    const char* last_help) {
  declare(parser);
  parser.argument(last_name, last, last_help);
}

stream::Selection Input::selection() const {
  return stream::parse_selection(selection_.selection());
}

const reader::OpenedTrace& Input::trace(Progress progress) {
  if (trace_) return *trace_;
  prepare_to_read();
  reader::OpenedTrace& trace = trace_.emplace(names(), selection().pairs);
  if (progress == Progress::shown) trace.show_progress();
  return trace;
}

const stream::Trace& Input::trace_on_one_clock() {
  const auto clocks = analysis::find_clock_offsets(trace());
  for (const analysis::ClockOffset& clock : clocks) say(clock_text(clock));
  return shifted_.emplace(trace(), offsets_by_source(clocks));
}

int Input::conclude(const stream::Remarks& remarks) {
  for (const std::string& note : trace().notes()) say(note);
  for (const std::string& warning : remarks.warnings) say(warning);
  return report_damage(remarks.damage);
}

std::vector<std::string> Input::names() const {
  std::vector<std::string> all{first_};
  all.insert(all.end(), more_.begin(), more_.end());
  return all;
}

std::string Input::as_arguments() const {
  std::string text;
  for (const std::string& name : names()) {
    if (!text.empty()) text += ' ';
    text += buffer::parse_pid(name) ? name : base::shell_word(name);
  }
  for (const std::string& pair : selection_.pairs) text += " --pair " + base::shell_word(pair);
  return text;
}

}  // namespace lookback::cli
