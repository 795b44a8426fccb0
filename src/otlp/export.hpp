// `export --format otlp`.
#pragma once

#include "otlp/batches.hpp"
#include "stream/selection.hpp"

namespace lookback::otlp {

// Reads once to find the trees that the selection picks and the slow spans, and once to send them.
Sent export_trees(const stream::Trace& trace, const stream::Selection& selection,
                  const Settings& settings, std::vector<std::string> hosts);

}  // namespace lookback::otlp
