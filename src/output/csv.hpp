// One row for each record, with a column for each field.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <lookback/record.hpp>

#include "output/caches.hpp"
#include "output/output.hpp"

namespace lookback::output {

// Quoted as need be, and safe in a terminal and a spreadsheet.
void append_csv_text(base::ByteBuffer& out, std::string_view text);

class CsvWriter final : public Sink {
 public:
  // Writes the headings, with a column for each field of `types`.
  CsvWriter(int fd, const std::vector<const EventType*>& types);

  void write(const Record& record) override;
  void flush() override { output_.flush(); }
  void finish() override { flush(); }

 private:
  struct Place {
    std::size_t column;  // past the last for a value that has none
    std::string name;
  };

  void append_fixed_cells(const Record& record);
  void append_value_cells(const Record& record);

  Output output_;
  std::map<std::string, std::size_t> columns_;
  TypeCache<std::vector<Place>> places_;
  OriginCache origins_;
  std::vector<base::ByteBuffer> cells_;
  std::optional<std::int64_t> second_;
  std::string second_text_;
};

}  // namespace lookback::output
