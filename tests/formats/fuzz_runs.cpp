#include <fmt/format.h>

#include <cstdlib>
#include <vector>

#include "base/bytes.hpp"
#include "base/durations.hpp"
#include "buffer/buffer_feed.hpp"
#include "buffer/finder.hpp"
#include "buffer/lane_decoder.hpp"
#include "fuzz.hpp"

namespace lookback::fuzz {
namespace {

class Transcript final : public Sink {
 public:
  void write(const Record& record) override {
    text +=
        fmt::format("{} {} {} {} {} {} {}{}\n", record.type->index, record.origin->tid,
                    base::nanoseconds_of(record.time), record.seq.value_or(0), record.span,
                    record.truncated, base::text_of(record.context), base::text_of(record.fields));
  }
  void flush() override {}
  void finish() override {}

  std::string text;
};

}  // namespace

void drain_as_record_does(const std::string& path, Sink& trace) {
  const auto buffer = buffer::find_process(path, buffer::Access::read, buffer::Wanted::any).back();
  buffer::BufferFeed feed(buffer);
  buffer::Provenance provenance(*buffer, buffer->identity().epoch_offset);
  feed.look({.has_ended = true});
  for (auto& [key, lane] : feed.lanes()) {
    const auto channel = static_cast<std::uint32_t>(key >> 32);
    const auto number = static_cast<std::uint32_t>(key);
    buffer::LaneDecoder singly(provenance, channel, number);
    buffer::LaneDecoder in_runs(provenance, channel, number);
    buffer::LaneDecoder to_disk(provenance, channel, number);
    while (const std::optional<buffer::Parcel> parcel = lane.take()) {
      for (buffer::LaneDecoder* decoder : {&singly, &in_runs, &to_disk})
        decoder->start(parcel->piece);
      Transcript expected;
      Transcript given;
      while (const Record* record = singly.next()) expected.write(*record);
      in_runs.write_all(given);
      if (given.text != expected.text) std::abort();
      to_disk.write_all(trace);
    }
  }
  trace.finish();
}

}  // namespace lookback::fuzz
