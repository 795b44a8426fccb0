#include "ctf/stream_reader.hpp"

#include "ctf/packet_scanner.hpp"
#include "stream/merge.hpp"

#include <utility>

namespace lookback::ctf {
namespace {

constexpr std::size_t kHugePacket = std::size_t{128} << 10;

class StreamReader final : public stream::BatchSource {
 public:
  StreamReader(const StreamFile& stream, const Classes& classes)
      : stream_(stream), classes_(classes), scanner_(stream, classes.trace_id) {}

  // A batch lies within one packet, since its records point into that.
  stream::Batch next_batch() override {
    std::size_t count = 0;
    while (count == 0 && (!in_.at_end() || load_packet())) {
      if (head_.stream == StreamClass::mixed) {
        origins_used_ = 0;
        stored_origin_ = {};
      }
      for (; (count = decode_flat_events(count)) < records_.size() && !in_.at_end(); ++count) {
        if (decode_event(records_[count], scratches_[count])) [[likely]] {
          continue;
        }
        scanner_.report_packet(
            "has an event of an unknown type or form; the rest of it is skipped");
        in_ = ByteReader();
        break;
      }
    }
    return {records_.data(), count};
  }

  [[nodiscard]] std::vector<std::string> damage() const override {
    std::vector<std::string> all = scanner_.damage();
    if (stacks_missing_ != 0) {
      all.push_back(stream_.path.string() + ": the stacks of " + std::to_string(stacks_missing_) +
                    " records are missing from " + kStacksFile);
    }
    return all;
  }

  std::optional<Extent> extent() override {
    std::optional<Extent> whole;
    PacketScanner scanner(stream_, classes_.trace_id);
    while (const std::optional<PacketHead> head = scanner.next_head()) {
      stream::widen(whole, Extent{Time{Duration{head->begin}}, Time{Duration{head->end}}});
    }
    return whole;
  }

  void skip_to(Time time) override { skip_before_ = time; }

 private:
  // Moves to the next packet that has events.
  [[gnu::noinline]] bool load_packet() {
    while (const std::optional<PacketHead> head = scanner_.next_head()) {
      if (Time{Duration{head->end}} < skip_before_ || !scanner_.read_body(*head, body_)) continue;
      head_ = *head;
      time_ = head_.begin;
      next_seq_ = head_.first_seq;
      in_ = ByteReader(body_);
      // The scratch space of huge values is given back.
      if (std::exchange(held_huge_values_, body_.size() > kHugePacket)) scratches_.clear();
      records_.resize(stream::kBatchSize);
      scratches_.resize(stream::kBatchSize);
      origins_.resize(stream::kBatchSize);
      origins_used_ = 1;
      if (head_.stream == StreamClass::thread && !decode_origin(in_, origins_.front())) {
        scanner_.report_packet("is malformed");
      } else if (!in_.at_end()) {
        return true;
      }
    }
    in_ = ByteReader();
    body_ = std::vector<std::byte>();
    records_ = std::vector<Record>();
    scratches_ = std::vector<DecodeScratch>();
    origins_ = std::vector<Origin>();
    return false;
  }

  // Most events have a short header and values that need no conversion. This takes such events for
  // as long as they come, with its state in registers, and gives the new count of records.
  std::size_t decode_flat_events(std::size_t count) {
    if (head_.stream != StreamClass::thread) return count;
    const ByteView rest = in_.rest();
    const std::byte* at = rest.data();
    const std::byte* const end = at + rest.size();
    const std::span records(records_);
    const Origin* const origin = origins_.data();
    const auto last_time = static_cast<std::uint64_t>(head_.end);
    auto time = static_cast<std::uint64_t>(time_);
    std::uint64_t seq = next_seq_;
    std::uint32_t known_id = UINT32_MAX;
    const EventType* type = nullptr;
    std::size_t lead_size = 0;
    std::size_t size = 0;
    constexpr std::size_t kHeaderSize = sizeof(std::uint16_t) + sizeof(std::uint32_t);
    for (; count < records.size() && static_cast<std::size_t>(end - at) >= kHeaderSize; ++count) {
      if (const auto id = base::load<std::uint16_t>(at); id != known_id) {
        const EventClass* const found = id != kExtendedHeader && id < classes_.by_id.size()
                                            ? classes_.by_id[id].get()
                                            : nullptr;
        if (found == nullptr || !found->is_flat() || found->stream() != StreamClass::thread) break;
        known_id = id;
        type = &found->type();
        lead_size = found->lead_size();
        size = kHeaderSize + lead_size + found->flat_size();
      }
      const std::uint32_t gap =
          base::load<std::uint32_t>(at + sizeof(std::uint16_t)) - static_cast<std::uint32_t>(time);
      if (static_cast<std::size_t>(end - at) < size || gap > last_time - time) break;
      time += gap;
      const std::byte* const lead = at + kHeaderSize;
      Record& record = records[count];
      record.type = type;
      record.origin = origin;
      record.time = Time(Duration(time));
      record.seq = seq++;
      record.span = lead_size == 0                       ? 0
                    : lead_size == sizeof(std::uint32_t) ? base::load<std::uint32_t>(lead)
                                                         : base::load<std::uint64_t>(lead);
      record.context = {};
      record.fields = {lead + lead_size, at += size};
      record.truncated = false;
      record.duration = std::optional<Duration>();
      record.stack = nullptr;
      record.source = nullptr;
    }
    in_ = ByteReader({at, end});
    time_ = static_cast<std::int64_t>(time);
    next_seq_ = seq;
    return count;
  }

  bool decode_event(Record& record, DecodeScratch& scratch) {
    std::uint32_t id = 0;
    if (!decode_header(id) || id >= classes_.by_id.size()) return false;
    const EventClass* event_class = classes_.by_id[id].get();
    if (event_class == nullptr || event_class->stream() != head_.stream) return false;

    record.time = Time{Duration{time_}};
    if (head_.stream == StreamClass::thread) {
      record.seq = next_seq_++;
    } else if (!decode_writer(record)) {
      return false;
    }
    if (!event_class->decode(in_, scratch, record)) return false;
    record.origin = &origins_[origins_used_ - 1];
    record.duration.reset();
    record.source = nullptr;
    record.stack = classes_.stacks.find(scratch.stack);
    if (scratch.stack > classes_.stacks.count) ++stacks_missing_;
    return true;
  }

  bool decode_header(std::uint32_t& id) {
    std::uint16_t compact_id = 0;
    if (!in_.take(compact_id)) return false;
    std::int64_t time = 0;
    if (compact_id != kExtendedHeader) [[likely]] {
      std::uint32_t low_bits = 0;
      if (!in_.take(low_bits)) return false;
      id = compact_id;
      const std::uint32_t gap = low_bits - static_cast<std::uint32_t>(time_);
      time = static_cast<std::int64_t>(static_cast<std::uint64_t>(time_) + gap);
    } else if (!in_.take(id) || !in_.take(time)) {
      return false;
    }
    if (time < time_ || time > head_.end) return false;
    time_ = time;
    return true;
  }

  // Of an event in a mixed packet. It is often the writer of the event before.
  bool decode_writer(Record& record) {
    if (stored_origin_.empty() || !in_.skip(stored_origin_)) {
      const ByteView start = in_.rest();
      if (!decode_origin(in_, origins_[origins_used_++])) return false;
      stored_origin_ = start.first(start.size() - in_.rest().size());
    }
    std::uint64_t seq = 0;
    if (!in_.take(seq)) return false;
    record.seq = seq == kNoSeq ? std::nullopt : std::optional(seq);
    return true;
  }

  StreamFile stream_;
  const Classes& classes_;
  PacketScanner scanner_;
  Time skip_before_ = Time::min();

  PacketHead head_;
  std::vector<std::byte> body_;
  ByteReader in_;
  std::int64_t time_ = 0;
  std::uint64_t next_seq_ = 0;
  std::uint64_t stacks_missing_ = 0;
  ByteView stored_origin_;  // the bytes in body_ that the latest origin came from

  std::vector<Origin> origins_;
  std::size_t origins_used_ = 0;
  std::vector<Record> records_;
  std::vector<DecodeScratch> scratches_;  // one for each record
  bool held_huge_values_ = false;
};

}  // namespace

std::unique_ptr<Source> read_stream(const StreamFile& stream, const Classes& classes) {
  return std::make_unique<StreamReader>(stream, classes);
}

}  // namespace lookback::ctf
