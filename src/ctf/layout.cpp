#include "ctf/layout.hpp"

#include <xxhash.h>

namespace lookback::ctf {
namespace {

constexpr std::string_view kThreadPrefix = "thread_";
constexpr std::string_view kMixedPrefix = "mixed_";

bool is_numbered(std::string_view name, std::string_view prefix) {
  return name.size() > prefix.size() && name.starts_with(prefix) &&
         name.find_first_not_of("0123456789", prefix.size()) == std::string_view::npos;
}

}  // namespace

std::string stream_file_name(StreamClass stream, std::size_t number) {
  return std::string(stream == StreamClass::thread ? kThreadPrefix : kMixedPrefix) +
         std::to_string(number);
}

bool is_stream_file_name(std::string_view name) {
  return is_numbered(name, kThreadPrefix) || is_numbered(name, kMixedPrefix);
}

std::uint64_t checksum(ByteView bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::uint64_t head_checksum_of(PacketHead head) {
  head.head_checksum = 0;
  return checksum(std::as_bytes(std::span(&head, 1)));
}

}  // namespace lookback::ctf
