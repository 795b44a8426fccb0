#include "ctf/packet_scanner.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/bytes.hpp"

namespace lookback::ctf {

std::optional<PacketHead> PacketScanner::next_head() {
  const std::uint64_t start = next_at_;
  std::uint64_t at = start;
  std::optional<PacketHead> head;
  while (size_ - at >= sizeof(PacketHead) && !(head = sound_head_at(at))) at = find_magic(at + 1);

  const bool whole = head && head->size() <= size_ - at;
  report_gap(start, whole || may_end_short_ ? at : size_);
  inside_damage_ = false;
  if (!whole) {
    next_at_ = size_;
    file_.rest();
    return std::nullopt;
  }
  packet_at_ = at;
  next_at_ = at + head->size();
  last_time_ = head->end;
  return head;
}

bool PacketScanner::read_body(const PacketHead& head, std::vector<std::byte>& body) {
  const std::size_t size = head.size() - sizeof head;
  if (size > body.capacity() || body.capacity() > 4 * size + (std::size_t{128} << 10)) {
    body = std::vector<std::byte>();  // neither doubles nor stays as large as one huge record
  }
  body.resize(size);
  const bool read = file_.read_at(packet_at_ + sizeof head, body);
  file_.rest();  // a reader holds no descriptor between packets, however many files there are
  if (read && checksum(body) == head.body_checksum) return true;

  report_packet(read ? "fails its checksum" : "can't be read");
  // Bytes may be missing from it, and then the next packet starts early.
  next_at_ = packet_at_ + sizeof head;
  inside_damage_ = true;
  return false;
}

std::optional<PacketHead> PacketScanner::sound_head_at(std::uint64_t offset) {
  PacketHead head;
  const bool sound = file_.read_at(offset, std::as_writable_bytes(std::span(&head, 1))) &&
                     head.magic == kPacketMagic && head.head_checksum == head_checksum_of(head) &&
                     head.trace_id == trace_id_.value_or(head.trace_id) &&
                     head.stream <= StreamClass::mixed && head.size() >= sizeof head &&
                     last_time_ <= head.begin && head.begin <= head.end;
  return sound ? std::optional(head) : std::nullopt;
}

// Gives size_ if there is none.
std::uint64_t PacketScanner::find_magic(std::uint64_t from) {
  const std::string_view magic = base::text_of(std::as_bytes(std::span(&kPacketMagic, 1)));
  constexpr std::uint64_t kBlockSize = 4096;
  std::vector<std::byte> block;
  for (; size_ - from >= magic.size(); from += block.size() - (magic.size() - 1)) {
    block.resize(std::min(kBlockSize, size_ - from));
    if (!file_.read_at(from, block)) break;
    const std::size_t found = base::text_of(block).find(magic);
    if (found != std::string_view::npos) return from + found;
  }
  return size_;
}

void PacketScanner::report_gap(std::uint64_t from, std::uint64_t to) {
  if (from == to || inside_damage_) return;
  report(fmt::format("bytes {} to {} hold no sound packet", from, to));
}

void PacketScanner::report_packet(std::string_view problem) {
  report(fmt::format("the packet at byte {} {}", packet_at_, problem));
}

void PacketScanner::report(const std::string& problem) {
  constexpr std::size_t kMaxListed = 8;
  if (damage_.size() < kMaxListed) {
    damage_.push_back(file_.path().string() + ": " + problem);
  } else {
    ++unlisted_damage_;
  }
}

std::vector<std::string> PacketScanner::damage() const {
  std::vector<std::string> all = damage_;
  if (unlisted_damage_ != 0) {
    all.push_back(
        fmt::format("{}: further damaged parts: {}", file_.path().string(), unlisted_damage_));
  }
  return all;
}

}  // namespace lookback::ctf
