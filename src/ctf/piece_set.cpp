#include "ctf/piece_set.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "ctf/contents.hpp"
#include "ctf/packet_scanner.hpp"
#include "ctf/reader.hpp"
#include "stream/merge.hpp"

namespace lookback::ctf {
namespace {

// No record of the piece is earlier. Reads one head a file, and not the classes.
std::optional<Time> first_time_in(const std::filesystem::path& piece) {
  std::optional<Time> first;
  for (const StreamFile& stream : stream_files_in(piece)) {
    if (const std::optional<PacketHead> head = PacketScanner(stream, std::nullopt).next_head()) {
      first = std::min(first.value_or(Time::max()), Time{Duration{head->begin}});
    }
  }
  return first;
}

class PieceSet final : public stream::BatchSource {
 public:
  PieceSet(const std::vector<PieceFolder>& pieces, model::StackPool* stacks) : stacks_(stacks) {
    // The last piece may still be growing, so its extent is fixed now. That also refuses a newer
    // format at once, not half-way through.
    std::unique_ptr<stream::BatchSource> last = open_trace(pieces.back().folder, stacks);
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      const PieceFolder& piece = pieces[i];
      if (i != 0 && piece.number != pieces[i - 1].number + 1) {
        damage_.push_back(fmt::format("{} lacks the pieces between {} and {}",
                                      piece.folder.parent_path().string(),
                                      piece_name(pieces[i - 1].number), piece_name(piece.number)));
      }
      if (!is_single_trace(piece.folder)) continue;
      // An empty one is opened last, for its damage.
      pieces_.push_back({first_time_in(piece.folder).value_or(Time::max()), piece.folder,
                         i + 1 == pieces.size() ? std::exchange(last, nullptr) : nullptr});
    }
    std::stable_sort(pieces_.begin(), pieces_.end(),
                     [](const Waiting& a, const Waiting& b) { return a.first < b.first; });
  }

  stream::Batch next_batch() override {
    if (!open_.empty()) refill(current_);
    for (;;) {
      current_ = earliest();
      if (opened_ == pieces_.size()) break;
      if (!open_.empty() && open_[current_].rest.front().time < pieces_[opened_].first) break;
      open_piece(pieces_[opened_++]);
    }
    if (open_.empty()) return {};
    // The piece's records go on until another piece may have an earlier one.
    Time limit = opened_ < pieces_.size() ? pieces_[opened_].first : Time::max();
    for (const Open& other : open_) {
      if (&other != &open_[current_]) limit = std::min(limit, other.rest.front().time);
    }
    stream::Batch& rest = open_[current_].rest;
    const stream::Batch batch(rest.begin(),
                              std::ranges::lower_bound(rest.subspan(1), limit, {}, &Record::time));
    rest = rest.subspan(batch.size());
    return batch;
  }

  [[nodiscard]] stream::Fates fates() const override { return fates_; }

  [[nodiscard]] std::vector<std::string> damage() const override {
    std::vector<std::string> all = damage_;
    for (const Open& piece : open_) stream::append(all, piece.source->damage());
    return all;
  }

  std::optional<Extent> extent() override {
    std::optional<Extent> whole;
    for (const Waiting& piece : pieces_) {
      if (piece.source) {
        stream::widen(whole, piece.source->extent());
      } else if (is_single_trace(piece.folder)) {
        stream::widen(whole, open_trace(piece.folder, nullptr)->extent());
      }
    }
    return whole;
  }

  void skip_to(Time time) override { skip_before_ = time; }

 private:
  struct Waiting {
    Time first;
    std::filesystem::path folder;
    std::unique_ptr<stream::BatchSource> source;  // null unless it was opened early
  };
  struct Open {
    std::unique_ptr<stream::BatchSource> source;
    stream::Batch rest{};
  };

  // Few pieces are open at once, and mostly one.
  [[nodiscard]] std::size_t earliest() const {
    std::size_t best = 0;
    for (std::size_t i = 1; i < open_.size(); ++i) {
      if (stream::comes_before(open_[i].rest.front(), open_[best].rest.front())) best = i;
    }
    return best;
  }

  void refill(std::size_t index) {
    Open& piece = open_[index];
    if (piece.rest.empty()) piece.rest = piece.source->next_batch();
    if (!piece.rest.empty()) return;
    stream::append(damage_, piece.source->damage());
    open_.erase(open_.begin() + static_cast<std::ptrdiff_t>(index));
  }

  void open_piece(Waiting& piece) {
    if (!is_single_trace(piece.folder)) {
      damage_.push_back(piece.folder.string() + " was removed before it could be read");
      return;
    }
    open_.push_back({piece.source ? std::move(piece.source) : open_trace(piece.folder, stacks_)});
    open_.back().source->skip_to(skip_before_);
    for (const auto& [pid, fate] : open_.back().source->fates()) stream::update(fates_[pid], fate);
    refill(open_.size() - 1);
  }

  model::StackPool* stacks_;
  stream::Fates fates_;
  std::vector<Waiting> pieces_;  // by first time
  std::size_t opened_ = 0;
  std::vector<Open> open_;
  std::size_t current_ = 0;  // in open_: whose record was last given
  Time skip_before_ = Time::min();
  std::vector<std::string> damage_;
};

}  // namespace

std::unique_ptr<stream::BatchSource> read_pieces(const std::vector<PieceFolder>& pieces,
                                                 model::StackPool* stacks) {
  return std::make_unique<PieceSet>(pieces, stacks);
}

}  // namespace lookback::ctf
