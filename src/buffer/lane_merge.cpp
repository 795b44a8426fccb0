#include "buffer/lane_merge.hpp"

#include <algorithm>

namespace lookback::buffer {
namespace {

template <class Lane>
bool is_later(const Lane* a, const Lane* b) {
  const ring::Nanos first = a->decoder.written_at();
  const ring::Nanos second = b->decoder.written_at();
  return first != second ? first > second : a->order > b->order;
}

}  // namespace

LaneMerge::Lane::Lane(LaneFeed& from, Provenance& provenance, std::uint64_t key, std::size_t rank)
    : feed(&from),
      decoder(provenance, static_cast<std::uint32_t>(key >> 32), static_cast<std::uint32_t>(key)),
      order(rank) {}

bool LaneMerge::Lane::advance() {
  while ((head = decoder.next()) == nullptr) {
    parcel = (takes_late ? feed->take_late() : feed->take_in_order()).value_or(Parcel{});
    if (!parcel.memory) return false;
    decoder.start(parcel.piece);
  }
  return true;
}

LaneMerge::Member::Member(BufferFeed from, ring::Nanos epoch_offset, model::StackPool* stacks)
    : feed(std::move(from)), provenance(feed.buffer(), epoch_offset, stacks) {}

LaneMerge::LaneMerge(const Buffers& buffers, model::StackPool* stacks) : stacks_(stacks) {
  extend(buffers);
}

void LaneMerge::extend(const Buffers& buffers) {
  for (std::size_t index = members_.size(); index < buffers.size(); ++index)
    members_.emplace_back(BufferFeed(buffers[index]), buffers.front()->identity().epoch_offset,
                          stacks_);
}

LaneMerge::LaneMerge(const LaneMerge& other)
    : stacks_(other.stacks_), round_(other.round_), has_ended_(other.has_ended_) {
  for (const Member& member : other.members_)
    members_.emplace_back(member.feed, member.provenance.epoch_offset, stacks_);
  needs_gathering_ = true;
}

void LaneMerge::restore(std::size_t index, std::vector<RescuedParcel> parcels) {
  std::next(members_.begin(), static_cast<std::ptrdiff_t>(index))->feed.restore(std::move(parcels));
}

void LaneMerge::keep_only_waits() {
  for (Member& member : members_) {
    const ring::Profile& profile = member.feed.buffer().header().profile;
    std::erase_if(member.feed.lanes(), [&profile](const auto& lane) {
      return (profile.available & bit_of(ring::Part::waits)) == 0 ||
             lane.first >> 32 != profile.channel;
    });
  }
}

void LaneMerge::look() {
  if (top_was_given_) step();
  ++round_;
  has_ended_ = true;
  for (Member& member : members_) {
    if (member.has_ended) continue;
    member.has_ended = !member.feed.buffer().is_alive();
    member.feed.look({member.has_ended, false, false, round_});
    if (!member.has_ended) member.feed.load_all();
    has_ended_ = has_ended_ && member.has_ended;
  }
  needs_gathering_ = true;
}

void LaneMerge::gather() {
  needs_gathering_ = false;
  for (Member& member : members_) {
    for (auto& [key, feed] : member.feed.lanes()) {
      const auto [place, is_new] =
          member.lanes.try_emplace(key, feed, member.provenance, key, lane_count_);
      lane_count_ += is_new ? 1 : 0;
      Lane& lane = place->second;
      if (lane.head == nullptr && lane.advance()) heap_.push_back(&lane);
      if (!feed.has_late()) continue;
      Lane& late =
          member.late_lanes.try_emplace(key, feed, member.provenance, key, 0).first->second;
      late.takes_late = true;
      late.decoder.share_names_with(lane.decoder);
      if (late.head == nullptr && late.advance()) heap_.push_back(&late);
    }
  }
  std::ranges::make_heap(heap_, is_later<Lane>);
  settled_ = static_cast<std::size_t>(
      std::ranges::count_if(heap_, [&](const Lane* lane) { return lane->parcel.round < round_; }));
}

// Moves past the record on top of the heap.
void LaneMerge::step() {
  top_was_given_ = false;
  Lane* lane = heap_.front();
  settled_ -= lane->parcel.round < round_ ? 1 : 0;
  if (lane->advance()) {
    settled_ += lane->parcel.round < round_ ? 1 : 0;
  } else {
    lane = heap_.back();
    heap_.pop_back();
    if (heap_.empty()) return;
  }
  // Usually it stays on top, which the standard pop and push would not take advantage of.
  std::size_t at = 0;
  for (std::size_t child = 1; child < heap_.size(); at = child, child = 2 * at + 1) {
    if (child + 1 < heap_.size() && is_later(heap_[child], heap_[child + 1])) ++child;
    if (!is_later(lane, heap_[child])) break;
    heap_[at] = heap_[child];
  }
  heap_[at] = lane;
}

bool LaneMerge::holds_records() {
  if (top_was_given_) step();
  if (needs_gathering_) gather();
  return !heap_.empty();
}

const Record* LaneMerge::next() {
  top_was_given_ = holds_records();
  return top_was_given_ ? heap_.front()->head : nullptr;
}

const Record* LaneMerge::next_settled() {
  top_was_given_ = holds_records() && (settled_ != 0 || has_ended_);
  return top_was_given_ ? heap_.front()->head : nullptr;
}

std::vector<LanePosition> LaneMerge::positions(std::size_t index, AtUnfinished at) const {
  std::vector<LanePosition> positions;
  for (const auto& [key, lane] :
       std::next(members_.begin(), static_cast<std::ptrdiff_t>(index))->lanes) {
    LanePosition& position = positions.emplace_back(lane.decoder.position());
    if (at == AtUnfinished::stay)
      position.stored = lane.feed->first_unfinished().value_or(position.stored);
  }
  return positions;
}

std::vector<std::string> LaneMerge::damage() const {
  std::vector<std::string> all;
  for (const Member& member : members_)
    std::ranges::copy(member.feed.buffer().damage().sentences(), std::back_inserter(all));
  return all;
}

}  // namespace lookback::buffer
