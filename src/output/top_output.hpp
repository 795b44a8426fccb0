// One interval of `top`.
#pragma once

#include <string>
#include <vector>

#include "analysis/live_view.hpp"
#include "stream/fate.hpp"

namespace lookback::output {

struct TopFrame {
  analysis::LiveFigures figures;
  std::vector<std::pair<std::uint32_t, stream::Fate>> processes;  // with their pids
};

// The lines of a table, its headings first, or one sentence that says why there is none.
using Section = std::vector<std::string>;

struct TopText {
  Section heading;
  Section spans;  // a row for each of LiveFigures::spans, in their order
  Section waits;
  Section functions;
  Section events;
};

TopText top_text(const TopFrame& frame);
// All of it, with at most `most_rows` of waits and of functions.
std::string top_block(const TopFrame& frame, std::size_t most_rows);
std::string top_json(const TopFrame& frame);

std::vector<std::string> lines_of(std::string_view text);

}  // namespace lookback::output
