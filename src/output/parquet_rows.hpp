// The three tables, and a record as a row of one of them: a JSON object, for DuckDB to convert.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <lookback/record.hpp>

#include "base/json.hpp"
#include "output/caches.hpp"
#include "state/observer.hpp"

namespace lookback::output {

enum class Table : std::uint8_t { events, spans, samples };
inline constexpr std::array kTables{Table::events, Table::spans, Table::samples};

std::string_view table_name(Table table);
// As DuckDB's read_json() takes them.
std::string table_columns(Table table);

// These take the records of state::read_intervals().
Table table_of(const Record& record);

class RowWriter {
 public:
  void append(base::ByteBuffer& out, const Record& record, const state::Kin* kin,
              std::string_view source);

 private:
  void add_maps(base::JsonWriter& json, const Record& record);

  TypeCache<std::vector<std::string>> names_;
  OriginCache origins_;
  base::ByteBuffer integers_;
  base::ByteBuffer reals_;
  base::ByteBuffer texts_;
};

}  // namespace lookback::output
