#include "buffer/finder.hpp"
#include "buffer/follower.hpp"
#include "buffer/history.hpp"
#include "buffer/pace.hpp"
#include "buffer/readiness.hpp"
#include "filter/text.hpp"
#include "reader/open.hpp"
#include "reader/streams.hpp"
#include "stream/selection.hpp"
#include "stream/spans.hpp"

namespace lookback::reader {
namespace {

using Clock = std::chrono::steady_clock;

class LiveStream final : public Reader::Stream {
 public:
  LiveStream(std::string_view process, const Selection& selection, std::string_view from,
             model::StackPool* stacks)
      : stacks_(stacks), selection_(stream::parse_selection(selection)), matcher_(selection_) {
    const bool from_now = filter::is_one_of(filter::trim(from), "now");
    if (!from_now && !from.empty()) buffer::Cursor::parse(from);
    process_ = std::make_shared<buffer::FollowedProcess>(
        buffer::find_process(process, buffer::Access::read, buffer::Wanted::any),
        buffer::Access::read);
    range_ = stream::range_of(selection_, [this] { return extent_so_far(); });
    start(from_now || from.empty() ? std::nullopt : std::optional(buffer::Cursor::parse(from)));
    if (from_now || selection_.last) pass_over_history(from_now ? 0 : *selection_.last);
  }

  const Record* next(Duration timeout) override {
    if (const Record* record = next_selected()) return record;
    const Clock::time_point start = Clock::now();
    while (!at_end()) {
      const std::uint64_t activity = readiness_ ? readiness_->activity() : 0;
      if (follower_->look()) {
        pace_.found_records();
        if (const Record* record = next_selected()) return record;
      }
      if (at_end()) break;
      if (readiness_ && !follower_->holds_records()) readiness_->settle(activity);
      const Duration left = timeout - (Clock::now() - start);
      if (left <= Duration(0)) break;
      pace_.rest(left);
    }
    return nullptr;
  }

  [[nodiscard]] bool at_end() const override { return follower_->at_end() || is_past_until_; }

  int descriptor() override {
    if (!readiness_) readiness_.emplace(process_);
    return readiness_->descriptor();
  }

  [[nodiscard]] const buffer::Cursor& cursor() const override { return follower_->cursor(); }

  void seek(std::string_view cursor) override {
    start(buffer::Cursor::parse(cursor));
    if (readiness_) readiness_->settle(~readiness_->activity());
  }

  [[nodiscard]] std::vector<std::string> damage() const override { return follower_->damage(); }
  [[nodiscard]] std::vector<std::string> warnings() const override {
    std::vector<std::string> all = matcher_.warnings();
    stream::append(all, pairer_.warnings());
    return all;
  }

 private:
  void start(const std::optional<buffer::Cursor>& from) {
    follower_ = std::make_unique<buffer::Follower>(process_, from, stacks_);
    matcher_.restart();
    pairer_ = {};
    event_pairer_ = stream::EventPairer(selection_.pairs);
    is_past_until_ = false;
  }

  [[nodiscard]] Source::Extent extent_so_far() const {
    const buffer::Buffers buffers = process_->buffers();
    const Time now(ring::read_clock() + buffers.front()->identity().epoch_offset);
    model::StackPool stacks;
    return buffer::History(buffers, stacks).extent().value_or(Source::Extent{now, now});
  }

  // Reads to the end of the history, then goes back to before the last `kept` records of it.
  void pass_over_history(std::uint64_t kept) {
    std::deque<buffer::Cursor> places{follower_->cursor()};
    while (const Record* record = next_selected()) {
      if (record->type->kind == Kind::lost) continue;
      places.push_back(follower_->cursor());
      if (places.size() - 1 > kept) places.pop_front();
    }
    if (kept != 0) start(places.front());
  }

  const Record* next_selected() {
    while (const Record* record = is_past_until_ ? nullptr : follower_->next()) {
      if (record->type->kind != Kind::event || !selection_.pairs.empty()) {
        paired_ = *record;
        event_pairer_.convert(paired_);
        pairer_.observe(paired_);
        record = &paired_;
      }
      is_past_until_ = record->time > range_.until;
      if (is_past_until_ || !range_.is_reached_by(*record)) {
        matcher_.pass_over(*record);
      } else if (matcher_.matches(*record)) {
        return record;
      }
    }
    // A quiet process writes no record to show that the time has passed.
    is_past_until_ = is_past_until_ || follower_->complete_until() > range_.until;
    return nullptr;
  }

  model::StackPool* stacks_;
  stream::Selection selection_;
  stream::StreamMatcher matcher_;
  std::shared_ptr<buffer::FollowedProcess> process_;
  std::unique_ptr<buffer::Follower> follower_;
  stream::SpanPairer pairer_;
  stream::EventPairer event_pairer_{selection_.pairs};
  Record paired_;
  stream::TimeRange range_;
  bool is_past_until_ = false;
  buffer::Pace pace_;
  std::optional<buffer::Readiness> readiness_;
};

}  // namespace

std::unique_ptr<Reader::Stream> open_live_stream(std::string_view process,
                                                 const Selection& selection, std::string_view from,
                                                 model::StackPool* stacks) {
  return std::make_unique<LiveStream>(process, selection, from, stacks);
}

}  // namespace lookback::reader
