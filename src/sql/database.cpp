#include "sql/database.hpp"

#include <lookback/record.hpp>

namespace lookback::sql {

Database::Database() {
  sqlite3* opened = nullptr;
  const int status =
      sqlite3_open_v2("", &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(opened);
  if (status != SQLITE_OK) throw Error(std::string("SQLite: ") + sqlite3_errstr(status));
  sqlite3_limit(opened, SQLITE_LIMIT_ATTACHED, 0);
  // Otherwise a misspelt "name" in double quotes would silently be a string.
  sqlite3_db_config(opened, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
  run("PRAGMA cache_size = -262144");
}

Statement Database::prepare(std::string_view& text) const {
  sqlite3_stmt* prepared = nullptr;
  const char* rest = nullptr;
  if (sqlite3_prepare_v2(handle(), text.data(), static_cast<int>(text.size()), &prepared, &rest) !=
      SQLITE_OK)
    throw UsageError(sqlite3_errmsg(handle()));
  // SQLite stops at a NUL.
  text.remove_prefix(rest != text.data() ? static_cast<std::size_t>(rest - text.data())
                                         : text.size());
  return Statement(prepared);
}

bool Database::step(const Statement& statement) const {
  const int status = sqlite3_step(statement.get());
  if (status == SQLITE_ROW || status == SQLITE_DONE) return status == SQLITE_ROW;
  throw Error(std::string("SQLite: ") + sqlite3_errmsg(handle()) +
              (status == SQLITE_FULL ? ". TMPDIR names its folder, and --since or --events makes "
                                       "the tables smaller"
                                     : ""));
}

void Database::run(std::string_view text) const { step(prepare(text)); }

}  // namespace lookback::sql
