// `lookback sql`: the tables of the Parquet export, in SQLite.
#pragma once

#include <string_view>
#include <vector>

#include "output/rows.hpp"
#include "stream/selection.hpp"

namespace lookback::sql {

enum class Format : std::uint8_t { text, csv, json };

struct SqlRequest {
  const stream::Trace& trace;
  stream::Selection selection;
  std::vector<output::TableSource> sources;  // by SourceLabel::number
  std::string_view query;                    // one or more statements
  Format format;
  int fd;
};

// Throws UsageError for a mistake in the query.
stream::Remarks run_query(const SqlRequest& request);

}  // namespace lookback::sql
