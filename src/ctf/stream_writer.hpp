#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "ctf/files.hpp"
#include "ctf/layout.hpp"
#include "model/bytes.hpp"

namespace lookback::ctf {

// Builds the packets of one stream file in memory, and writes only whole ones.
class StreamWriter {
 public:
  StreamWriter(AppendFile& file, StreamClass stream, std::uint64_t trace_id)
      : file_(&file), head_{.stream = stream, .trace_id = trace_id} {}

  [[nodiscard]] bool has_open_packet() const { return open_; }
  [[nodiscard]] std::size_t open_packet_size() const { return buffer_.size() - packet_at_; }
  // Of the last event. No later event of this file may be earlier.
  [[nodiscard]] std::int64_t last_time() const { return last_time_; }
  // The open packet, after the sealed ones that are not yet written.
  model::ByteBuffer& buffer() { return buffer_; }

  void open_packet(std::int64_t time, std::uint64_t first_seq);

  // Appends an event header, then `body`. More of the body may follow through buffer().
  [[gnu::always_inline]] void add_event(std::uint32_t class_id, std::int64_t time, ByteView body) {
    const auto bits = static_cast<std::uint64_t>(time);
    const std::uint64_t gap = bits - static_cast<std::uint64_t>(last_time_);
    last_time_ = time;
    std::byte* out = buffer_.room(kMaxEventHeader + body.size());
    if (class_id < kExtendedHeader && gap >> 32 == 0) [[likely]] {
      out = model::store(out, static_cast<std::uint16_t>(class_id));
      out = model::store(out, static_cast<std::uint32_t>(bits));
    } else {
      out = model::store(model::store(model::store(out, kExtendedHeader), class_id), bits);
    }
    buffer_.commit(model::copy_bytes(out, body));
  }

  // Counts lost records in the open packet.
  void add_discarded(std::uint64_t count) { head_.discarded += count; }

  void seal_packet();
  // Seals the open packet, if any, and writes all. Keeps at most `keep` bytes of memory.
  void write_out(std::size_t keep);
  // Writes all, and holds neither memory nor a descriptor until the next packet.
  void rest();

 private:
  AppendFile* file_;
  model::ByteBuffer buffer_;
  std::int64_t last_time_ = std::numeric_limits<std::int64_t>::min();
  PacketHead head_;
  std::size_t packet_at_ = 0;  // in buffer_
  bool open_ = false;
};

}  // namespace lookback::ctf
