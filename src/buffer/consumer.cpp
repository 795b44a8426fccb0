// lookback::Consumer and lookback::Decoder. A description is, with u32 sizes in front of text:
//
//   u64 magic | u32 version | u32 pid | i64 created | i64 epoch offset | process name |
//   u32 n | n channel names | then to the end: u16 type id | its entry
#include <fmt/format.h>

#include <lookback/reader.hpp>

#include "buffer/attachment.hpp"
#include "buffer/finder.hpp"
#include "buffer/lane_decoder.hpp"

namespace lookback {

class Consumer::State {
 public:
  State(std::string_view process, WhenFull when_full)
      : attachment_(
            buffer::find_process(process, buffer::Access::write, buffer::Wanted::running).back(),
            buffer::Attachment::Kind::visitor) {
    attachment_.take_charge(static_cast<ring::Mode>(when_full));
    doorbell_ = {&attachment_.link(), attachment_.link().doorbell.load()};
  }

  std::optional<Piece> get(Take take) {
    if (parcel_) throw UsageError("Consumer::get was called again before put");
    if (!take_planned() && !has_ended_) {
      doorbell_.seen = doorbell_.link->doorbell.load();
      has_ended_ = !attachment_.buffer().is_alive();
      attachment_.feed().look({has_ended_, take == Take::whole, true});
      take_planned();
    }
    at_end_ = has_ended_ && !parcel_;
    return parcel_ ? std::optional(parcel_->piece) : std::nullopt;
  }

  bool put() {
    if (!parcel_) throw UsageError("Consumer::put was called without a piece from get");
    const bool is_intact = lane_->put(*parcel_);
    lane_->announce_drained();
    parcel_.reset();
    return is_intact;
  }

  void wait(Duration timeout) {
    // A process that is killed rings no bell.
    constexpr Duration kLookAgain = std::chrono::milliseconds(50);
    for (const ring::Nanos start = ring::read_clock(); attachment_.buffer().is_alive();) {
      const Duration left = timeout - (ring::read_clock() - start);
      if (left <= Duration(0) || doorbell_.link->doorbell.load() != doorbell_.seen) return;
      buffer::sleep_on({&doorbell_, 1}, std::min(left, kLookAgain));
    }
  }

  [[nodiscard]] bool at_end() const { return at_end_; }

  ByteView description() {
    const buffer::Buffer& buffer = attachment_.buffer();
    if (description_.empty()) {
      append([&](ring::Packer& out) {
        out.put(ring::kMagic);
        out.put(ring::kVersion);
        out.put(buffer.identity().pid);
        out.put(buffer.identity().created);
        out.put(buffer.identity().epoch_offset);
        out.put_text(buffer.process_name());
        out.put(buffer.channel_count());
        for (std::uint32_t channel = 0; channel < buffer.channel_count(); ++channel)
          out.put_text(buffer.channel_name(channel));
        // Each is an entry with an id that no type has, which an older Decoder passes over.
        for (const buffer::Suspend& suspend : buffer.dating().suspends) {
          out.put(ring::Tag::time);
          out.put_text({reinterpret_cast<const char*>(&suspend), sizeof suspend});
        }
      });
    }
    // A type that is still being added is looked for again next time.
    for (const std::uint32_t count = buffer.catalog().type_count(); types_seen_ < count;
         ++types_seen_) {
      undescribed_.push_back(static_cast<ring::TypeId>(types_seen_));
    }
    std::erase_if(undescribed_, [&](ring::TypeId id) {
      const auto entry = buffer::copy_type_entry(buffer.catalog(), id);
      if (!entry) return false;
      append([&](ring::Packer& out) {
        out.put(id);
        out.put(static_cast<std::uint32_t>(entry->size()));
        out.put_bytes(*entry);
      });
      return true;
    });
    return description_;
  }

 private:
  bool take_planned() {
    for (auto& [key, lane] : attachment_.feed().lanes()) {
      lane_ = &lane;
      do {
        parcel_ = lane.take();
      } while (parcel_ && parcel_->piece.bytes.empty());
      if (parcel_) return true;
      lane.announce_drained();
    }
    return false;
  }

  template <class Pack>
  void append(Pack pack) {
    ring::Packer measured;
    pack(measured);
    description_.resize(description_.size() + measured.size());
    ring::Packer packer{std::span(description_).last(measured.size())};
    pack(packer);
  }

  buffer::Attachment attachment_;
  buffer::Doorbell doorbell_{};
  buffer::LaneFeed* lane_ = nullptr;
  std::optional<buffer::Parcel> parcel_;
  bool has_ended_ = false;
  bool at_end_ = false;
  std::vector<std::byte> description_;
  std::uint32_t types_seen_ = 0;
  std::vector<ring::TypeId> undescribed_;
};

Consumer::Consumer(std::string_view process, WhenFull when_full)
    : state_(std::make_unique<State>(process, when_full)) {}
Consumer::Consumer(Consumer&& other) noexcept = default;
Consumer& Consumer::operator=(Consumer&& other) noexcept = default;
Consumer::~Consumer() = default;

std::optional<Piece> Consumer::get(Take take) { return state_->get(take); }
bool Consumer::put() { return state_->put(); }
void Consumer::wait(Duration timeout) { state_->wait(timeout); }
bool Consumer::at_end() const { return state_->at_end(); }
ByteView Consumer::description() { return state_->description(); }

class Decoder::State {
 public:
  void describe(ByteView description) {
    ring::Untrusted bytes(description);
    if (bytes.take<std::uint64_t>() != ring::kMagic ||
        !ring::is_known_version(bytes.take<std::uint32_t>())) {
      throw Error("the description is not from a Consumer of this version of Lookback");
    }
    provenance_.pid = bytes.take<std::uint32_t>();
    provenance_.created = bytes.take<ring::Nanos>();
    provenance_.epoch_offset = bytes.take<ring::Nanos>();
    provenance_.process = bytes.take_text();
    const auto channels = std::min(bytes.take<std::uint32_t>(), ring::kMaxChannels);
    if (channels > provenance_.channels.size()) provenance_.channels.resize(channels);
    for (std::uint32_t channel = 0; channel < channels; ++channel)
      provenance_.channels[channel] = bytes.take_text();
    provenance_.suspends.clear();
    while (!bytes.empty()) {
      const auto id = bytes.take<ring::TypeId>();
      const ring::Bytes entry = ring::bytes_of(bytes.take_text());
      if (id == type_of(ring::Tag::time))
        provenance_.add_suspend(ring::Untrusted(entry).take<buffer::Suspend>());
      entries_.try_emplace(id, entry.begin(), entry.end());
    }
    if (!bytes.sound()) throw Error("the description is cut short");
  }

  void decode(const Piece& piece, Sink& sink) {
    if (piece.channel >= provenance_.channels.size() || piece.lane >= ring::kLanes) {
      throw Error(
          fmt::format("no description has lane {} of channel {}: call Decoder::describe first",
                      piece.lane, piece.channel));
    }
    buffer::LaneDecoder& lane = lanes_
                                    .try_emplace(buffer::lane_key(piece.channel, piece.lane),
                                                 provenance_, piece.channel, piece.lane)
                                    .first->second;
    lane.start(piece);
    lane.write_all(sink);
    if (!damage_.empty()) throw Error(std::exchange(damage_, {}));
  }

 private:
  std::map<ring::TypeId, std::vector<std::byte>> entries_;
  std::string damage_;
  buffer::Provenance provenance_{[this](ring::TypeId id) {
                                   return entries_.contains(id) ? std::optional(entries_[id])
                                                                : std::nullopt;
                                 },
                                 [this](std::string_view what) { damage_ = what; }};
  std::map<std::uint64_t, buffer::LaneDecoder> lanes_;
};

Decoder::Decoder() : state_(std::make_unique<State>()) {}
Decoder::Decoder(Decoder&& other) noexcept = default;
Decoder& Decoder::operator=(Decoder&& other) noexcept = default;
Decoder::~Decoder() = default;

void Decoder::describe(ByteView description) { state_->describe(description); }
void Decoder::decode(const Piece& piece, Sink& sink) { state_->decode(piece, sink); }

}  // namespace lookback
