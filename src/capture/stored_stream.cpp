#include <sys/eventfd.h>

#include "capture/follower.hpp"
#include "capture/sources.hpp"
#include "capture/streams.hpp"
#include "model/spans.hpp"
#include "os/error.hpp"

namespace lookback::capture {
namespace {

class StoredStream final : public Reader::Stream {
 public:
  StoredStream(std::string_view source, const Selection& selection)
      : name_(source), selection_(parse_selection(selection)) {
    open();
  }

  const Record* next(Duration /*timeout*/) override {
    const Record* record = held_ != nullptr ? std::exchange(held_, nullptr)
                           : at_end_        ? nullptr
                                            : records_->next();
    at_end_ = record == nullptr;
    if (record != nullptr) pass(*record);
    return record;
  }

  [[nodiscard]] bool at_end() const override { return at_end_; }

  int descriptor() override {
    if (!always_ready_) always_ready_ = os::Descriptor(eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK));
    if (!always_ready_) os::fail("can't make a descriptor to poll");
    return always_ready_.get();
  }

  [[nodiscard]] std::string cursor() const override { return cursor_.text(); }

  void seek(std::string_view text) override {
    const Cursor wanted = Cursor::parse(text);
    if (wanted.source != 0)
      throw UsageError("the cursor is from Reader::follow, and not from Reader::open");
    open();
    if (!selection_.last && !selection_.since) records_->skip_to(Time(wanted.time));
    std::uint64_t ties = 0;
    while ((held_ = records_->next()) != nullptr) {
      const Duration at = held_->time.time_since_epoch();
      if (at > wanted.time || (at == wanted.time && ties++ == wanted.ties)) break;
    }
    at_end_ = held_ == nullptr;
    cursor_ = wanted;
  }

  [[nodiscard]] std::vector<std::string> damage() const override { return records_->damage(); }

  [[nodiscard]] std::vector<std::string> warnings() const override {
    std::vector<std::string> all = notes_;
    if (at_end_) std::ranges::copy(records_->warnings(), std::back_inserter(all));
    return all;
  }

 private:
  void open() {
    OpenedSource opened = open_source(name_);
    notes_ = std::move(opened.notes);
    records_ = model::select(
        model::pair_events(model::pair_spans(std::move(opened.records)), selection_.pairs),
        selection_);
  }

  // What is stored doesn't change, so a loss counts as one record like any other.
  void pass(const Record& record) {
    const Duration at = record.time.time_since_epoch();
    cursor_.ties = at == cursor_.time ? cursor_.ties + 1 : 1;
    cursor_.time = at;
  }

  std::string name_;
  model::Selection selection_;
  std::unique_ptr<model::SelectedSource> records_;
  std::vector<std::string> notes_;
  const Record* held_ = nullptr;
  bool at_end_ = false;
  Cursor cursor_;
  os::Descriptor always_ready_;
};

}  // namespace

std::unique_ptr<Reader::Stream> open_stored_stream(std::string_view source,
                                                   const Selection& selection) {
  return std::make_unique<StoredStream>(source, selection);
}

}  // namespace lookback::capture
