// The tables of the Parquet export and of `lookback sql`, and a record as a row of them.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <lookback/value.hpp>

#include "base/json.hpp"
#include "output/caches.hpp"
#include "state/observer.hpp"

namespace lookback::output {

enum class Table : std::uint8_t { events, spans, samples, waits };
inline constexpr std::array kTables{Table::events, Table::spans, Table::samples, Table::waits};

std::string_view table_name(Table table);
// For the records of state::read_intervals(). A wait is a span too.
std::span<const Table> tables_of(const Record& record);

enum class Column : std::uint8_t {
  time_ns,
  source,
  pid,
  tid,
  process,
  thread,
  channel,
  name,
  level,
  kind,
  message,
  value,
  duration_ns,
  id,
  missing,
  span_id,
  parent_id,
  event,
  period,
  call,
  object,
  function,
  holder_tid,
  holder_function,
  integers,
  reals,
  texts,
  stack,
  truncated,
};

struct ColumnInfo {
  Column column;
  std::string_view name;
  std::string_view type;  // in DuckDB
  unsigned tables;        // a bit for each
};
std::vector<ColumnInfo> columns_of(Table table);
std::string_view column_name(Column column);

// The map that has a value: Column::integers, Column::reals or Column::texts.
Column map_of(const Value& value);

struct TableSource {
  std::string name;
  std::string host;
};

// A column that is not set is NULL.
class TableRow {
 public:
  virtual ~TableRow() = default;

  // Asked before work that only this column needs.
  [[nodiscard]] virtual bool wants(Column column) const = 0;
  virtual void set_integer(Column column, std::int64_t value) = 0;
  virtual void set_real(Column column, double value) = 0;
  virtual void set_text(Column column, std::string_view value) = 0;
  virtual void set_boolean(Column column, bool value) = 0;
  // A map or a list.
  virtual void set_json(Column column, std::string_view value) = 0;
};

class RowFiller {
 public:
  void fill(TableRow& row, Table table, const Record& record, const state::Kin* kin,
            std::string_view source);
  // The keys of the values that for_each_flat_value() gives.
  const std::vector<std::string>& keys_of(const EventType& type);

 private:
  void fill_map(TableRow& row, Column map, const Record& record);

  TypeCache<std::vector<std::string>> keys_;
  base::ByteBuffer json_;
};

}  // namespace lookback::output
