#include "cli/input.hpp"

#include "capture/finder.hpp"
#include "capture/sources.hpp"
#include "cli/console.hpp"

namespace lookback::cli {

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

std::unique_ptr<model::SelectedSource> Input::records() {
  const model::Selection selection = capture::parse_selection(selection_.selection());
  return model::select(everything(), selection);
}

std::unique_ptr<model::SelectedSource> Input::whole_spans(model::WholeSpans options) {
  const model::Selection selection = capture::parse_selection(selection_.selection());
  return model::select_whole_spans(everything(), selection, std::move(options));
}

std::unique_ptr<Source> Input::everything() {
  if (!sources_) sources_.emplace(names());
  return sources_->read(model::parse_pairs(selection_.pairs));
}

int Input::conclude(const model::SelectedSource& records) {
  if (sources_) {
    for (const std::string& note : sources_->notes()) say(note);
  }
  for (const std::string& warning : records.warnings()) say(warning);
  return report_damage(records.damage());
}

std::vector<std::string> Input::names() const {
  std::vector<std::string> all{first_};
  all.insert(all.end(), more_.begin(), more_.end());
  return all;
}

const std::vector<std::string>& Input::hosts() {
  if (!sources_) sources_.emplace(names());
  return sources_->hosts();
}

std::string Input::as_arguments() const {
  std::string text;
  for (const std::string& name : names()) {
    if (!text.empty()) text += ' ';
    text += capture::parse_pid(name) ? name : shell_word(name);
  }
  for (const std::string& pair : selection_.pairs) text += " --pair " + shell_word(pair);
  return text;
}

}  // namespace lookback::cli
