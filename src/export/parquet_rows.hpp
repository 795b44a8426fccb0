// The three tables, and a record as a row of one of them: a JSON object, for DuckDB to convert.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <lookback/record.hpp>

#include "export/caches.hpp"

namespace lookback::exporting {

enum class Table : std::uint8_t { events, spans, samples };
inline constexpr std::array kTables{Table::events, Table::spans, Table::samples};

std::string_view table_name(Table table);
// As DuckDB's read_json() takes them.
std::string table_columns(Table table);

// These take the records of model::select_whole_spans(), with open begins only.
Table table_of(const Record& record);

class RowWriter {
 public:
  void append(model::ByteBuffer& out, const Record& record, std::string_view source);

 private:
  void append_maps(model::ByteBuffer& out, const Record& record);

  TypeCache<std::vector<std::string>> names_;
  OriginCache origins_;
  model::ByteBuffer integers_;
  model::ByteBuffer reals_;
  model::ByteBuffer texts_;
};

}  // namespace lookback::exporting
