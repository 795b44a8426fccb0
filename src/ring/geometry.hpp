// Turns the sizes that a user asks for into the layout of a new buffer.
//
// Unless the user chooses otherwise, a sub-buffer is about a 256th of its channel, up to 256 KiB. A
// size that is out of range is clamped. The file is sparse, so format() backs only the parts that
// every reader touches: the shared lanes and the descriptors. Writers back the rest
// when they first use it.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

#include "ring/buffer.hpp"
#include "ring/bytes.hpp"
#include "ring/encoding.hpp"
#include "ring/outliers.hpp"

namespace lookback::ring {

inline constexpr std::uint64_t kDefaultSize = 8 * kMiB;
inline constexpr std::uint64_t kMinSize = std::uint64_t{kMinSubBuffers} * kMinSubBufferSize;
inline constexpr std::uint64_t kMaxSize = 1024 * 1024 * kMiB;

// The settings that a user asks for. Zero in any member means its default.
struct ChannelShape {
  char name[sizeof(Channel::name)];
  std::uint64_t size;
  std::uint64_t sub_buffer_size;
  std::uint64_t max_field;
  std::uint64_t watershed;
  Nanos timeout;
  Mode mode;
  LanePolicy lane_policy;
  bool is_for_evidence;  // the buffer then has outlier cells and thread slots too
};

inline std::uint32_t sub_buffers_in(std::uint64_t size, std::uint32_t sub_buffer_size) noexcept {
  return static_cast<std::uint32_t>(
      std::clamp<std::uint64_t>(size / sub_buffer_size, kMinSubBuffers, kMaxSubBuffers));
}

// The upper limit of `max_field`. A value of this size fits a sub-buffer, with room for the
// record's other values.
inline std::uint32_t largest_field(std::uint32_t sub_buffer_size) noexcept {
  return sub_buffer_size - 4 * kMostOverhead;
}

struct Geometry {
  explicit Geometry(const ChannelShape& shape) noexcept {
    const std::uint64_t size =
        std::clamp(shape.size != 0 ? shape.size : kDefaultSize, kMinSize, kMaxSize);
    std::uint64_t wanted = std::min(std::bit_floor(size / 256), 256 * kKiB);
    // A field limit that was asked for makes the sub-buffers large enough for it.
    wanted = std::max(
        wanted, std::bit_ceil(std::min<std::uint64_t>(shape.max_field, kMaxSubBufferSize) * 2));
    if (shape.sub_buffer_size != 0) wanted = shape.sub_buffer_size;
    wanted = std::min(wanted, size / kMinSubBuffers) / kMinSubBufferSize * kMinSubBufferSize;
    sub_buffer_size = static_cast<std::uint32_t>(
        std::clamp<std::uint64_t>(wanted, kMinSubBufferSize, kMaxSubBufferSize));
    count = sub_buffers_in(size, sub_buffer_size);
    if (shape.lane_policy == LanePolicy::own) {
      rescue_slots = static_cast<std::uint32_t>(std::clamp<std::uint64_t>(
          std::bit_floor(size / kRescueSlotSize), kMinRescueSlots, kMaxRescueSlots));
    }
  }

  [[nodiscard]] std::uint64_t rescue_bytes() const noexcept {
    return round_up(rescue_size(rescue_slots), kLargestPage);
  }
  [[nodiscard]] std::uint64_t ring_bytes() const noexcept {
    return round_up(kLanes * sizeof(Lane) + extent_size(count, sub_buffer_size), kLargestPage);
  }

  std::uint32_t sub_buffer_size;
  std::uint32_t count;
  std::uint32_t rescue_slots = 0;
};

inline std::uint32_t cell_count(std::span<const ChannelShape> shapes) noexcept {
  if (std::ranges::none_of(shapes, &ChannelShape::is_for_evidence)) return 0;
  return cells_for(shapes[0].size != 0 ? shapes[0].size : kDefaultSize);
}

// The size of the part that starts at kChannelsOffset and ends before the rescue slots.
inline std::uint64_t rings_size(std::span<const ChannelShape> shapes) noexcept {
  const std::uint32_t cells = cell_count(shapes);
  std::uint64_t size = cells != 0 ? cells_size(cells) + kFirstThreadSlots * sizeof(ThreadSlot) : 0;
  for (const ChannelShape& shape : shapes) size += Geometry(shape).ring_bytes();
  return size;
}

inline std::uint64_t file_size(std::span<const ChannelShape> shapes) noexcept {
  std::uint64_t size = kChannelsOffset + rings_size(shapes);
  for (const ChannelShape& shape : shapes) size += Geometry(shape).rescue_bytes();
  if (cell_count(shapes) != 0) size += (kMaxThreadSlots - kFirstThreadSlots) * sizeof(ThreadSlot);
  return size;
}

// Lays out a zero-filled file of file_size() bytes, whose header is backed. `rings` maps
// rings_size() bytes from kChannelsOffset. Returns false if there is no memory.
[[nodiscard]] inline bool format(Header& header, std::byte* rings,
                                 std::span<const ChannelShape> shapes) noexcept {
  header.magic = kMagic;
  header.version = kFirstVersion;
  header.identity.channel_count = static_cast<std::uint32_t>(shapes.size());
  std::uint64_t offset = kChannelsOffset;
  std::uint64_t end = kChannelsOffset + rings_size(shapes);
  for (std::size_t index = 0; index < shapes.size(); ++index) {
    const ChannelShape& shape = shapes[index];
    const Geometry geometry(shape);
    Channel& channel = header.channels[index];
    set_text(channel.name, text_in(shape.name));
    channel.lanes_offset = offset;
    channel.extents[0] = offset + kLanes * sizeof(Lane);
    channel.sub_buffer_size = geometry.sub_buffer_size;
    channel.first_count = geometry.count;
    channel.count = channel.wanted = channel.usable = geometry.count;
    channel.mode = shape.mode;
    channel.lane_policy = shape.lane_policy;
    channel.timeout = shape.timeout;
    channel.watershed = shape.watershed != 0 ? static_cast<std::uint32_t>(shape.watershed) : 12;
    channel.max_field = static_cast<std::uint32_t>(std::min<std::uint64_t>(
        shape.max_field != 0 ? shape.max_field : geometry.sub_buffer_size / 4,
        largest_field(geometry.sub_buffer_size)));
    if (shape.is_for_evidence) header.profile.channel = static_cast<std::uint8_t>(index);
    channel.rescue_offset = end;
    channel.rescue_slots = geometry.rescue_slots;
    std::byte* const lanes = rings + (offset - kChannelsOffset);
    if (!back(lanes, kSharedLanes * sizeof(Lane)) ||
        !back(lanes + kLanes * sizeof(Lane), descriptors_size(geometry.count))) {
      return false;
    }
    offset += geometry.ring_bytes();
    end += geometry.rescue_bytes();
  }
  header.size = file_size(shapes);
  header.profile.cell_count = cell_count(shapes);
  if (header.profile.cell_count == 0) return true;
  header.profile.cells_offset = offset;
  header.profile.later_slots_offset = end;
  return back(rings + (offset - kChannelsOffset), cell_table_size(header.profile.cell_count));
}

}  // namespace lookback::ring
