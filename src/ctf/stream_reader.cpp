#include "ctf/stream_reader.hpp"

#include "ctf/packet_scanner.hpp"
#include "model/merge.hpp"

namespace lookback::ctf {
namespace {

class StreamReader final : public Source {
 public:
  StreamReader(const StreamFile& stream, const Classes& classes)
      : stream_(stream), classes_(classes), scanner_(stream, classes.trace_id) {
    record_.origin = &origin_;
  }

  const Record* next() override {
    while (!in_.at_end() || load_packet()) {
      if (decode_event()) [[likely]] {
        return &record_;
      }
      scanner_.report_packet("has an event of an unknown type or form; the rest of it is skipped");
      in_ = Cursor();
    }
    return nullptr;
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
      model::widen(whole, Extent{Time{Duration{head->begin}}, Time{Duration{head->end}}});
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
      in_ = Cursor(body_);
      stored_origin_ = {};
      if (head_.stream == StreamClass::thread && !decode_origin(in_, origin_)) {
        scanner_.report_packet("is malformed");
      } else if (!in_.at_end()) {
        return true;
      }
    }
    in_ = Cursor();
    body_ = std::vector<std::byte>();
    scratch_ = {};
    return false;
  }

  bool decode_event() {
    std::uint32_t id = 0;
    if (!decode_header(id) || id >= classes_.by_id.size()) return false;
    const EventClass* event_class = classes_.by_id[id].get();
    if (event_class == nullptr || event_class->stream() != head_.stream) return false;

    record_.time = Time{Duration{time_}};
    if (head_.stream == StreamClass::thread) {
      record_.seq = next_seq_++;
    } else if (!decode_writer()) {
      return false;
    }
    if (!event_class->decode(in_, scratch_, record_)) return false;
    record_.stack = nullptr;
    if (scratch_.stack != 0) {
      record_.stack = classes_.stacks.find(scratch_.stack);
      if (record_.stack == nullptr) ++stacks_missing_;
    }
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
  bool decode_writer() {
    if (stored_origin_.empty() || !in_.skip(stored_origin_)) {
      const ByteView start = in_.rest();
      if (!decode_origin(in_, origin_)) return false;
      stored_origin_ = start.first(start.size() - in_.rest().size());
    }
    std::uint64_t seq = 0;
    if (!in_.take(seq)) return false;
    record_.seq = seq == kNoSeq ? std::nullopt : std::optional(seq);
    return true;
  }

  StreamFile stream_;
  const Classes& classes_;
  PacketScanner scanner_;
  Time skip_before_ = Time::min();

  PacketHead head_;
  std::vector<std::byte> body_;
  Cursor in_;
  std::int64_t time_ = 0;
  std::uint64_t next_seq_ = 0;
  std::uint64_t stacks_missing_ = 0;
  ByteView stored_origin_;  // the bytes in body_ that origin_ came from

  Origin origin_;
  DecodeScratch scratch_;
  Record record_;
};

}  // namespace

std::unique_ptr<Source> read_stream(const StreamFile& stream, const Classes& classes) {
  return std::make_unique<StreamReader>(stream, classes);
}

}  // namespace lookback::ctf
