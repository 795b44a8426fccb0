#include "buffer/kept_outliers.hpp"

#include <algorithm>
#include <map>

#include "buffer/buffer_feed.hpp"

namespace lookback::buffer {
namespace {

// The number of the oldest record that the ring has, by lane_key().
std::map<std::uint64_t, std::uint64_t> oldest_records(const Buffer& buffer) {
  std::map<std::uint64_t, std::uint64_t> oldest;
  for (std::uint32_t channel = 0; channel < buffer.channel_count(); ++channel) {
    ring::Ring* const ring = buffer.ring(channel);
    for (std::uint32_t index = 0; ring != nullptr && index < ring->count(); ++index) {
      const auto seen = look_at(ring->at(index));
      if (!seen) continue;
      std::uint64_t& seq =
          oldest.try_emplace(lane_key(channel, seen->lane), UINT64_MAX).first->second;
      seq = std::min(seq, seen->first_seq);
    }
  }
  return oldest;
}

// A fragment of an own lane names its thread itself. Here, tid 0 leaves the name unknown.
ring::Owner writer_of(ring::Bytes records, const ring::Outlier& outlier, const stream::Fate& fate) {
  ring::Untrusted bytes(records);
  bytes.take<ring::Opening>();
  ring::Owner writer{0, bytes.take<ring::SharedHeader>().tid(), outlier.thread, 0};
  if (writer.tid == outlier.tid) return writer;
  const auto known = fate.threads.find(writer.tid);
  if (known == fate.threads.end()) return {};
  writer.name = {};
  ring::set_text(writer.name.text, known->second);
  return writer;
}

}  // namespace

KeptOutliers::KeptOutliers(Buffer& buffer, const stream::Fate& fate) : buffer_(&buffer) {
  const ring::ProfileArea& area = buffer.profile_area();
  std::vector<std::byte> bytes(area.cell_count() != 0 ? ring::kCellSize : 0);
  for (std::uint32_t index = 0; index < area.cell_count(); ++index) {
    ring::Cell cell{};
    const ring::ProfileArea::Found found = area.read(index, cell, bytes.data());
    if (found == ring::ProfileArea::Found::nothing) continue;
    Kept kept{cell.outlier, {}};
    if (found == ring::ProfileArea::Found::damage ||
        !add_fragments(ring::Untrusted(std::span(bytes).first(cell.size)), kept, fate)) {
      buffer.report("an outlier is damaged");
    } else if (!kept.fragments.empty()) {
      kept_.push_back(std::move(kept));
    }
  }
}

bool KeptOutliers::add_fragments(ring::Untrusted bytes, Kept& kept, const stream::Fate& fate) {
  while (!bytes.empty()) {
    const auto fragment = bytes.take<ring::Fragment>();
    const ring::Bytes padded = bytes.take_bytes(ring::round_up(fragment.size, 8));
    ring::Ring* const ring =
        fragment.channel < buffer_->channel_count() ? buffer_->ring(fragment.channel) : nullptr;
    if (!bytes.sound() || fragment.size < sizeof(ring::Opening) || ring == nullptr ||
        fragment.lane >= ring->lane_count()) {
      return false;
    }
    const ring::Bytes records = padded.first(fragment.size);
    parcels_.push_back(
        {fragment.lane < ring::kSharedLanes ? writer_of(records, kept.outlier, fate)
                                            : ring::Owner{},
         parcel_of({Piece::Content::records, fragment.channel, fragment.lane, fragment.first_seq},
                   records)});
    const bool is_evidence =
        fragment.channel != 0 && fragment.channel == buffer_->header().profile.channel;
    if (!is_evidence && fragment.first_seq >= ring->lane(fragment.lane).cleared_stored.load())
      kept.fragments.push_back(fragment);
  }
  return true;
}

void KeptOutliers::visit(Provenance& provenance,
                         const std::function<void(const Record&)>& take) const {
  if (kept_.empty()) return;
  const std::map<std::uint64_t, std::uint64_t> oldest = oldest_records(*buffer_);
  const auto is_overwritten = [&oldest](const ring::Fragment& fragment) {
    const auto lane = oldest.find(lane_key(fragment.channel, fragment.lane));
    return lane == oldest.end() || fragment.first_seq < lane->second;
  };
  EvidenceDecoder decoder;
  for (const auto& [outlier, fragments] : kept_) {
    const EventType* const type = static_cast<std::uint32_t>(outlier.type) < ring::kMaxTypes
                                      ? provenance.types[outlier.type].type
                                      : nullptr;
    if (type == nullptr || std::ranges::none_of(fragments, is_overwritten)) continue;
    const Origin origin{provenance.pid, outlier.tid, provenance.process,
                        std::string(ring::text_in(outlier.thread.text)),
                        std::string(ring::kEvidenceChannel)};
    Record record{.origin = &origin, .time = provenance.date_of(outlier.from) - Duration(1)};
    decoder.make_outlier(record, outlier, type->name,
                         outlier.of != ring::Outlier::Of::open_span &&
                             std::ranges::all_of(fragments, is_overwritten));
    take(record);
  }
}

}  // namespace lookback::buffer
