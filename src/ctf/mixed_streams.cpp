#include "ctf/mixed_streams.hpp"

#include <algorithm>
#include <tuple>

#include "base/durations.hpp"
#include "model/keys.hpp"
#include "stream/merge.hpp"

namespace lookback::ctf {

std::size_t MixedStreams::write(const Record& record) {
  const EventClass& event_class =
      files_.class_for(*record.type, StreamClass::mixed, record.truncated);
  const Origin& origin = *record.origin;
  const std::size_t body_at = bodies_.size();
  if (last_origin_bytes_.size() == 0 || !model::same_origin(origin, last_origin_)) {
    last_origin_ = origin;
    last_origin_bytes_.clear();
    encode_origin(origin, last_origin_bytes_);
  }
  bodies_.append(last_origin_bytes_.bytes());
  bodies_.put(record.seq.value_or(kNoSeq));
  event_class.encode(record, files_.stacks(), bodies_);

  events_.push_back({.place = {.time = base::nanoseconds_of(record.time),
                               .thread = std::uint64_t{origin.pid} << 32 | origin.tid,
                               .rank = stream::tie_rank(record)},
                     .body_at = body_at,
                     .body_size = bodies_.size() - body_at,
                     .lost = record.type->kind == Kind::lost ? loss_of(record).count : 0,
                     .class_id = event_class.id()});
  return sizeof(std::uint16_t) + sizeof(std::uint32_t) + events_.back().body_size;
}

// Each event goes to the file that ends latest before it. That takes the fewest files possible:
// one for each batch that reaches back before a later batch's events, at any one time.
void MixedStreams::flush() {
  std::sort(events_.begin(), events_.end(), [](const Event& a, const Event& b) {
    if (a.place.time != b.place.time) return a.place.time < b.place.time;
    return std::tie(a.place, a.body_at) < std::tie(b.place, b.body_at);
  });
  for (auto event = events_.begin(); event != events_.end();) {
    Streams::node_type stream = take_stream_for(*event);
    const auto better = streams_.upper_bound(event->place);  // once the events pass its end
    do {
      append(stream.mapped(), *event);
      stream.key() = event->place;
      ++event;
    } while (event != events_.end() && (better == streams_.end() || event->place < better->first));
    stream.mapped().rest();
    streams_.insert(std::move(stream));
  }
  events_.clear();
  bodies_.clear_and_trim(2 * options_.sort_size);
}

MixedStreams::Streams::node_type MixedStreams::take_stream_for(const Event& event) {
  if (const auto after = streams_.upper_bound(event.place); after != streams_.begin()) {
    return streams_.extract(std::prev(after));
  }
  StreamWriter stream(files_.add_stream_file(StreamClass::mixed), StreamClass::mixed,
                      files_.trace_id());
  // Readers count losses from one packet to the next, so a file's first packet has no events.
  stream.open_packet(event.place.time, 0);
  stream.seal_packet();
  return streams_.extract(streams_.emplace(event.place, std::move(stream)));
}

void MixedStreams::append(StreamWriter& stream, const Event& event) {
  if (!stream.has_open_packet()) stream.open_packet(event.place.time, 0);
  stream.add_event(event.class_id, event.place.time,
                   bodies_.bytes().subspan(event.body_at, event.body_size));
  stream.add_discarded(event.lost);
  // A reader holds one packet of each file, and nothing bounds the number of these files but
  // the disorder of the input. So their packets are smaller.
  if (stream.open_packet_size() >= options_.packet_size / 4) stream.seal_packet();
  if (!stream.has_open_packet() && stream.buffer().size() >= options_.packet_size) {
    stream.write_out(4 * options_.packet_size);
  }
}

}  // namespace lookback::ctf
