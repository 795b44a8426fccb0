#include "reader/progress.hpp"

#include <fmt/format.h>

#include "base/console.hpp"
#include "base/durations.hpp"
#include "base/units.hpp"

namespace lookback::reader {
namespace {

class Progress final : public stream::Stage {
 public:
  Progress(std::unique_ptr<Source> source, std::chrono::steady_clock::time_point start,
           bool knows_extent)
      : Stage(std::move(source)),
        next_line_(start + std::chrono::seconds(1)),
        wants_extent_(knows_extent) {}
  ~Progress() override { erase(); }

  stream::Batch next_batch() override {
    constexpr std::uint64_t kRecordsBetweenLooks = 4096;
    const stream::Batch batch = input().next_batch();
    records_ += batch.size();
    if (batch.empty()) {
      erase();
    } else if (records_ >= next_look_) [[unlikely]] {
      next_look_ = records_ + kRecordsBetweenLooks;
      show(batch.front().time);
    }
    return batch;
  }

 private:
  void show(Time reached) {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_line_) return;
    next_line_ = now + std::chrono::milliseconds(200);
    if (std::exchange(wants_extent_, false)) extent_ = input().extent();
    std::string line = "reading: " + base::count_text(records_, "record");
    if (extent_ && extent_->first < extent_->last) {
      const std::chrono::duration<double> done = base::between(extent_->first, reached);
      line += fmt::format(", {:.0f}% of the time",
                          100 * (done / base::between(extent_->first, extent_->last)));
    }
    base::show_progress(line);
    is_shown_ = true;
  }

  void erase() {
    if (std::exchange(is_shown_, false)) base::show_progress("");
  }

  std::chrono::steady_clock::time_point next_line_;
  bool wants_extent_;
  std::optional<Extent> extent_;
  std::uint64_t records_ = 0;
  std::uint64_t next_look_ = 0;
  bool is_shown_ = false;
};

}  // namespace

std::unique_ptr<stream::BatchSource> with_progress(std::unique_ptr<Source> source,
                                                   std::chrono::steady_clock::time_point start,
                                                   bool knows_extent) {
  return std::make_unique<Progress>(std::move(source), start, knows_extent);
}

}  // namespace lookback::reader
