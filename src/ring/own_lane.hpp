// The library's half of an own lane, which is a lane that only one thread writes.
//
// The fast path in <lookback/detail/fast_path.h> appends records through the thread's cursor for as
// long as they fit the sub-buffer and the current time segment. OwnLane does the rest: it leases
// and releases sub-buffers, writes the prefixes for a new owner, time base or contexts, and sets up
// the cursor again. Both halves write a record with plain stores, and publish it with one release
// store of the descriptor's fill. A writer that is killed before that store leaves nothing that a
// reader can see.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include <lookback/detail/fast_path.h>
#include <algorithm>
#include <cstring>

#include "ring/leases.hpp"
#include "ring/timeline.hpp"

namespace lookback::ring {

// Where a record of an own lane is, with what it takes to decode it apart from those before it.
struct RecordPlace {
  std::uint32_t sub_index;
  std::uint32_t generation;  // see short_generation(); 0 if the record is not in an own lane
  Fill before;
  TimeBase base;
  std::uint32_t standing_at;    // the offset of the Tag::standing in force; 0 if there is none
  std::uint32_t standing_size;  // of that whole prefix
};

// Only one thread uses an OwnLane at a time, and a nested writer never does. A zero-filled object
// is an unused lane.
class OwnLane {
 public:
  // The cursor state in which no record is being written, but the fast path must call the library.
  static constexpr std::uint8_t kIdle = 2;

  [[nodiscard]] bool has_owner() const noexcept { return has_owner_; }
  [[nodiscard]] bool has_lease() const noexcept { return sub_.data != nullptr; }
  [[nodiscard]] bool is_within_quota() const noexcept {
    return index_ - kSharedLanes < ring_->own_lane_quota();
  }
  // Whether its present owner has filled a whole sub-buffer, or lost a record.
  [[nodiscard]] bool is_loud() const noexcept { return leases_ > 1 || has_dropped_; }

  // The number that the owner's next record gets.
  [[nodiscard]] std::uint64_t seq() const noexcept { return position() - owner_.origin; }

  [[nodiscard]] const Owner& owner() const noexcept { return owner_; }
  [[nodiscard]] const TimeBase& time_base() const noexcept { return base_; }

  // The place of a record in the present lease and time segment.
  [[nodiscard]] RecordPlace place_at(Fill before) const noexcept {
    return {sub_.index, generation_, before, base_, standing_at_, standing_size_};
  }
  // Of the latest record that write() has written.
  [[nodiscard]] RecordPlace latest_place() const noexcept { return place_at(before_); }
  [[nodiscard]] Nanos latest_time() const noexcept { return base_.after(elapsed_); }

  // After write(): sends the first record from `time` on to the library.
  void end_window_at(Nanos time) noexcept {
    cursor_->window = Instant{{}, cursor_->window, base_, elapsed_}.window_until(time);
  }

  // Takes over the lane, including any lease that an earlier thread left. Returns false if there is
  // no memory.
  [[nodiscard]] bool adopt(Ring& ring, std::uint32_t number, lookback_v1_cursor& cursor,
                           std::uint32_t tid, const ThreadName& name, std::uint64_t seq) noexcept {
    Word32& used = ring.channel().own_lanes_used;
    if (const std::uint32_t backed = used.load(); number >= backed) {
      if (!back(&ring.lane(kSharedLanes + backed), (number + 1 - backed) * sizeof(Lane))) {
        return false;
      }
      raise_to(used, number + 1);
      LOOKBACK_TEST_POINT("own.lane_backed");
    }
    ring_ = &ring;
    index_ = kSharedLanes + number;
    cursor_ = &cursor;
    owner_ = {position() - seq, tid, name,
              static_cast<std::uint32_t>(std::min<std::uint64_t>(seq, UINT32_MAX))};
    has_owner_ = true;
    leases_ = 0;
    has_dropped_ = false;
    publish_owner();
    return true;
  }

  void rename(const ThreadName& name) noexcept {
    owner_.name = name;
    publish_owner();
  }

  void abandon(bool keep_lease) noexcept {
    if (ring_ == nullptr) return;
    // The thread may have exited from a signal handler in the middle of a record, so the cursor
    // goes back to what was published.
    if (has_lease()) cursor_->commit = sub_.descriptor->fill.load().bits;
    if (!keep_lease) release();
    lane().previous.store(0, std::memory_order_relaxed);
    has_owner_ = false;
  }

  enum class Outcome : std::uint8_t { written, dropped, over_quota };

  // Writes one record. `encode(out, stamp)` must write `size` bytes, and that many must fit an
  // empty sub-buffer. It has the contexts in `standing`, and so do those that the fast path adds.
  template <class Encode>
  Outcome write(Timeline& timeline, Patience patience, std::uint32_t size, Encode&& encode,
                Bytes standing = {}) noexcept {
    for (;;) {
      if (!has_lease() && !lease(patience)) {
        if (!is_within_quota()) return Outcome::over_quota;
        count_drop(*ring_, lane(), timeline.now().time());
        has_dropped_ = true;
        return Outcome::dropped;
      }
      const Instant now = timeline.now();
      const bool new_base = owner_is_news_ || Ticks{cursor_->base_ticks} != now.start;
      const bool new_standing = owner_is_news_ ? !standing.empty() : !is_standing(standing);
      const std::size_t prefixes = (new_base ? sizeof(Tag) + sizeof(TimeBase) : 0) +
                                   (owner_is_news_ ? sizeof(Tag) + sizeof(Owner) : 0) +
                                   (new_standing ? kStandingHead + standing.size() : 0);
      const Fill before{cursor_->commit};
      const Fill after = before.plus(1, prefixes + size);
      if (after.bytes() > cursor_->limit) {
        release();
        continue;
      }
      std::byte* out = sub_.data + before.bytes();
      if (owner_is_news_) out = store(store(out, Tag::owner), owner_);
      if (new_base) out = store(store(out, Tag::time_base), now.base);
      if (owner_is_news_) standing_at_ = standing_size_ = 0;
      if (new_standing) out = store_standing(out, standing);
      owner_is_news_ = false;
      cursor_->base_ticks = static_cast<std::uint64_t>(now.start);
      cursor_->window = now.window;
      base_ = now.base;
      before_ = before;
      elapsed_ = now.elapsed;
      encode(out, now.elapsed);
      cursor_->commit = after.bits;
      LOOKBACK_TEST_POINT("own.written");
      // Pairs with: copy_own() [commit].
      sub_.descriptor->fill.store(after, std::memory_order_release);
      LOOKBACK_TEST_POINT("own.published");
      return Outcome::written;
    }
  }

 private:
  static constexpr std::uint32_t kStandingHead = sizeof(Tag) + sizeof(std::uint16_t);

  [[nodiscard]] bool is_standing(Bytes contexts) const noexcept {
    if (standing_size_ == 0 || contexts.empty()) return standing_size_ == contexts.size();
    return standing_size_ == kStandingHead + contexts.size() &&
           std::memcmp(sub_.data + standing_at_ + kStandingHead, contexts.data(),
                       contexts.size()) == 0;
  }

  std::byte* store_standing(std::byte* out, Bytes contexts) noexcept {
    const auto size = static_cast<std::uint16_t>(contexts.size());
    standing_at_ = size != 0 ? static_cast<std::uint32_t>(out - sub_.data) : 0;
    standing_size_ = size != 0 ? kStandingHead + size : 0;
    return std::copy_n(contexts.data(), size, store(store(out, Tag::standing), size));
  }

  [[nodiscard]] Lane& lane() const noexcept { return ring_->lane(index_); }

  [[nodiscard]] std::uint64_t position() const noexcept {
    return lane().stored.load() + lane().dropped.load() + Fill{cursor_->commit}.records();
  }

  // Pairs with: owner_of() [owner].
  void publish_owner() noexcept {
    const auto words = std::bit_cast<std::array<std::uint64_t, sizeof(Owner) / 8>>(owner_);
    lane().owner_version.fetch_add(1);
    for (std::size_t at = 0; at < words.size(); ++at) lane().owner[at].store(words[at]);
    LOOKBACK_TEST_POINT("own.owner_changing");
    lane().owner_version.fetch_add(1);
    owner_is_news_ = true;
    cursor_->window = 0;
  }

  bool lease(Patience patience) noexcept {
    const auto sub = acquire(*ring_, patience, [this] { return is_within_quota(); });
    if (!sub) return false;
    begin_lease(*ring_, *sub, index_, lane().stored.load());
    lane().head.store(sub->index + 1);
    LOOKBACK_TEST_POINT("own.leased");
    // A shrink may not have seen this lease. Pairs with: needed_sub_buffers() [quota].
    if (!is_within_quota()) {
      lane().head.store(0);
      cancel_lease(*ring_, *sub);
      return false;
    }
    sub_ = *sub;
    generation_ = short_generation(sub_.descriptor->state.load(std::memory_order_relaxed));
    ++leases_;
    owner_is_news_ = true;
    cursor_->commit = sizeof(Opening);
    cursor_->limit = ring_->sub_buffer_size();
    cursor_->data = reinterpret_cast<unsigned char*>(sub_.data);
    cursor_->published = reinterpret_cast<std::uint64_t*>(&sub_.descriptor->fill);
    return true;
  }

  void release() noexcept {
    if (!has_lease()) return;
    // Pairs with: look_at(Lane) [stored].
    lane().stored.fetch_add(Fill{cursor_->commit}.records());
    LOOKBACK_TEST_POINT("own.counted");
    lane().head.store(0, std::memory_order_relaxed);
    lane().previous.store(sub_.index + 1, std::memory_order_relaxed);
    cursor_->commit = cursor_->window = cursor_->limit = 0;
    end_lease(*ring_, sub_);
    sub_ = {};
  }

  Ring* ring_;
  lookback_v1_cursor* cursor_;
  SubBuffer sub_;
  Owner owner_;
  TimeBase base_;
  Fill before_;
  std::uint32_t elapsed_;
  std::uint32_t standing_at_;
  std::uint32_t standing_size_;
  std::uint32_t generation_;
  std::uint32_t index_;
  std::uint32_t leases_;
  bool has_owner_;
  bool has_dropped_;
  bool owner_is_news_;
};

}  // namespace lookback::ring
