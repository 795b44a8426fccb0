#include "packed/reader.hpp"

#include <fmt/format.h>

#include <array>
#include <deque>

#include "base/task.hpp"
#include "base/units.hpp"
#include "packed/choice.hpp"
#include "packed/compression.hpp"
#include "stream/merge.hpp"

namespace lookback::packed {
namespace {

// Blocks that follow one another in time.
class Chain final : public stream::BatchSource {
 public:
  Chain(std::vector<Portion> portions, model::StackPool* stacks, std::size_t most_ahead)
      : portions_(std::move(portions)), stacks_(stacks), most_ahead_(most_ahead) {}

  stream::Batch next_batch() override {
    while (place_ == end_) {
      if (block_ && find_run()) continue;
      if (next_ == portions_.size()) return {};
      load_next();
    }
    const std::size_t count = std::min(batch_.size(), end_ - place_);
    for (Record& record : std::span(batch_).first(count)) block_->get(place_++, record);
    return {batch_.data(), count};
  }

  [[nodiscard]] std::vector<std::string> damage() const override { return damage_; }
  std::optional<Extent> extent() override { return std::nullopt; }

 private:
  // Null if it is damaged.
  [[nodiscard]] std::unique_ptr<DecodedBlock> decode(const Portion& portion) const try {
    File& file = *portion.file;
    const Unpacked body = decompress(file.directory.body_at(portion.entry->offset));
    auto block =
        std::make_unique<DecodedBlock>(body.view(), portion.entry->times, file.types, stacks_);
    if (file.shown_pid) block->set_pid(*file.shown_pid);
    return block;
  } catch (const Malformed&) {
    return nullptr;
  }

  // Moves to the block's records in the next period, which may be none. False after the last.
  bool find_run() {
    const stream::Period* const period =
        end_ < block_->size() ? portions_[next_ - 1].periods->next_from(block_->time_at(end_))
                              : nullptr;
    if (period == nullptr) return false;
    place_ = std::max(end_, block_->count_before(period->from));
    end_ = period->until == Time::max() ? block_->size()
                                        : block_->count_before(period->until + Duration(1));
    return true;
  }

  // A reading that ends within its first block starts no thread.
  void load_next() {
    const std::size_t place = next_++;
    const std::size_t wanted = std::min({most_ahead_, place, portions_.size() - next_});
    std::optional<base::Task<std::unique_ptr<DecodedBlock>>> ready;
    if (!ahead_.empty()) {
      ready.emplace(std::move(ahead_.front()));
      ahead_.pop_front();
    }
    while (ahead_.size() < wanted)
      ahead_.emplace_back([this, at = next_ + ahead_.size()] { return decode(portions_[at]); });
    const BlockEntry& entry = *portions_[place].entry;
    block_ = ready ? ready->get() : decode(portions_[place]);
    place_ = end_ = 0;
    if (block_) return;
    damage_.push_back(fmt::format("{} has a damaged block at byte {}: {} from {} to {} are missing",
                                  portions_[place].file->directory.name(), entry.offset,
                                  base::count_text(entry.times.records, "record"),
                                  base::local_time_text(entry.times.first, base::Date::shown),
                                  base::local_time_text(entry.times.last)));
  }

  std::vector<Portion> portions_;
  model::StackPool* stacks_;
  std::size_t most_ahead_;
  std::size_t next_ = 0;
  std::unique_ptr<DecodedBlock> block_;
  std::size_t place_ = 0;
  std::size_t end_ = 0;  // of the records that are taken in a row
  std::array<Record, stream::kBatchSize> batch_;
  std::vector<std::string> damage_;
  std::deque<base::Task<std::unique_ptr<DecodedBlock>>> ahead_;  // last, so that they end first
};

class Reading final : public stream::BatchSource {
 public:
  Reading(Files files, model::StackPool* stacks, Threads threads)
      : files_(std::move(files)), stacks_(stacks), threads_(threads) {}

  stream::Batch next_batch() override {
    if (!merged_) merged_ = stream::merge(chains());
    return merged_->next_batch();
  }

  [[nodiscard]] stream::Fates fates() const override {
    stream::Fates all;
    for (const auto& file : files_) {
      for (const auto& [pid, fate] : file->directory.fates())
        stream::update(all[file->shown_pid.value_or(pid)], fate);
    }
    return all;
  }

  [[nodiscard]] std::vector<std::string> damage() const override {
    std::vector<std::string> all;
    for (const auto& file : files_) stream::append(all, file->directory.damage());
    if (merged_) stream::append(all, merged_->damage());
    return all;
  }

  std::optional<Extent> extent() override {
    std::optional<Extent> whole;
    for (const auto& file : files_) {
      for (const BlockEntry& block : file->directory.blocks())
        stream::widen(whole, Extent{block.times.first, block.times.last});
    }
    return whole;
  }

  void skip_to(Time time) override { since_ = std::max(since_, time); }
  void narrow_to(const stream::Interest& interest) override {
    if (!interest.events.empty()) interest_.events = interest.events;
    interest_.periods = interest_.periods.within(interest.periods);
  }

 private:
  // As few as there are blocks that overlap at any one time.
  std::vector<std::unique_ptr<Source>> chains() {
    std::vector<Portion> needed = choose(files_, interest_, since_);
    std::ranges::stable_sort(needed, {},
                             [](const Portion& portion) { return portion.entry->times.first; });
    std::vector<std::vector<Portion>> lists;
    std::multimap<Time, std::size_t> by_end;
    for (const Portion& portion : needed) {
      const Summary::Times& times = portion.entry->times;
      const bool follows = !by_end.empty() && by_end.begin()->first < times.first;
      const std::size_t list = follows ? by_end.extract(by_end.begin()).mapped() : lists.size();
      if (!follows) lists.emplace_back();
      lists[list].push_back(portion);
      by_end.emplace(times.last, list);
    }
    // A block is decoded in less time than it takes to use, so more threads would only take memory.
    constexpr std::size_t kMostAhead = 4;
    const std::size_t ahead =
        std::min<std::size_t>(std::thread::hardware_concurrency(), kMostAhead);
    std::vector<std::unique_ptr<Source>> sources;
    for (std::vector<Portion>& list : lists) {
      const std::size_t share = (ahead * list.size() + needed.size() / 2) / needed.size();
      const std::size_t least = lists.size() <= 2 * kMostAhead ? 1 : 0;
      sources.push_back(std::make_unique<Chain>(
          std::move(list), stacks_, threads_ == Threads::one ? 0 : std::max(share, least)));
    }
    return sources;
  }

  Files files_;
  model::StackPool* stacks_;
  Threads threads_;
  Time since_ = Time::min();
  stream::Interest interest_;
  std::unique_ptr<stream::BatchSource> merged_;
};

}  // namespace

std::unique_ptr<stream::BatchSource> read_files(Files files, model::StackPool* stacks,
                                                Threads threads) {
  return std::make_unique<Reading>(std::move(files), stacks, threads);
}

}  // namespace lookback::packed
