#include "sql/results.hpp"

#include <fmt/format.h>

#include <set>

#include "base/json.hpp"
#include "model/render.hpp"
#include "output/csv.hpp"
#include "output/table.hpp"

namespace lookback::sql {
namespace {

class Cell {
 public:
  Cell(const Statement& statement, std::size_t column)
      : statement_(statement.get()),
        column_(static_cast<int>(column)),
        type_(sqlite3_column_type(statement_, column_)) {}

  [[nodiscard]] bool is_null() const { return type_ == SQLITE_NULL; }
  [[nodiscard]] bool is_number() const {
    return type_ == SQLITE_INTEGER ||
           (type_ == SQLITE_FLOAT && std::isfinite(sqlite3_column_double(statement_, column_)));
  }

  [[nodiscard]] std::string text() const {
    if (type_ == SQLITE_FLOAT) return fmt::format("{}", sqlite3_column_double(statement_, column_));
    const auto* const data =
        static_cast<const std::byte*>(sqlite3_column_blob(statement_, column_));
    const ByteView bytes(data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column_)));
    if (type_ != SQLITE_BLOB) return std::string(base::text_of(bytes));
    std::string hex;
    model::append_hex(hex, bytes);
    return hex;
  }

 private:
  sqlite3_stmt* statement_;
  int column_;
  int type_;
};

// Aligning needs the rows in memory, so a long result has its headings again now and then.
void write_text(const Database& database, const Statement& statement,
                const std::vector<std::string>& headings, output::Output& out) {
  constexpr std::size_t kRowsAtOnce = 10'000;
  for (bool has_row = database.step(statement), is_first = true; has_row || is_first;
       is_first = false) {
    std::vector<std::vector<std::string>> rows{headings};
    for (; has_row && rows.size() <= kRowsAtOnce; has_row = database.step(statement)) {
      std::vector<std::string>& row = rows.emplace_back();
      for (std::size_t column = 0; column < headings.size(); ++column) {
        const Cell cell(statement, column);
        row.push_back(cell.is_null() ? "NULL" : cell.text());
      }
    }
    out.buffer().append(output::table(rows));
    out.flush();
  }
}

void write_csv(const Database& database, const Statement& statement,
               const std::vector<std::string>& headings, output::Output& out) {
  const auto write_row = [&](auto write_cell) {
    for (std::size_t column = 0; column < headings.size(); ++column) {
      if (column != 0) out.buffer().put(',');
      write_cell(column);
    }
    out.end_line();
  };
  bool has_row = database.step(statement);
  write_row([&](std::size_t column) { output::append_csv_text(out.buffer(), headings[column]); });
  for (; has_row; has_row = database.step(statement)) {
    write_row([&](std::size_t column) {
      const Cell cell(statement, column);
      cell.is_number() ? out.buffer().append(cell.text())
                       : output::append_csv_text(out.buffer(), cell.text());
    });
  }
}

void write_json(const Database& database, const Statement& statement, std::vector<std::string> keys,
                output::Output& out) {
  std::set<std::string> taken;
  for (std::string& key : keys) {
    const std::string stem = key;
    for (int suffix = 2; !taken.insert(key).second; ++suffix)
      key = fmt::format("{}_{}", stem, suffix);
  }
  while (database.step(statement)) {
    base::JsonWriter json(out.buffer());
    json.open();
    for (std::size_t column = 0; column < keys.size(); ++column) {
      const Cell cell(statement, column);
      json.key(keys[column]);
      cell.is_null()     ? json.null()
      : cell.is_number() ? json.raw(cell.text())
                         : json.value(cell.text());
    }
    json.close();
    out.end_line();
  }
}

}  // namespace

void write_results(const Database& database, const Statement& statement,
                   const std::vector<std::string>& headings, Format format, output::Output& out) {
  if (format == Format::text) write_text(database, statement, headings, out);
  if (format == Format::csv) write_csv(database, statement, headings, out);
  if (format == Format::json) write_json(database, statement, headings, out);
  out.flush();
}

}  // namespace lookback::sql
