// The sources and the selection of a command that reads.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/options.hpp"
#include "reader/trace.hpp"
#include "stream/selection.hpp"
#include "stream/shifted_trace.hpp"

namespace lookback::cli {

// Sets this process up for large sources.
void prepare_to_read();

// What it gives lasts no longer than it does.
class Input {
 public:
  Input() = default;
  // Another source, with the selection of `like`.
  Input(const Input& like, std::string source)
      : first_(std::move(source)), selection_(like.selection_) {}

  void declare(Parser& parser);
  // For a command whose last argument follows the sources.
  void declare(Parser& parser, const char* last_name, std::string& last, const char* last_help);

  [[nodiscard]] stream::Selection selection() const;
  enum class Progress : std::uint8_t { shown, hidden };
  // Opens the sources, after checking the selection.
  const reader::OpenedTrace& trace(Progress progress = Progress::shown);
  // The same, with the clocks of several sources corrected. It says by how much.
  const stream::Trace& trace_on_one_clock();

  // Says what is worth knowing after a reading, and gives the exit status.
  int conclude(const stream::Remarks& remarks);

  [[nodiscard]] std::vector<std::string> names() const;
  // The sources, as the arguments of another command.
  [[nodiscard]] std::string as_arguments() const;

 private:
  std::string first_;
  std::vector<std::string> more_;
  SelectionOptions selection_;
  std::optional<reader::OpenedTrace> trace_;
  std::optional<stream::ShiftedTrace> shifted_;
};

}  // namespace lookback::cli
