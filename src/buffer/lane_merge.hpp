// The lanes of some buffers as one stream, in the order in which records were written.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <vector>

#include "buffer/buffer_feed.hpp"
#include "buffer/lane_decoder.hpp"

namespace lookback::buffer {

class LaneMerge {
 public:
  // All times get the first buffer's offset to the epoch, so that a step of the wall clock between
  // two of them can't change their order.
  explicit LaneMerge(const Buffers& buffers, model::StackPool* stacks = nullptr);
  // Reads the same as `other`, from which nothing has been read.
  LaneMerge(const LaneMerge& other);
  LaneMerge& operator=(const LaneMerge&) = delete;

  // For a follower: adds those of `buffers` that come after the ones it has.
  void extend(const Buffers& buffers);

  // Before the first look: see BufferFeed::restore(). `index` is the buffer's.
  void restore(std::size_t index, std::vector<RescuedParcel> parcels);
  // Before the first record: leaves out the channels that can't have waits.
  void keep_only_waits();

  // Takes in what is new. A live buffer is copied at once, and a dead one as it is read.
  void look();
  // Whether every process had ended before the latest look.
  [[nodiscard]] bool has_ended() const { return has_ended_; }

  const Record* next();

  // A record from the latest look may have an earlier one that only the next look will find, in a
  // lane that was looked at first. This gives only those for which that can't be.
  const Record* next_settled();
  [[nodiscard]] bool holds_records();

  // Of the latest record.
  [[nodiscard]] ring::Nanos written_at() const { return heap_.front()->decoder.written_at(); }

  // Once everything is read: where each lane of the buffer at `index` has been read to.
  [[nodiscard]] std::vector<LanePosition> positions(std::size_t index,
                                                    AtUnfinished at = AtUnfinished::stay) const;

  [[nodiscard]] std::vector<std::string> damage() const;

 private:
  struct Lane {
    Lane(LaneFeed& from, Provenance& provenance, std::uint64_t key, std::size_t rank);
    bool advance();

    LaneFeed* feed;
    LaneDecoder decoder;
    std::size_t order;  // among records of equal time
    bool takes_late = false;
    Parcel parcel{};
    const Record* head = nullptr;
  };

  struct Member {
    Member(BufferFeed from, ring::Nanos epoch_offset, model::StackPool* stacks);

    BufferFeed feed;
    Provenance provenance;
    std::map<std::uint64_t, Lane> lanes{};
    std::map<std::uint64_t, Lane> late_lanes{};
    bool has_ended = false;
  };

  void gather();
  void step();

  model::StackPool* stacks_;
  std::list<Member> members_;
  std::vector<Lane*> heap_;
  std::size_t lane_count_ = 1;  // rank 0 is for late records
  std::size_t settled_ = 0;     // lanes in the heap whose head is from an earlier look
  std::uint64_t round_ = 0;
  bool needs_gathering_ = false;
  bool top_was_given_ = false;
  bool has_ended_ = false;
};

}  // namespace lookback::buffer
