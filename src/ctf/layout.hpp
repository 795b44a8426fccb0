// The names and the bytes that the writer and the reader agree on. See docs/trace-format.md.
//
//   stream file    | packet | packet | ...                        time never runs backwards
//   thread packet  | PacketHead | writer | event | event | ...    seq counts up from first_seq
//   mixed packet   | PacketHead | event | event | ...
//
//   writer         | pid u32 | tid u32 | process \0 | thread \0 | channel \0 |
//   event          | event header | mixed only: writer, seq i64 | body (see event_class.hpp) |
//   event header   | class u16 | low bits of the time u32 |   or
//                  | 0xffff    | class u32 | time u64 |
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <lookback/record.hpp>

namespace lookback::ctf {

inline constexpr std::uint64_t kFormatVersion = 1;

// Relative to the trace folder. CTF readers take every other visible file for a stream.
inline constexpr const char* kMetadataFile = "metadata";
inline constexpr const char* kSidecarFolder = "lookback";
inline constexpr const char* kClassesFile = "lookback/classes";
inline constexpr const char* kStacksFile = "lookback/stacks";
inline constexpr const char* kUnfinishedFile = "lookback/unfinished";  // becomes the manifest
inline constexpr const char* kManifestFile = "lookback/manifest";

enum class StreamClass : std::uint32_t { thread = 0, mixed = 1 };

// "thread_0", "mixed_12".
std::string stream_file_name(StreamClass stream, std::size_t number);
bool is_stream_file_name(std::string_view name);

inline constexpr std::uint32_t kPacketMagic = 0xC1FC1FC1;  // CTF's
inline constexpr std::uint16_t kExtendedHeader = 0xFFFF;
inline constexpr std::size_t kMaxEventHeader = 14;
inline constexpr std::uint64_t kNoSeq = ~std::uint64_t{0};

struct PacketHead {
  // CTF's packet header.
  std::uint32_t magic = kPacketMagic;
  StreamClass stream = StreamClass::thread;
  // Padding, to other readers: babeltrace2 warns of members that it doesn't know in the header,
  // and prints those in the context with every event.
  std::uint64_t head_checksum = 0;  // of this struct, with zero here
  std::uint64_t body_checksum = 0;  // of the rest of the packet
  std::uint64_t trace_id = 0;
  std::uint64_t first_seq = 0;
  std::array<std::uint64_t, 3> spare{};
  // CTF's packet context.
  std::int64_t begin = 0;  // the times of the first and the last event
  std::int64_t end = 0;
  std::uint64_t content_bits = 0;
  std::uint64_t packet_bits = 0;  // the same: packets have no padding
  std::uint64_t discarded = 0;    // records lost in this file, up to this packet's end

  [[nodiscard]] std::uint64_t size() const { return packet_bits / 8; }
};
static_assert(sizeof(PacketHead) == 104 && offsetof(PacketHead, begin) == 64);

// XXH3, 64 bits.
std::uint64_t checksum(ByteView bytes, std::uint64_t seed = 0);
std::uint64_t head_checksum_of(PacketHead head);

}  // namespace lookback::ctf
