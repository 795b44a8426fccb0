#include "ctf/thread_streams.hpp"
#include "base/durations.hpp"

namespace lookback::ctf {
namespace {

// A packet's head costs as much as a few mixed events. So a gap ends a packet that has paid for
// itself; after a shorter one, gaps are likely to go on, and a new packet is tried only rarely.
constexpr std::uint64_t kWorthwhileRun = 4;
constexpr unsigned kRefusalsBeforeRetry = 32;

}  // namespace

std::size_t ThreadStreams::write_more(const model::Run& run, std::size_t& next) {
  const auto class_of = [this](const EventType* type) __attribute__((always_inline)) {
    return &files_.class_for(*type, StreamClass::thread, false);
  };
  if (next == run.items.size() || !class_of(run.items[next].type)->is_flat() ||
      !continues(last_, run.record(next))) {
    return 0;
  }
  const std::size_t before = last_->writer.buffer().size();
  if (before >= options_.packet_size) return 0;
  const std::size_t count = last_->writer.add_flat_events(run.items.subspan(next),
                                                          options_.packet_size - before, class_of);
  last_->next_seq += count;
  next += count;
  return last_->writer.buffer().size() - before;
}

ThreadStreams::Stream* ThreadStreams::find_or_open(const Record& record) {
  const Origin& origin = *record.origin;
  Stream*& guess = by_tid_[origin.tid % by_tid_.size()];
  if (continues(guess, record)) return guess;
  if (origin.tid == shut_out_) return nullptr;

  Stream* stream = nullptr;
  for (std::size_t i = 0; i < tids_.size() && stream == nullptr; ++i) {
    if (tids_[i] == origin.tid && streams_[i]->is_held_by(origin)) stream = streams_[i].get();
  }
  if (stream != nullptr && !stream->is_continued_by(record)) {
    const bool worthwhile = stream->next_seq - stream->first_seq >= kWorthwhileRun;
    if (!worthwhile && ++stream->refused < kRefusalsBeforeRetry) return nullptr;
    stream->writer.seal_packet();
    stream = nullptr;
  }
  if (stream == nullptr) stream = open_packet(record);
  if (stream == nullptr) {
    shut_out_ = origin.tid;
  } else {
    guess = stream;
  }
  return stream;
}

ThreadStreams::Stream* ThreadStreams::open_packet(const Record& record) {
  const std::int64_t time = base::nanoseconds_of(record.time);
  Stream* stream = free_stream_for(time);
  if (stream == nullptr) return nullptr;

  stream->origin = *record.origin;
  stream->first_seq = stream->next_seq = *record.seq;
  stream->refused = 0;
  stream->writer.open_packet(time, *record.seq);
  encode_origin(stream->origin, stream->writer.buffer());
  for (std::size_t i = 0; i < streams_.size(); ++i) tids_[i] = streams_[i]->origin.tid;
  return stream;
}

// The file that ends latest before `time`, which leaves the others for earlier records. One that
// ends at `time` won't do: ties within a file must already be in the reader's order.
ThreadStreams::Stream* ThreadStreams::free_stream_for(std::int64_t time) {
  Stream* best = nullptr;
  for (const auto& stream : streams_) {
    const StreamWriter& writer = stream->writer;
    if (writer.has_open_packet() || writer.last_time() >= time) continue;
    if (best == nullptr || writer.last_time() > best->writer.last_time()) best = stream.get();
  }
  if (best != nullptr || streams_.size() >= options_.thread_files) return best;

  streams_.push_back(std::make_unique<Stream>(Stream{StreamWriter(
      files_.add_stream_file(StreamClass::thread), StreamClass::thread, files_.trace_id())}));
  tids_.push_back(0);
  return streams_.back().get();
}

void ThreadStreams::write_out(Stream& stream) const {
  stream.writer.write_out(4 * options_.packet_size);
}

void ThreadStreams::flush() {
  shut_out_.reset();
  for (const auto& stream : streams_) write_out(*stream);
}

}  // namespace lookback::ctf
