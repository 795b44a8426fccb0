// SQLite's handles, closed when they go, and with errors as exceptions.
#pragma once

#include <sqlite3.h>

#include <memory>
#include <string>
#include <string_view>

namespace lookback::sql {

struct Close {
  void operator()(sqlite3* database) const { sqlite3_close_v2(database); }
  void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
};
using Statement = std::unique_ptr<sqlite3_stmt, Close>;

// It is in memory as far as it fits there, and else in a file that has no name. No query can open
// another file.
class Database {
 public:
  Database();

  [[nodiscard]] sqlite3* handle() const { return handle_.get(); }

  // Takes the first statement off `text`. Null if that is only a comment. Throws UsageError.
  [[nodiscard]] Statement prepare(std::string_view& text) const;
  // Returns whether there is a row. Throws Error.
  bool step(const Statement& statement) const;
  void run(std::string_view text) const;

 private:
  std::unique_ptr<sqlite3, Close> handle_;
};

}  // namespace lookback::sql
