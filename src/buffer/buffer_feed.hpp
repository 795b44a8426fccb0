// The feeds of all the lanes of one buffer.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "buffer/lane_feed.hpp"

namespace lookback::buffer {

// Names a lane within its buffer.
constexpr std::uint64_t lane_key(std::uint32_t channel, std::uint32_t lane) {
  return std::uint64_t{channel} << 32 | lane;
}

class BufferFeed {
 public:
  explicit BufferFeed(std::shared_ptr<Buffer> buffer) : buffer_(std::move(buffer)) {}

  // Has the first look put these records back where the ring has overwritten them.
  void restore(std::vector<RescuedParcel> parcels) { restored_ = std::move(parcels); }

  // Plans every lane. Takes no lock and stores nothing, unless `look.drains`.
  void look(const Look& look);

  // Copies all that is planned at once, the newest first, before writers overwrite it.
  void load_all();

  [[nodiscard]] std::map<std::uint64_t, LaneFeed>& lanes() { return lanes_; }
  [[nodiscard]] Buffer& buffer() const { return *buffer_; }

 private:
  void look_at_channel(std::uint32_t channel, const Look& look);
  [[nodiscard]] std::vector<RescuedParcel> read_rescued(std::uint32_t channel,
                                                        const Look& look) const;

  std::shared_ptr<Buffer> buffer_;
  std::map<std::uint64_t, LaneFeed> lanes_;
  std::vector<RescuedParcel> restored_;
  bool is_first_look_ = true;
  std::vector<ring::LaneSighting> lane_sightings_;
  std::vector<ring::Sighting> sightings_;
};

// Changes whenever a record is written or dropped. Any thread may ask.
std::uint64_t activity_of(const Buffer& buffer);

}  // namespace lookback::buffer
