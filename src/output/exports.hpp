// The formats of `lookback export`. A new one is a function here and a row of export_formats().
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/profile.hpp"
#include "output/parquet.hpp"
#include "stream/selection.hpp"

namespace lookback::output {

struct ExportRequest {
  const stream::Trace& trace;
  stream::Selection selection;
  std::string path;       // "-" for standard output
  std::string arguments;  // the sources, as words of a shell
  analysis::View view = analysis::View::samples;
  std::string span{};
  ParquetOptions parquet{};
};

struct Exported {
  std::string summary;  // such as "12 spans and 3 other records"
  stream::Remarks remarks;
};

struct ExportFormat {
  enum class Makes : std::uint8_t { text, binary, folder };

  std::string_view name;
  Makes makes;
  Exported (*write)(const ExportRequest&);
};

std::span<const ExportFormat> export_formats();

}  // namespace lookback::output
