// Takes what is new in one lane out of shared memory, as pieces in order.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <lookback/reader.hpp>

#include "buffer/buffer.hpp"
#include "buffer/loss_counters.hpp"
#include "ring/copy.hpp"

namespace lookback::buffer {

struct Look {
  bool has_ended = false;   // the process had ended before this look began
  bool whole_only = false;  // leave out the sub-buffer that is being filled
  bool drains = false;      // for the consumer: hand back what has been read
  std::uint64_t round = 0;  // passed on to the parcels
};

// A piece, and the memory that its bytes are in.
struct Parcel {
  Piece piece;
  std::uint64_t round = 0;
  ring::Sighting seen{};
  std::shared_ptr<std::byte[]> memory{};  // null until it is loaded
  std::uint64_t seq = 0;                  // of its first record, in a shared lane
};

// A parcel with a copy of `bytes`.
Parcel parcel_of(Piece piece, ring::Bytes bytes, std::uint64_t round = 0);

// Records from a rescue slot or an outlier cell, as a piece of their own.
struct RescuedParcel {
  ring::Owner thread;
  Parcel parcel;
};

class LaneFeed {
 public:
  // Starts at the lane's watermark if `honours_clear`, and else at its first record.
  LaneFeed(Buffer& buffer, std::uint32_t channel, std::uint32_t lane, bool honours_clear);

  // Queues what is new. `subs` are this lane's, oldest first, and were seen after `lane`. Every
  // parcel from an earlier call must have been loaded.
  void plan(const ring::LaneSighting& lane, std::span<const ring::Sighting> subs, const Look& look);

  // Has the next plan() put a record back in its place. Records must come in the lane's order.
  void add_rescued(RescuedParcel rescued) { rescued_.push_back(std::move(rescued)); }

  // Copies the newest parcel that isn't loaded. False if there is none.
  bool load_newest();

  std::optional<Parcel> take() { return has_late() ? take_late() : take_in_order(); }

  // Records that were unfinished when their piece was copied are older than what followed them, so
  // a merge by time takes them as a lane apart.
  [[nodiscard]] bool has_late() const { return !late_.empty(); }
  std::optional<Parcel> take_late();
  std::optional<Parcel> take_in_order();

  // For the consumer. Returns false if the sub-buffer has been overwritten since.
  bool put(const Parcel& parcel);

  // Tells writers of the sub-buffers that were handed back.
  void announce_drained();

  // The first record that was passed over because it was still being written.
  [[nodiscard]] std::optional<std::uint64_t> first_unfinished() const;

 private:
  struct Unfinished {
    ring::Sighting seen;
    std::uint32_t offset;
    std::uint64_t seq;
  };

  void plan_unfinished(const Look& look);
  void plan_rescued(std::uint64_t before, const Look& look);
  [[nodiscard]] bool has_news(const ring::Sighting& seen, std::uint32_t from) const;
  void load(Parcel& parcel);
  void note_unfinished(const Parcel& parcel, std::uint32_t end);
  void drain(const ring::Sighting& seen);
  [[nodiscard]] Parcel parcel_with(const LossCounters& books, std::uint64_t round) const;

  Buffer* buffer_;
  ring::Ring* ring_;
  std::uint32_t channel_;
  std::uint32_t lane_;
  std::deque<Parcel> queue_;
  std::deque<Parcel> late_;
  std::deque<RescuedParcel> rescued_;
  std::size_t unloaded_ = 0;  // no parcel from this position on needs loading
  bool has_ended_ = false;
  std::uint64_t cleared_ = 0;  // records before this one are accounted for, finished or not

  // The newest sub-buffer planned, and how far it has been copied.
  std::optional<std::uint64_t> open_seq_;
  std::uint32_t open_offset_ = 0;
  std::uint64_t open_next_seq_ = 0;

  std::uint64_t stored_told_ = 0;
  std::uint64_t dropped_told_ = 0;
  std::vector<Unfinished> unfinished_;
  std::uint32_t drained_ = 0;
};

}  // namespace lookback::buffer
