// The library's half of an own lane: what the inline path leaves to it.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include <lookback/detail/fast_path.h>

#include "ring/leases.hpp"
#include "ring/timeline.hpp"

namespace lookback::ring {

// Used by one thread at a time, and never by a nested writer. All zero bytes are an unused lane.
class OwnLane {
 public:
  // A cursor state that is idle, but that the inline path doesn't take.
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

  // Takes the lane, with any lease that an earlier thread left. False if there is no memory.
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
    // The thread may have left from a signal handler, in the middle of a record.
    if (has_lease()) cursor_->commit = sub_.descriptor->fill.load().bits;
    if (!keep_lease) release();
    lane().previous.store(0, std::memory_order_relaxed);
    has_owner_ = false;
  }

  enum class Outcome : std::uint8_t { written, dropped, over_quota };

  // `encode(out, stamp)` writes `size` bytes, which fit an empty sub-buffer.
  template <class Encode>
  Outcome write(Timeline& timeline, Patience patience, std::uint32_t size,
                Encode&& encode) noexcept {
    for (;;) {
      if (!has_lease() && !lease(patience)) {
        if (!is_within_quota()) return Outcome::over_quota;
        count_drop(*ring_, lane(), timeline.now().time());
        has_dropped_ = true;
        return Outcome::dropped;
      }
      const Instant now = timeline.now();
      const bool new_base = cursor_->window == 0 || Ticks{cursor_->base_ticks} != now.start;
      const std::size_t prefixes = (new_base ? sizeof(Tag) + sizeof(TimeBase) : 0) +
                                   (owner_is_news_ ? sizeof(Tag) + sizeof(Owner) : 0);
      const Fill before{cursor_->commit};
      const Fill after = before.plus(1, prefixes + size);
      if (after.bytes() > cursor_->limit) {
        release();
        continue;
      }
      std::byte* out = sub_.data + before.bytes();
      if (owner_is_news_) out = store(store(out, Tag::owner), owner_);
      if (new_base) out = store(store(out, Tag::time_base), now.base);
      owner_is_news_ = false;
      cursor_->base_ticks = static_cast<std::uint64_t>(now.start);
      cursor_->window = now.window;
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
  std::uint32_t index_;
  std::uint32_t leases_;
  bool has_owner_;
  bool has_dropped_;
  bool owner_is_news_;
};

}  // namespace lookback::ring
