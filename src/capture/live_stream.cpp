#include "capture/finder.hpp"
#include "capture/follower.hpp"
#include "capture/history.hpp"
#include "capture/pace.hpp"
#include "capture/readiness.hpp"
#include "capture/sources.hpp"
#include "capture/streams.hpp"
#include "filter/text.hpp"
#include "model/spans.hpp"

namespace lookback::capture {
namespace {

using Clock = std::chrono::steady_clock;

class LiveStream final : public Reader::Stream {
 public:
  LiveStream(std::string_view process, const Selection& selection, std::string_view from)
      : selection_(parse_selection(selection)), matcher_(selection_) {
    const bool from_now = filter::is_one_of(filter::trim(from), "now");
    if (!from_now && !from.empty()) Cursor::parse(from);
    process_ = std::make_shared<FollowedProcess>(find_process(process, Access::read, Wanted::any),
                                                 Access::read);
    if (selection_.since || selection_.until) resolve_times();
    start(from_now || from.empty() ? std::nullopt : std::optional(Cursor::parse(from)));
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

  [[nodiscard]] std::string cursor() const override { return follower_->cursor().text(); }

  void seek(std::string_view cursor) override {
    start(Cursor::parse(cursor));
    if (readiness_) readiness_->settle(~readiness_->activity());
  }

  [[nodiscard]] std::vector<std::string> damage() const override { return follower_->damage(); }
  [[nodiscard]] std::vector<std::string> warnings() const override { return matcher_.warnings(); }

 private:
  void start(const std::optional<Cursor>& from) {
    follower_ = std::make_unique<Follower>(process_, from);
    pairer_ = {};
    event_pairer_ = model::EventPairer(selection_.pairs);
    is_past_until_ = false;
  }

  void resolve_times() {
    const Buffers buffers = process_->buffers();
    const Time now(ring::read_clock() + buffers.front()->identity().epoch_offset);
    const Source::Extent extent = History(buffers).extent().value_or(Source::Extent{now, now});
    if (selection_.since) since_ = model::resolve(*selection_.since, extent);
    if (selection_.until) until_ = model::resolve(*selection_.until, extent);
  }

  // Reads to the end of the history, then goes back to before the last `kept` records of it.
  void pass_over_history(std::uint64_t kept) {
    std::deque<Cursor> places{follower_->cursor()};
    while (const Record* record = next_selected()) {
      if (record->type->kind == Kind::lost) continue;
      places.push_back(follower_->cursor());
      if (places.size() - 1 > kept) places.pop_front();
    }
    if (kept != 0) start(places.front());
  }

  const Record* next_selected() {
    while (const Record* record = is_past_until_ ? nullptr : follower_->next()) {
      if (record->type->kind != Kind::event) {
        paired_ = *record;
        pairer_.observe(paired_);
        record = &paired_;
      }
      if (!selection_.pairs.empty()) record = &event_pairer_.convert(*record);
      is_past_until_ = record->time > until_;
      const Time end = record->type->kind == Kind::lost ? loss_of(*record).until : record->time;
      if (!is_past_until_ && end >= since_ && matcher_.matches(*record)) return record;
    }
    // A quiet process writes no record to show that the time has passed.
    is_past_until_ = is_past_until_ || follower_->complete_until() > until_;
    return nullptr;
  }

  model::Selection selection_;
  model::Matcher matcher_;
  std::shared_ptr<FollowedProcess> process_;
  std::unique_ptr<Follower> follower_;
  model::SpanPairer pairer_;
  model::EventPairer event_pairer_{selection_.pairs};
  Record paired_;
  Time since_ = Time::min();
  Time until_ = Time::max();
  bool is_past_until_ = false;
  Pace pace_;
  std::optional<Readiness> readiness_;
};

}  // namespace

std::unique_ptr<Reader::Stream> open_live_stream(std::string_view process,
                                                 const Selection& selection,
                                                 std::string_view from) {
  return std::make_unique<LiveStream>(process, selection, from);
}

}  // namespace lookback::capture
