#pragma once

#include <memory>

#include <lookback/record.hpp>

#include "base/escape.hpp"
#include "output/output.hpp"

namespace lookback::output {

struct TextOptions {
  bool colour = false;
};

// One aligned line a record, in local time, after a line that starts with "--" for each new day.
// Throws OutputClosed once nobody reads `fd`.
class TextPrinter final : public Sink {
 public:
  explicit TextPrinter(int fd, TextOptions options = {});
  ~TextPrinter() override;

  void write(const Record& record) override;
  void flush() override;
  void finish() override { flush(); }

 private:
  class Lines;
  std::unique_ptr<Lines> lines_;
};

}  // namespace lookback::output
