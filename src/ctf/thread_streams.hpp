// Thread packets: runs of one writer's records, which name the writer only once.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/durations.hpp"
#include "ctf/stream_writer.hpp"
#include "ctf/trace_files.hpp"
#include "ctf/writer.hpp"
#include "model/keys.hpp"

namespace lookback::ctf {

// A writer holds a file while its packet is open, so the number of files bounds that of packets.
class ThreadStreams {
 public:
  ThreadStreams(TraceFiles& files, const WriterOptions& options)
      : files_(files), options_(options) {}

  // Gives the bytes that the record took, or 0 if it belongs in a mixed packet.
  std::size_t write(const Record& record) {
    // A loss needs CTF's count of discarded events, which only mixed packets keep.
    if (!record.seq || record.type->kind == Kind::lost) return 0;
    if (!continues(last_, record)) [[unlikely]] {
      Stream* const stream = find_or_open(record);
      if (stream == nullptr) return 0;
      last_ = stream;
    }
    return append(*last_, record);
  }

  // Writes the run's records from `next` on, for as long as they are flat and fit the latest
  // packet, and moves `next` past them. Gives the bytes that they took.
  std::size_t write_more(const model::Run& run, std::size_t& next);

  // Writes every packet, which frees every file for other writers.
  void flush();

 private:
  struct Stream {
    StreamWriter writer;
    Origin origin{};
    std::uint64_t first_seq = 0;
    std::uint64_t next_seq = 0;
    unsigned refused = 0;  // records of this writer that didn't continue the open packet

    [[nodiscard, gnu::always_inline]] bool is_held_by(const Origin& other) const {
      return writer.has_open_packet() && model::same_origin(origin, other);
    }
    [[nodiscard]] bool is_continued_by(const Record& record) const {
      return *record.seq == next_seq && base::nanoseconds_of(record.time) >= writer.last_time();
    }
  };

  static bool continues(const Stream* stream, const Record& record) {
    return stream != nullptr && stream->is_continued_by(record) &&
           stream->is_held_by(*record.origin);
  }

  std::size_t append(Stream& stream, const Record& record) {
    const EventClass& event_class =
        files_.class_for(*record.type, StreamClass::thread, record.truncated);
    const std::int64_t time = base::nanoseconds_of(record.time);
    base::ByteBuffer& buffer = stream.writer.buffer();
    const std::size_t before = buffer.size();
    ++stream.next_seq;
    if (event_class.is_plain()) [[likely]] {
      stream.writer.add_event(event_class.id(), time, record.fields);
    } else {
      stream.writer.add_event(event_class.id(), time, {});
      event_class.encode(record, files_.stacks(), buffer);
    }
    const std::size_t after = buffer.size();
    if (after >= options_.packet_size) [[unlikely]] {
      write_out(stream);
    }
    return after - before;
  }

  Stream* find_or_open(const Record& record);
  Stream* open_packet(const Record& record);
  Stream* free_stream_for(std::int64_t time);
  void write_out(Stream& stream) const;

  TraceFiles& files_;
  WriterOptions options_;
  std::vector<std::unique_ptr<Stream>> streams_;
  Stream* last_ = nullptr;
  std::vector<std::uint32_t> tids_;        // of the last holder of each stream, for a quick search
  std::optional<std::uint32_t> shut_out_;  // the last tid that found no file, until flush()
  std::array<Stream*, 256> by_tid_{};      // a guess, which is checked before use
};

}  // namespace lookback::ctf
