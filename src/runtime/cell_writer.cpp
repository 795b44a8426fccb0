#include "runtime/cell_writer.hpp"

namespace lookback::runtime {
namespace {

using ring::Evidence;

constexpr std::uint32_t kOwnPrefixes =
    2 * sizeof(ring::Tag) + sizeof(ring::Owner) + sizeof(ring::TimeBase);

std::optional<ring::Sighting> find_place(ring::Ring& ring,
                                         const ring::RecordPlace& place) noexcept {
  if (place.generation == 0) return std::nullopt;
  const auto seen = look_at(ring.at(place.sub_index));
  return seen && short_generation(seen->state) == place.generation ? seen : std::nullopt;
}

// The lane's next sub-buffer, which is most often that of `hint`.
std::optional<ring::Sighting> find_next(ring::Ring& ring, const ring::Sighting& seen,
                                        const ring::RecordPlace& hint) noexcept {
  const std::uint32_t count = ring.count();
  for (std::uint32_t step = 0; step < count; ++step) {
    const auto next = look_at(ring.at((hint.sub_index + count - step) % count));
    if (next && next->lane == seen.lane && next->first_seq == seen.first_seq + seen.fill.records())
      return next;
  }
  return std::nullopt;
}

// A record of a shared lane, which may be overwritten while it is looked at.
struct SharedRecord {
  // Evidence has no prefix but the thread's name.
  SharedRecord(ring::Bytes whole, std::uint32_t evidence_type) noexcept : size(whole.size()) {
    ring::Untrusted bytes(whole);
    tid = bytes.take<ring::SharedHeader>().tid();
    auto tag = bytes.take<ring::Tag>();
    if (tag == ring::Tag::name) {
      bytes.take<ring::ThreadName>();
      tag = bytes.take<ring::Tag>();
    }
    if (static_cast<std::uint32_t>(tag) + 1 != evidence_type) return;
    evidence = bytes.take<Evidence>();
    bytes.take<std::uint32_t>();
    head = bytes;
  }

  std::size_t size;
  std::uint32_t tid;
  std::optional<Evidence> evidence;
  ring::Untrusted head;
};

template <class T>
class FewOf {
 public:
  void add(T item) noexcept {
    if (item != 0 && !has(item) && count_ < std::size(items_)) items_[count_++] = item;
  }
  [[nodiscard]] bool has(T item) const noexcept {
    return std::find(items_, items_ + count_, item) != items_ + count_;
  }
  [[nodiscard]] std::size_t size() const noexcept { return count_; }

 private:
  T items_[8];
  std::size_t count_ = 0;
};

}  // namespace

// Returns where `size` bytes go after the Opening, or null if there is no room.
std::byte* CellWriter::begin_fragment(const ring::Sighting& seen, std::uint32_t channel,
                                      std::uint32_t records_before, std::size_t size) noexcept {
  size += sizeof(ring::Opening);
  const std::uint64_t end = size_ + sizeof(ring::Fragment) + ring::round_up(size, 8);
  const auto backed = static_cast<std::uint32_t>(ring::round_up(end, ring::kMinSubBufferSize));
  if (end > limit_ ||
      (end > cell_.backed && !ring::back(bytes_ + cell_.backed, backed - cell_.backed))) {
    return nullptr;
  }
  cell_.backed = std::max(cell_.backed, backed);
  std::byte* const out = ring::store(
      bytes_ + std::exchange(size_, static_cast<std::uint32_t>(end)),
      ring::Fragment{seen.first_seq + records_before, static_cast<std::uint32_t>(size),
                     static_cast<std::uint16_t>(seen.lane), static_cast<std::uint8_t>(channel), 0});
  return std::copy_n(seen.sub.data, sizeof(ring::Opening), out);
}

void CellWriter::add_cell(std::uint32_t index) noexcept {
  const std::uint32_t size = process_.area.cell(index).size;
  if (size > limit_ - size_ || !ring::back(bytes_ + size_, size)) return;
  std::copy_n(process_.area.bytes_of(index), size, bytes_ + size_);
  size_ += size;
}

bool CellWriter::add_own_run(const ring::Sighting& seen, const Step& first, ring::Fill from,
                             std::uint32_t until, const ring::Owner& owner) noexcept {
  [[maybe_unused]] const ring::Speculation checked_below;
  if (until < from.bytes() || until > process_.rings[first.channel].sub_buffer_size()) return false;
  const std::uint32_t before = size_;
  const std::uint32_t size = until - from.bytes();
  // A run from the start of a sub-buffer has all its prefixes.
  const std::uint32_t standing_size = from.records() != 0 ? first.place.standing_size : 0;
  std::byte* out =
      begin_fragment(seen, first.channel, from.records(), kOwnPrefixes + standing_size + size);
  if (out == nullptr) return false;
  out = ring::store(ring::store(out, ring::Tag::owner), owner);
  out = ring::store(ring::store(out, ring::Tag::time_base), first.place.base);
  out = std::copy_n(seen.sub.data + first.place.standing_at, standing_size, out);
  std::copy_n(seen.sub.data + from.bytes(), size, out);
  if (!is_unchanged(seen)) size_ = before;
  return size_ != before;
}

bool CellWriter::add_alone(const Step& step, const ring::Owner& owner) noexcept {
  const auto seen = find_place(process_.rings[step.channel], step.place);
  return seen && add_own_run(*seen, step, step.place.before, step.end, owner);
}

// Adds all of them or none. A later sub-buffer starts with a time base of its own.
bool CellWriter::add_own_since(const Step& first, const Step& last,
                               const ring::Owner& owner) noexcept {
  ring::Ring& ring = process_.rings[last.channel];
  const std::uint32_t before = size_;
  ring::Fill from = first.place.before;
  auto seen = first.channel == last.channel ? find_place(ring, first.place) : std::nullopt;
  while (seen) {
    const bool is_last = seen->sub.index == last.place.sub_index &&
                         short_generation(seen->state) == last.place.generation;
    if (!add_own_run(*seen, first, from, is_last ? last.end : seen->fill.bytes(), owner)) break;
    if (is_last) return true;
    from = ring::Fill{sizeof(ring::Opening)};
    seen = find_next(ring, *seen, last.place);
  }
  size_ = before;
  return false;
}

template <class Wants>
void CellWriter::add_shared_from(const ring::Sighting& seen, std::uint32_t channel,
                                 ring::Nanos from, Wants& wants) noexcept {
  const ring::Ring& ring = process_.rings[channel];
  const ring::Claim free_space =
      ring::Claim::free_space(ring.nonce(), short_generation(seen.state));
  const std::uint32_t before = size_;
  std::uint32_t at = sizeof(ring::Opening);
  for (std::uint32_t number = 0; at < ring.sub_buffer_size(); ++number) {
    std::byte* const start = seen.sub.data + at;
    const ring::Claim claim{ring::claim_at(start).load(std::memory_order_acquire)};
    at += claim.size();
    if (!claim.is_claim_on(free_space) || claim.size() <= sizeof(ring::SharedHeader) ||
        at > ring.sub_buffer_size()) {
      break;
    }
    if (!claim.committed() || ring::load<ring::SharedHeader>(start).time < from ||
        !wants(SharedRecord({start, claim.size()}, process_.evidence_type.load()))) {
      continue;
    }
    std::byte* const out = begin_fragment(seen, channel, number, claim.size());
    if (out != nullptr) std::copy_n(start, claim.size(), out);
    is_cut_ = is_cut_ || out == nullptr;
  }
  if (!is_unchanged(seen)) size_ = before;
}

// Goes back from the newest sub-buffer, in each lane as far as the one that began before `from`.
template <class Wants>
void CellWriter::add_shared(std::uint32_t channel, ring::Nanos from, Wants wants) noexcept {
  [[maybe_unused]] const ring::Speculation checked_afterwards;
  ring::Ring& ring = process_.rings[channel];
  std::uint64_t oldest_seq[ring::kSharedLanes] = {};
  const bool has_one_lane = ring.shared_lane_quota() == 1;
  const std::uint32_t count = ring.count();
  const auto newest = static_cast<std::uint32_t>(ring.channel().next.load());
  for (std::uint32_t step = 1; step <= count; ++step) {
    const auto seen = look_at(ring.at((newest % count + count - step) % count));
    if (!seen || !seen->is_shared() || seen->first_seq < oldest_seq[seen->lane] ||
        seen->fill.records() == 0) {
      continue;
    }
    add_shared_from(*seen, channel, from, wants);
    const auto first = ring::load<ring::SharedHeader>(seen->sub.data + sizeof(ring::Opening));
    if (!first.claim.committed() || first.time >= from) continue;
    if (has_one_lane) return;
    oldest_seq[seen->lane] = seen->first_seq;
  }
}

void CellWriter::add_records(const Trail& trail, const Candidate& candidate) noexcept {
  const Thread& thread = this_thread();
  const Step& begin = candidate.begin;
  const Step& end = candidate.end;
  limit_ = ring::kCellSize / 2;
  if (end.place.generation == 0) {
    add_alone(begin, candidate.beginner);
    return add_shared(end.channel, begin.time, [&](const SharedRecord& record) {
      return !record.evidence && (record.tid == thread.tid || record.tid == candidate.beginner.tid);
    });
  }
  const ring::Owner& owner = thread.seat->lanes[end.channel].owner();
  const bool is_one_thread = candidate.beginner.tid == thread.tid;
  if (is_one_thread && add_own_since(begin, end, owner)) return;
  is_cut_ = is_one_thread && begin.place.generation != 0;
  add_alone(begin, candidate.beginner);
  const std::uint32_t count = trail.checkpoint_count;
  for (std::uint32_t at = count - std::min(count, Trail::kCheckpoints); at != count; ++at) {
    const Step& checkpoint = trail.checkpoints[at % Trail::kCheckpoints];
    if (checkpoint.time >= begin.time && add_own_since(checkpoint, end, owner)) return;
  }
  add_alone(end, owner);
}

void CellWriter::add_evidence(const ring::Outlier& outlier, std::uint32_t beginner) noexcept {
  const std::uint32_t channel = process_.profile().channel;
  if (channel >= process_.channel_count) return;
  limit_ = ring::kCellSize;
  FewOf<std::uint32_t> threads;
  FewOf<std::uint64_t> locks;
  threads.add(outlier.tid);
  threads.add(beginner);
  // Each round may find further threads that kept these waiting. It copies nothing.
  for (std::size_t known = 0; known != threads.size() + locks.size();) {
    known = threads.size() + locks.size();
    add_shared(channel, outlier.from, [&](SharedRecord record) {
      if (record.evidence == Evidence::wait && threads.has(record.tid)) {
        const auto wait = record.head.take<ring::WaitHead>();
        threads.add(wait.other_tid);
        if (is_lock(wait.kind)) locks.add(wait.target);
      } else if (record.evidence == Evidence::release &&
                 locks.has(record.head.take<ring::ReleaseHead>().lock)) {
        threads.add(record.tid);
      }
      return false;
    });
  }
  std::size_t sample_bytes = 0;
  for (const bool is_own : {true, false}) {
    if (!is_own && threads.size() == 1) break;
    add_shared(channel, outlier.from, [&](const SharedRecord& record) {
      if (!record.evidence || !threads.has(record.tid) || (record.tid == outlier.tid) != is_own)
        return false;
      if (record.evidence != Evidence::sample) return true;
      sample_bytes += record.size + sizeof(ring::Fragment) + sizeof(ring::Opening);
      return false;
    });
  }
  if (sample_bytes == 0) return;
  // Samples that are thinned evenly still show where the time went.
  const std::size_t stride = sample_bytes / (limit_ - size_ + 1) + 1;
  is_cut_ = is_cut_ || stride > 1;
  add_shared(channel, outlier.from, [&, seen = std::size_t{0}](const SharedRecord& record) mutable {
    return record.evidence == Evidence::sample && threads.has(record.tid) && seen++ % stride == 0;
  });
}

}  // namespace lookback::runtime
