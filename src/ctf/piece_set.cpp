#include "ctf/piece_set.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "ctf/contents.hpp"
#include "ctf/packet_scanner.hpp"
#include "ctf/reader.hpp"
#include "model/merge.hpp"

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

class PieceSet final : public Source {
 public:
  explicit PieceSet(const std::vector<Piece>& pieces) {
    // The last piece may still be growing, so its extent is fixed now. That also refuses a newer
    // format at once, not half-way through.
    std::unique_ptr<Source> last = open_trace(pieces.back().folder);
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      const Piece& piece = pieces[i];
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

  const Record* next() override {
    if (!open_.empty()) advance(current_);
    for (;;) {
      current_ = earliest();
      const bool due = opened_ < pieces_.size() &&
                       (open_.empty() || pieces_[opened_].first <= open_[current_].record->time);
      if (!due) break;
      open_piece(pieces_[opened_++]);
    }
    return open_.empty() ? nullptr : open_[current_].record;
  }

  [[nodiscard]] std::vector<std::string> damage() const override {
    std::vector<std::string> all = damage_;
    for (const Open& piece : open_) add_damage(all, *piece.source);
    return all;
  }

  std::optional<Extent> extent() override {
    std::optional<Extent> whole;
    for (const Waiting& piece : pieces_) {
      if (piece.source) {
        model::widen(whole, piece.source->extent());
      } else if (is_single_trace(piece.folder)) {
        model::widen(whole, open_trace(piece.folder)->extent());
      }
    }
    return whole;
  }

  void skip_to(Time time) override { skip_before_ = time; }

 private:
  struct Waiting {
    Time first;
    std::filesystem::path folder;
    std::unique_ptr<Source> source;  // null unless it was opened early
  };
  struct Open {
    std::unique_ptr<Source> source;
    const Record* record;
  };

  static void add_damage(std::vector<std::string>& all, const Source& source) {
    for (std::string& sentence : source.damage()) all.push_back(std::move(sentence));
  }

  // Few pieces are open at once, and mostly one.
  [[nodiscard]] std::size_t earliest() const {
    std::size_t best = 0;
    for (std::size_t i = 1; i < open_.size(); ++i) {
      if (model::comes_before(*open_[i].record, *open_[best].record)) best = i;
    }
    return best;
  }

  void advance(std::size_t index) {
    Open& piece = open_[index];
    piece.record = piece.source->next();
    if (piece.record != nullptr) return;
    add_damage(damage_, *piece.source);
    open_.erase(open_.begin() + static_cast<std::ptrdiff_t>(index));
  }

  void open_piece(Waiting& piece) {
    if (!is_single_trace(piece.folder)) {
      damage_.push_back(piece.folder.string() + " was removed before it could be read");
      return;
    }
    open_.push_back({piece.source ? std::move(piece.source) : open_trace(piece.folder), nullptr});
    open_.back().source->skip_to(skip_before_);
    advance(open_.size() - 1);
  }

  std::vector<Waiting> pieces_;  // by first time
  std::size_t opened_ = 0;
  std::vector<Open> open_;
  std::size_t current_ = 0;  // in open_: whose record was last given
  Time skip_before_ = Time::min();
  std::vector<std::string> damage_;
};

}  // namespace

std::unique_ptr<Source> read_pieces(const std::vector<Piece>& pieces) {
  return std::make_unique<PieceSet>(pieces);
}

}  // namespace lookback::ctf
