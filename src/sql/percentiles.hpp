// The aggregates that SQLite lacks, under the names that they have in DuckDB and in SQLite's own
// extension. All are exact.
#pragma once

#include <set>
#include <string>

#include "sql/database.hpp"

namespace lookback::sql {

// `warnings` must outlast the database.
void add_percentiles(const Database& database, std::set<std::string>& warnings);

}  // namespace lookback::sql
