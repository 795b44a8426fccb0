#pragma once

#include <memory>
#include <string_view>

#include <lookback/record.hpp>

#include "output/output.hpp"

namespace lookback::output {

// One JSON object a line. Throws OutputClosed once nobody reads `fd`.
class JsonPrinter final : public Sink {
 public:
  explicit JsonPrinter(int fd);
  ~JsonPrinter() override;

  void write(const Record& record) override { write(record, {}); }
  // Adds the key "cursor", unless `cursor` is empty.
  void write(const Record& record, std::string_view cursor);
  void flush() override;
  void finish() override { flush(); }

 private:
  class Lines;
  std::unique_ptr<Lines> lines_;
};

}  // namespace lookback::output
