#include "buffer/lane_feed.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace lookback::buffer {
namespace {

using Outcome = ring::Copy::Outcome;

// Not zeroed, and so not touched beyond what is copied.
std::shared_ptr<std::byte[]> allocate(std::size_t size) {
  return std::shared_ptr<std::byte[]>(new std::byte[size]);
}

bool is_same_lease(const ring::Sighting& a, const ring::Sighting& b) {
  return a.sub.index == b.sub.index && a.state.generation() == b.state.generation();
}

}  // namespace

Parcel parcel_of(Piece piece, ring::Bytes bytes, std::uint64_t round) {
  Parcel parcel{piece, round, {}, allocate(bytes.size())};
  std::ranges::copy(bytes, parcel.memory.get());
  parcel.piece.bytes = {parcel.memory.get(), bytes.size()};
  return parcel;
}

LaneFeed::LaneFeed(Buffer& buffer, std::uint32_t channel, std::uint32_t lane, bool honours_clear)
    : buffer_(&buffer), ring_(buffer.ring(channel)), channel_(channel), lane_(lane) {
  const ring::Lane& shared = ring_->lane(lane);
  LossCounters cleared{};
  cleared.stored = shared.cleared_stored.load();
  cleared.drops.dropped = shared.cleared_dropped.load();
  cleared.until = shared.cleared_until.load();
  cleared.owner = owner_of(shared).value_or(ring::Owner{});
  cleared.is_clearing = 1;
  if (honours_clear && (cleared.stored != 0 || cleared.drops.dropped != 0)) {
    cleared_ = cleared.stored;
    queue_.push_back(parcel_with(cleared, 0));
  }
}

Parcel LaneFeed::parcel_with(const LossCounters& books, std::uint64_t round) const {
  return parcel_of({Piece::Content::books, channel_, lane_}, std::as_bytes(std::span(&books, 1)),
                   round);
}

void LaneFeed::plan(const ring::LaneSighting& lane, std::span<const ring::Sighting> subs,
                    const Look& look) {
  has_ended_ = look.has_ended;
  if (!unfinished_.empty()) plan_unfinished(look);
  for (const ring::Sighting& seen : subs) {
    // One that starts later may have a predecessor that the scan missed.
    if (seen.first_seq > lane.stored) {
      if (look.has_ended) buffer_->report("a sub-buffer's number is beyond its lane's count");
      break;
    }
    plan_rescued(seen.first_seq, look);
    if (seen.first_seq == lane.stored && look.whole_only && !look.has_ended) break;
    const bool is_old = open_seq_ && seen.first_seq < *open_seq_;
    const std::uint32_t from = seen.first_seq == open_seq_ ? open_offset_ : 0;
    if (is_old || !has_news(seen, from)) {
      if (look.drains) drain(seen);
      continue;
    }
    if (from == 0) open_seq_ = open_next_seq_ = seen.first_seq;
    open_offset_ = from;
    queue_.push_back({{Piece::Content::records, channel_, lane_, seen.first_seq, from},
                      look.round,
                      seen,
                      nullptr,
                      open_next_seq_});
    unloaded_ = queue_.size();
  }
  plan_rescued(lane.stored, look);
  rescued_.clear();
  if (lane.stored != stored_told_ || lane.drops.dropped != dropped_told_) {
    stored_told_ = lane.stored;
    dropped_told_ = lane.drops.dropped;
    queue_.push_back(
        parcel_with({lane.stored, lane.drops, owner_of(ring_->lane(lane_)).value_or(ring::Owner{}),
                     buffer_->header().active.load(), 0, 0, 0, 0},
                    look.round));
  }
}

// The decoder passes over one that is also in a sub-buffer, since it has counted that number.
void LaneFeed::plan_rescued(std::uint64_t before, const Look& look) {
  for (; !rescued_.empty() && rescued_.front().parcel.piece.first_seq < before;
       rescued_.pop_front()) {
    LossCounters naming{};
    naming.owner = rescued_.front().thread;
    queue_.push_back(parcel_with(naming, look.round));
    queue_.push_back(std::move(rescued_.front().parcel));
  }
}

// Writers that race to open a shared lane leave empty leases with the winner's number.
bool LaneFeed::has_news(const ring::Sighting& seen, std::uint32_t from) const {
  from = std::max<std::uint32_t>(from, sizeof(ring::Opening));
  if (!seen.is_shared()) return seen.fill.bytes() != from;
  [[maybe_unused]] const ring::Speculation checked_by_the_copy;
  const ring::Claim free_space =
      ring::Claim::free_space(ring_->nonce(), ring::short_generation(seen.state));
  const std::uint64_t word = ring::claim_at(seen.sub.data + from).load(std::memory_order_acquire);
  return word != free_space.bits && word != free_space.claimed(ring::Claim::kSeal).bits &&
         is_unchanged(seen);
}

void LaneFeed::plan_unfinished(const Look& look) {
  LossCounters given_up{};
  std::erase_if(unfinished_, [&](const Unfinished& record) {
    Parcel parcel{{Piece::Content::late_record, channel_, lane_, record.seq},
                  look.round,
                  record.seen,
                  allocate(ring_->sub_buffer_size())};
    if (copy(*ring_, record.seen, record.offset, parcel.memory.get()).outcome != Outcome::copied) {
      ++given_up.missed;
      return true;
    }
    const std::byte* const start = parcel.memory.get() + record.offset;
    const auto claim = ring::load<ring::Claim>(start);
    if (claim.committed()) {
      parcel.piece.bytes = {start, claim.size()};
      late_.push_back(std::move(parcel));
    } else if (look.has_ended) {
      ++given_up.torn;
    }
    return claim.committed() || look.has_ended;
  });
  if (given_up.torn != 0 || given_up.missed != 0)
    queue_.push_back(parcel_with(given_up, look.round));
}

void LaneFeed::load(Parcel& parcel) {
  const ring::Sighting& seen = parcel.seen;
  const std::uint32_t from = parcel.piece.offset;
  parcel.memory = allocate(ring_->sub_buffer_size());
  ring::Copy copied = copy(*ring_, seen, from, parcel.memory.get());
  if (copied.outcome == Outcome::copied &&
      (!buffer_->is_intact(seen.sub.data + copied.end) ||
       (buffer_->is_copy() && from == 0 &&
        checksum_of(seen, copied, parcel.memory.get()) != seen.sub.descriptor->checksum))) {
    copied.outcome = Outcome::damaged;
  }
  if (copied.outcome == Outcome::damaged) {
    buffer_->report(fmt::format("sub-buffer {} of channel '{}' is damaged", seen.sub.index,
                                buffer_->channel_name(channel_)));
    LossCounters damaged{};
    damaged.is_damaged = 1;
    const ring::Sighting kept = seen;
    parcel = parcel_with(damaged, parcel.round);
    parcel.seen = kept;
    // Don't come back to it.
    if (kept.first_seq == open_seq_) {
      open_seq_ = kept.first_seq + 1;
      open_offset_ = 0;
    }
    return;
  }
  // If it was overwritten the piece is empty, and the gap tells the rest.
  if (copied.outcome != Outcome::copied) return;
  parcel.piece.bytes = {parcel.memory.get() + from, copied.end - from};
  if (seen.is_shared()) note_unfinished(parcel, copied.end);
  if (seen.first_seq == open_seq_) open_offset_ = copied.end;
}

void LaneFeed::note_unfinished(const Parcel& parcel, std::uint32_t end) {
  std::uint64_t seq = parcel.seq;
  for (std::uint32_t at = std::max<std::uint32_t>(parcel.piece.offset, sizeof(ring::Opening));
       at < end; ++seq) {
    const auto claim = ring::load<ring::Claim>(parcel.memory.get() + at);
    if (!claim.committed() && seq >= cleared_) unfinished_.push_back({parcel.seen, at, seq});
    at += claim.size();
  }
  if (parcel.seen.first_seq == open_seq_) open_next_seq_ = seq;
}

bool LaneFeed::load_newest() {
  for (; unloaded_ != 0; --unloaded_) {
    if (Parcel& parcel = queue_[unloaded_ - 1]; !parcel.memory) {
      load(parcel);
      return true;
    }
  }
  return false;
}

std::optional<Parcel> LaneFeed::take_late() {
  if (late_.empty()) return std::nullopt;
  Parcel parcel = std::move(late_.front());
  late_.pop_front();
  return parcel;
}

std::optional<Parcel> LaneFeed::take_in_order() {
  // Once the process has ended, no later look is needed to give up on what it left unfinished.
  if (queue_.empty() && has_ended_ && !unfinished_.empty()) plan_unfinished({true});
  if (queue_.empty()) return std::nullopt;
  Parcel parcel = std::move(queue_.front());
  queue_.pop_front();
  if (unloaded_ != 0) --unloaded_;
  if (!parcel.memory) load(parcel);
  return parcel;
}

bool LaneFeed::put(const Parcel& parcel) {
  if (parcel.seen.sub.descriptor == nullptr) return true;
  const bool is_intact = is_unchanged(parcel.seen);
  // A late record's sub-buffer may have more to read: the next plan hands it back.
  if (parcel.piece.content != Piece::Content::late_record) drain(parcel.seen);
  return is_intact;
}

void LaneFeed::drain(const ring::Sighting& seen) {
  if (seen.state.phase() != ring::Phase::full || seen.state.drained() ||
      std::ranges::any_of(unfinished_, [&](const Unfinished& record) {
        return is_same_lease(record.seen, seen);
      })) {
    return;
  }
  LOOKBACK_TEST_POINT("consumer.read");
  if (!mark_drained(seen)) return;
  LOOKBACK_TEST_POINT("consumer.drained");
  // Waking blocked writers for each one would cost both sides a system call each time.
  if (++drained_ > ring_->channel().usable.load() / 16) announce_drained();
}

void LaneFeed::announce_drained() {
  if (std::exchange(drained_, 0) != 0) announce_room(ring_->channel());
}

std::optional<std::uint64_t> LaneFeed::first_unfinished() const {
  if (unfinished_.empty()) return std::nullopt;
  return std::ranges::min(unfinished_, {}, &Unfinished::seq).seq;
}

}  // namespace lookback::buffer
