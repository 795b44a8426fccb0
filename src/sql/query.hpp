// A user's SQL, made ready for SQLite.
//
// Queries that were written for the Parquet tables should run here too. SQLite has no maps, and
// would take integers['rows'] for the whole map under the name 'rows'. So each such look-up becomes
// a column of its own, which is filled as the records are read.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "output/rows.hpp"

namespace lookback::sql {

struct LookUp {
  output::Column map;
  std::string key;
  std::string heading;  // as it was written
};

struct Query {
  // Whether it may read the table or the column of this name. Others need not be filled.
  [[nodiscard]] bool mentions(std::string_view name) const;

  std::string text;
  std::vector<LookUp> look_ups{};   // the first is the column look_up_name(0)
  std::set<std::string> names{};    // in lower case
  std::set<std::string> fields{};   // those of the names that may mean a field
  std::set<std::string> aliases{};  // and those that first appear after AS
  bool takes_all_columns = false;
};

// It leaves every mistake but one for SQLite to find: UsageError for an empty query.
Query parse_query(std::string_view text);

// SQLite ignores the case of names, and keys may differ in nothing else. So it has a number.
std::string look_up_name(const Query& query, std::size_t place);
// A heading of the result, with each look_up_name() as the user wrote it.
std::string plain_heading(const Query& query, std::string heading);

std::string lowered(std::string_view text);
std::string quoted_name(std::string_view name);

}  // namespace lookback::sql
