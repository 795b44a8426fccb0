// The rows of a statement, as aligned text, CSV or JSON lines.
#pragma once

#include "output/output.hpp"
#include "sql/database.hpp"
#include "sql/sql.hpp"

namespace lookback::sql {

void write_results(const Database& database, const Statement& statement,
                   const std::vector<std::string>& headings, Format format, output::Output& out);

}  // namespace lookback::sql
