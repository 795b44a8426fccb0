// Mixed packets: records of any writers, in any order, sorted in batches.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "ctf/stream_writer.hpp"
#include "ctf/trace_files.hpp"
#include "ctf/writer.hpp"

namespace lookback::ctf {

class MixedStreams {
 public:
  MixedStreams(TraceFiles& files, const WriterOptions& options)
      : files_(files), options_(options) {}

  // Gives the bytes that the record will take.
  std::size_t write(const Record& record);

  [[nodiscard]] bool is_full() const {
    return bodies_.size() + events_.size() * sizeof(Event) >= options_.sort_size;
  }

  // Sorts the batch and writes it.
  void flush();

 private:
  // In the order of stream::comes_before().
  struct Place {
    std::int64_t time;
    std::uint64_t thread;  // pid and tid
    std::uint64_t rank;

    // NOLINTNEXTLINE(modernize-use-nullptr): it takes the generated "< 0" for a pointer
    std::strong_ordering operator<=>(const Place&) const = default;
  };
  struct Event {
    Place place;
    std::size_t body_at;  // in bodies_, and so in order of arrival
    std::size_t body_size;
    std::uint64_t lost;
    std::uint32_t class_id;
  };
  using Streams = std::multimap<Place, StreamWriter>;  // by the place of their last event
  using Events = std::vector<Event>;

  Streams::node_type take_stream_for(const Event& event);
  void append(StreamWriter& stream, const Event& event);

  TraceFiles& files_;
  WriterOptions options_;
  Events events_;
  base::ByteBuffer bodies_;
  Streams streams_;
  Origin last_origin_;
  base::ByteBuffer last_origin_bytes_;
};

}  // namespace lookback::ctf
