#include "stream/batch.hpp"

namespace lookback::stream {
namespace {

class OneByOne final : public BatchSource {
 public:
  explicit OneByOne(std::unique_ptr<Source> source) : source_(std::move(source)) {}

  Batch next_batch() override {
    const Record* const record = source_->next();
    if (record == nullptr) return {};
    record_ = *record;
    return {&record_, 1};
  }

  [[nodiscard]] std::vector<std::string> damage() const override { return source_->damage(); }
  std::optional<Extent> extent() override { return source_->extent(); }
  void skip_to(Time time) override { source_->skip_to(time); }

 private:
  std::unique_ptr<Source> source_;
  Record record_;
};

}  // namespace

std::unique_ptr<BatchSource> in_batches(std::unique_ptr<Source> source) {
  if (dynamic_cast<BatchSource*>(source.get()) == nullptr) {
    return std::make_unique<OneByOne>(std::move(source));
  }
  return std::unique_ptr<BatchSource>(static_cast<BatchSource*>(source.release()));
}

}  // namespace lookback::stream
