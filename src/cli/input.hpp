// The sources and the selection of a command that reads.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "capture/source_set.hpp"
#include "cli/options.hpp"
#include "model/whole_spans.hpp"

namespace lookback::cli {

// What it gives lasts no longer than it does. Each call reads from the start.
class Input {
 public:
  Input() = default;
  // Another source, with the selection of `like`.
  Input(const Input& like, std::string source)
      : first_(std::move(source)), selection_(like.selection_) {}

  void declare(Parser& parser);
  // For a command whose last argument follows the sources.
  void declare(Parser& parser, const char* last_name, std::string& last, const char* last_help);

  // Those that the selection picks.
  std::unique_ptr<model::SelectedSource> records();
  std::unique_ptr<model::SelectedSource> whole_spans(model::WholeSpans options = {});
  // Whatever the selection.
  std::unique_ptr<Source> everything();

  // After `records` was read to its end: says what is worth knowing, and gives the exit status.
  int conclude(const model::SelectedSource& records);

  [[nodiscard]] std::vector<std::string> names() const;
  // The machine that each source is from, or empty.
  const std::vector<std::string>& hosts();
  // The sources, as the arguments of another command.
  [[nodiscard]] std::string as_arguments() const;

 private:
  std::string first_;
  std::vector<std::string> more_;
  SelectionOptions selection_;
  std::optional<capture::SourceSet> sources_;
};

}  // namespace lookback::cli
