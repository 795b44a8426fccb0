#include "model/selection.hpp"

#include <algorithm>
#include <utility>

#include "model/selection_last.hpp"

namespace lookback::model {
namespace {

// A time of day is left out: 23:59 comes before 00:01 in a trace that passes midnight.
void check_time_range(const Selection& selection) {
  const std::optional<Moment>& since = selection.since;
  const std::optional<Moment>& until = selection.until;
  if (since && until && since->anchor == until->anchor &&
      since->anchor != Moment::Anchor::midnight && since->offset > until->offset) {
    throw UsageError("--since is later than --until, so nothing can be selected: exchange them");
  }
}

class Selector final : public SelectedSource {
 public:
  Selector(std::unique_ptr<Source> source, const Selection& selection)
      : source_(std::move(source)),
        matcher_(selection),
        pairs_(selection.pairs),
        since_(time_of(selection.since, Time::min())),
        until_(time_of(selection.until, Time::max())),
        is_empty_(selection.events.empty() && selection.filter.empty() &&
                  selection.channel.empty() && !selection.since && !selection.until &&
                  !selection.last && selection.pairs.empty()) {
    if (selection.last) {
      last_.emplace(*selection.last);
    }
  }

  const Record* next() override {
    if (passes_all_) {
      return source_->next();
    }
    if (!started_) {
      start();
    }
    return last_ ? last_->take() : next_match();
  }

  [[nodiscard]] std::vector<std::string> damage() const override { return source_->damage(); }

  std::optional<Extent> extent() override {
    const std::optional<Extent> whole = source_->extent();
    if (!whole) {
      return std::nullopt;
    }
    const Extent cut{std::max(whole->first, since_), std::min(whole->last, until_)};
    return cut.first <= cut.last ? std::optional(cut) : std::nullopt;
  }

  void skip_to(Time time) override { skip_hint_ = time; }

  [[nodiscard]] std::vector<std::string> warnings() const override {
    std::vector<std::string> sentences = matcher_.warnings();
    for (std::string& sentence : pairs_.warnings()) sentences.push_back(std::move(sentence));
    if (since_ > until_) {
      sentences.emplace_back("in this trace --since is later than --until: nothing is selected");
    }
    return sentences;
  }

 private:
  Time time_of(const std::optional<Moment>& moment, Time otherwise) {
    if (!moment) {
      return otherwise;
    }
    // Finding the extent may cost a pass over the source, and a date doesn't need it.
    if (moment->anchor == Moment::Anchor::epoch) {
      return Time(moment->offset);
    }
    const std::optional<Extent> whole = source_->extent();
    return whole ? resolve(*moment, *whole) : otherwise;
  }

  void start() {
    started_ = true;
    passes_all_ = is_empty_;
    // A span that ends in the range may begin long before it, and has no duration without that.
    const Time first_needed = std::max(since_, skip_hint_);
    if (first_needed != Time::min() && !matcher_.uses_duration()) {
      source_->skip_to(first_needed);
    }
    if (last_) {
      while (const Record* record = next_match()) {
        last_->add(*record);
      }
    }
  }

  const Record* next_match() {
    while (!finished_) {
      const Record* record = source_->next();
      if (record != nullptr) pairs_.observe(*record);
      if (record == nullptr || record->time > until_ || since_ > until_) {
        finished_ = true;
      } else if (reaches_range(*record) && matcher_.matches(*record)) {
        return record;
      }
    }
    return nullptr;
  }

  [[nodiscard]] bool reaches_range(const Record& record) const {
    return record.time >= since_ ||
           (record.type->kind == Kind::lost && loss_of(record).until > since_);
  }

  std::unique_ptr<Source> source_;
  Matcher matcher_;
  PairReview pairs_;
  Time since_;
  Time until_;
  bool is_empty_;
  bool passes_all_ = false;  // once started, with an empty selection
  Time skip_hint_ = Time::min();
  std::optional<LastRecords> last_;
  bool started_ = false;
  bool finished_ = false;
};

}  // namespace

std::unique_ptr<SelectedSource> select(std::unique_ptr<Source> source, const Selection& selection) {
  check_time_range(selection);
  return std::make_unique<Selector>(std::move(source), selection);
}

}  // namespace lookback::model
