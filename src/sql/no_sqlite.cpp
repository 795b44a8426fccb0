#include "sql/sql.hpp"

lookback::stream::Remarks lookback::sql::run_query(const SqlRequest& /*request*/) {
  throw Error(
      "this Lookback was built without SQLite. 'lookback export --format parquet' writes the same "
      "tables for DuckDB");
}
