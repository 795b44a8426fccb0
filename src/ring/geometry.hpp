// From the sizes that a user asks for to a new buffer's layout.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

#include "ring/buffer.hpp"
#include "ring/bytes.hpp"
#include "ring/encoding.hpp"

namespace lookback::ring {

inline constexpr std::uint64_t kDefaultSize = 8 * kMiB;
inline constexpr std::uint64_t kMinSize = std::uint64_t{kMinSubBuffers} * kMinSubBufferSize;
inline constexpr std::uint64_t kMaxSize = 1024 * 1024 * kMiB;

// Zero means the default.
struct ChannelShape {
  char name[sizeof(Channel::name)];
  std::uint64_t size;
  std::uint64_t sub_buffer_size;
  std::uint64_t max_field;
  std::uint64_t watershed;
  Nanos timeout;
  Mode mode;
  LanePolicy lane_policy;
};

inline std::uint32_t sub_buffers_in(std::uint64_t size, std::uint32_t sub_buffer_size) noexcept {
  return static_cast<std::uint32_t>(
      std::clamp<std::uint64_t>(size / sub_buffer_size, kMinSubBuffers, kMaxSubBuffers));
}

// One value of the largest size still fits a sub-buffer, with room for others.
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
  }

  [[nodiscard]] std::uint64_t file_bytes() const noexcept {
    return round_up(kLanes * sizeof(Lane) + extent_size(count, sub_buffer_size), kLargestPage);
  }

  std::uint32_t sub_buffer_size;
  std::uint32_t count;
};

inline std::uint64_t file_size(std::span<const ChannelShape> shapes) noexcept {
  std::uint64_t size = kChannelsOffset;
  for (const ChannelShape& shape : shapes) size += Geometry(shape).file_bytes();
  return size;
}

// Lays out a zero-filled mapping of file_size() bytes. Returns false if there is no memory.
[[nodiscard]] inline bool format(std::byte* base, std::span<const ChannelShape> shapes) noexcept {
  if (!back(base, kRulesOffset)) return false;
  auto& header = *reinterpret_cast<Header*>(base);
  header.magic = kMagic;
  header.version = kVersion;
  header.identity.channel_count = static_cast<std::uint32_t>(shapes.size());
  std::uint64_t offset = kChannelsOffset;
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
    if (!back(base + offset, kSharedLanes * sizeof(Lane)) ||
        !back(base + channel.extents[0], descriptors_size(geometry.count))) {
      return false;
    }
    offset += geometry.file_bytes();
  }
  header.size = offset;
  return true;
}

}  // namespace lookback::ring
