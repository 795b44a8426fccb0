#include "buffer/buffer_feed.hpp"

#include <algorithm>
#include <tuple>

namespace lookback::buffer {

void BufferFeed::look(const Look& look) {
  for (std::uint32_t channel = 0; channel < buffer_->channel_count(); ++channel) {
    if (buffer_->ring(channel) != nullptr) look_at_channel(channel, look);
  }
  is_first_look_ = false;
  restored_.clear();
}

void BufferFeed::look_at_channel(std::uint32_t channel, const Look& look) {
  ring::Ring& ring = *buffer_->ring(channel);
  if (look.drains) ring.channel().filled_seen.store(ring.channel().filled.load());
  const std::uint32_t lane_count = ring.lane_count();
  lane_sightings_.clear();
  for (std::uint32_t lane = 0; lane < lane_count; ++lane)
    lane_sightings_.push_back(look_at(ring.lane(lane)));
  LOOKBACK_TEST_POINT("reader.saw_lanes");

  sightings_.clear();
  const std::uint32_t count = ring.count();
  if (look.has_ended && count != ring.channel().count.load())
    buffer_->report("a channel's size is damaged");
  for (std::uint32_t index = 0; index < count; ++index) {
    const auto seen = look_at(ring.at(index));
    if (seen && seen->lane < lane_count) {
      sightings_.push_back(*seen);
    } else if (seen && look.has_ended) {
      buffer_->report("a sub-buffer belongs to no lane");
    }
  }
  LOOKBACK_TEST_POINT("reader.saw_descriptors");
  std::ranges::sort(sightings_, {}, [](const ring::Sighting& seen) {
    return std::tuple(seen.lane, seen.first_seq);
  });

  // After the descriptors: a record is rescued before its sub-buffer is taken.
  std::vector<RescuedParcel> rescued;
  if (is_first_look_) rescued = read_rescued(channel, look);
  auto next_rescued = rescued.begin();

  auto first = sightings_.begin();
  for (std::uint32_t lane = 0; lane < lane_count; ++lane) {
    const auto last = std::find_if(first, sightings_.end(),
                                   [&](const ring::Sighting& seen) { return seen.lane != lane; });
    const ring::LaneSighting& seen = lane_sightings_[lane];
    if (first != last || seen.stored != 0 || seen.drops.dropped != 0) {
      // A clear is for readers that start after it.
      LaneFeed& feed =
          lanes_.try_emplace(lane_key(channel, lane), *buffer_, channel, lane, is_first_look_)
              .first->second;
      for (; next_rescued != rescued.end() && next_rescued->parcel.piece.lane <= lane;
           ++next_rescued) {
        if (next_rescued->parcel.piece.lane == lane) feed.add_rescued(std::move(*next_rescued));
      }
      feed.plan(seen, {first, last}, look);
    }
    first = last;
  }
}

std::vector<RescuedParcel> BufferFeed::read_rescued(std::uint32_t channel, const Look& look) const {
  std::vector<RescuedParcel> all;
  const auto rescue = ring::Rescue::of(*buffer_->ring(channel));
  for (std::uint32_t index = 0; index < rescue.count(); ++index) {
    const std::uint32_t tid = rescue.tid_of(index);
    if (tid == 0) continue;
    ring::Rescued rescued{};
    if (ring::Rescue::Versions versions{}; !rescue.read(index, tid, rescued, versions))
      buffer_->report("the last records of a quiet thread are damaged");
    rescued.each([&](const ring::RescuedRecord& record) {
      if (record.lane() >= ring::kSharedLanes) return;
      std::vector<std::byte> bytes(sizeof(ring::Opening) + record.bytes.size());
      std::ranges::copy(record.bytes, bytes.begin() + sizeof(ring::Opening));
      all.push_back({{0, tid, rescued.name(), 0},
                     parcel_of({Piece::Content::records, channel, record.lane(), record.seq()},
                               bytes, look.round)});
    });
  }
  std::ranges::copy_if(restored_, std::back_inserter(all), [channel](const RescuedParcel& one) {
    return one.parcel.piece.channel == channel;
  });
  std::ranges::sort(all, {}, [](const RescuedParcel& one) {
    return std::pair(one.parcel.piece.lane, one.parcel.piece.first_seq);
  });
  return all;
}

void BufferFeed::load_all() {
  for (bool loaded = true; std::exchange(loaded, false);) {
    for (auto& [key, lane] : lanes_) loaded = lane.load_newest() || loaded;
  }
}

std::uint64_t activity_of(const Buffer& buffer) {
  std::uint64_t sum = 0;
  for (std::uint32_t channel = 0; channel < buffer.channel_count(); ++channel) {
    ring::Ring* const ring = buffer.ring(channel);
    if (ring == nullptr) continue;
    for (std::uint32_t lane = 0; lane < ring->lane_count(); ++lane)
      sum += ring->lane(lane).dropped.load();
    for (std::uint32_t index = 0, count = ring->count(); index < count; ++index) {
      const auto seen = look_at(ring->at(index));
      sum = sum * 31 + (seen ? progress_of(*ring, *seen) : 0);
    }
  }
  return sum;
}

}  // namespace lookback::buffer
