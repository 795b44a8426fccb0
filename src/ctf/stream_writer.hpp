#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "base/bytes.hpp"
#include "base/durations.hpp"
#include "ctf/event_class.hpp"
#include "ctf/files.hpp"
#include "ctf/layout.hpp"
#include "model/run.hpp"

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
  base::ByteBuffer& buffer() { return buffer_; }

  void open_packet(std::int64_t time, std::uint64_t first_seq);

  // Appends an event header, then `body`. More of the body may follow through buffer().
  [[gnu::always_inline]] void add_event(std::uint32_t class_id, std::int64_t time, ByteView body) {
    std::byte* const out = buffer_.room(kMaxEventHeader + body.size());
    buffer_.commit(base::copy_bytes(store_header(out, class_id, time, last_time_), body));
    last_time_ = time;
  }

  // Appends whole events for as long as they are flat and surely fit `room`. Gives how many.
  template <typename ClassOf>
  std::size_t add_flat_events(std::span<const model::Run::Item> items, std::size_t room,
                              ClassOf class_of) {
    std::byte* out = buffer_.room(room);
    const std::byte* const end = out + room;
    std::int64_t last = last_time_;
    std::size_t count = 0;
    const EventType* type = nullptr;
    std::uint32_t class_id = 0;
    std::size_t lead_size = 0;
    for (const model::Run::Item& item : items) {
      if (item.type != type) {
        const EventClass& event_class = *class_of(type = item.type);
        if (!event_class.is_flat()) break;
        class_id = event_class.id();
        lead_size = event_class.lead_size();
      }
      const ByteView fields = item.fields;
      if (kMaxEventHeader + sizeof item.span + fields.size() >=
          static_cast<std::size_t>(end - out)) {
        break;
      }
      const std::int64_t time = base::nanoseconds_of(item.time);
      out = store_header(out, class_id, time, last);
      if (lead_size != 0) base::store(out, item.span);
      out = base::copy_bytes(out + lead_size, fields);
      last = time;
      ++count;
    }
    buffer_.commit(out);
    last_time_ = last;
    return count;
  }

  // Counts lost records in the open packet.
  void add_discarded(std::uint64_t count) { head_.discarded += count; }

  void seal_packet();
  // Seals the open packet, if any, and writes all. Keeps at most `keep` bytes of memory.
  void write_out(std::size_t keep);
  // Writes all, and holds neither memory nor a descriptor until the next packet.
  void rest();

 private:
  [[gnu::always_inline]] static std::byte* store_header(std::byte* out, std::uint32_t class_id,
                                                        std::int64_t time, std::int64_t last) {
    const auto bits = static_cast<std::uint64_t>(time);
    if (class_id < kExtendedHeader && (bits - static_cast<std::uint64_t>(last)) >> 32 == 0)
        [[likely]] {
      return base::store(base::store(out, static_cast<std::uint16_t>(class_id)),
                         static_cast<std::uint32_t>(bits));
    }
    return base::store(base::store(base::store(out, kExtendedHeader), class_id), bits);
  }

  AppendFile* file_;
  base::ByteBuffer buffer_;
  std::int64_t last_time_ = std::numeric_limits<std::int64_t>::min();
  PacketHead head_;
  std::size_t packet_at_ = 0;  // in buffer_
  bool open_ = false;
};

}  // namespace lookback::ctf
