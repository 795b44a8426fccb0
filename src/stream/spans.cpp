#include "stream/spans.hpp"

namespace lookback::stream {
namespace {

class PairedSpans final : public Stage {
 public:
  using Stage::Stage;

  Batch next_batch() override {
    const Batch batch = input().next_batch();
    for (Record& record : batch) pairer_.observe(record);
    return batch;
  }

  [[nodiscard]] std::vector<std::string> warnings() const override { return pairer_.warnings(); }

 private:
  SpanPairer pairer_;
};

}  // namespace

std::unique_ptr<BatchSource> pair_spans(std::unique_ptr<Source> source) {
  return std::make_unique<PairedSpans>(std::move(source));
}

}  // namespace lookback::stream
