#include <sys/eventfd.h>

#include "base/error.hpp"
#include "buffer/follower.hpp"
#include "reader/open.hpp"
#include "reader/streams.hpp"
#include "stream/selection.hpp"
#include "stream/spans.hpp"

namespace lookback::reader {
namespace {

class StoredStream final : public Reader::Stream {
 public:
  StoredStream(std::string_view source, const Selection& selection)
      : name_(source), selection_(stream::parse_selection(selection)) {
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
    if (!always_ready_) always_ready_ = base::Descriptor(eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK));
    if (!always_ready_) base::fail("can't make a descriptor to poll");
    return always_ready_.get();
  }

  [[nodiscard]] const buffer::Cursor& cursor() const override { return cursor_; }

  void seek(std::string_view text) override {
    const buffer::Cursor wanted = buffer::Cursor::parse(text);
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
    OpenedSource opened = open_source(name_, model::lasting_stacks());
    notes_ = std::move(opened.notes);
    records_ = stream::select(
        stream::pair_spans(stream::pair_events(std::move(opened.records), selection_.pairs)),
        selection_);
  }

  // What is stored doesn't change, so a loss counts as one record like any other.
  void pass(const Record& record) {
    const Duration at = record.time.time_since_epoch();
    cursor_.ties = at == cursor_.time ? cursor_.ties + 1 : 1;
    cursor_.time = at;
  }

  std::string name_;
  stream::Selection selection_;
  std::unique_ptr<stream::BatchSource> records_;
  std::vector<std::string> notes_;
  const Record* held_ = nullptr;
  bool at_end_ = false;
  buffer::Cursor cursor_;
  base::Descriptor always_ready_;
};

}  // namespace

std::unique_ptr<Reader::Stream> open_stored_stream(std::string_view source,
                                                   const Selection& selection) {
  return std::make_unique<StoredStream>(source, selection);
}

}  // namespace lookback::reader
