// Tables in Parquet, as FOLDER/TABLE/host=HOST/date=DATE/part-TIME-N.parquet.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <lookback/record.hpp>

#include "output/rows.hpp"

namespace lookback::output {

struct ParquetOptions {
  std::vector<TableSource> sources;  // by SourceLabel::number
  bool force = false;                // replace the tables that are in the folder
  // Rows wait on disk until there is this much of them. The largest partition's then make a file.
  std::uint64_t waiting_bytes = std::uint64_t{512} << 20;
};

// Takes the records of state::read_intervals().
class TableWriter {
 public:
  TableWriter() = default;
  TableWriter(const TableWriter&) = delete;
  TableWriter& operator=(const TableWriter&) = delete;
  virtual ~TableWriter() = default;

  virtual void write(const Record& record, const state::Kin* kin) = 0;
  virtual void finish() = 0;
};

// Throws Error, and changes nothing, if DuckDB is missing or the folder is in the way.
std::unique_ptr<TableWriter> parquet_tables(const std::filesystem::path& folder,
                                            ParquetOptions options);

}  // namespace lookback::output
