// lookback_snapshot: writes a buffer file of the same layout, with only what readers need.
#include <cstdio>

#include "ring/copy.hpp"
#include "runtime/process.hpp"

namespace lookback::runtime {
namespace {

// Lives in zero-filled memory.
class BufferCopy {
 public:
  // `data` has room for the largest sub-buffer.
  bool write(Process& process, const File& file, std::byte* data) noexcept {
    file_ = &file;
    data_ = data;
    {
      [[maybe_unused]] const ring::Speculation counters_may_tear;
      std::memcpy(static_cast<void*>(&header_), &process.header(), sizeof header_);
    }
    // The clocks may have changed since the last record.
    ring::note_wall_clock(header_.wall_clock, ring::read_clock());
    // The counts come first: a resize grows the file before it raises one.
    for (std::uint32_t index = 0; index < process.channel_count; ++index) {
      ring::Channel& channel = header_.channels[index];
      channel.count = process.rings[index].count();
      for (std::uint32_t at = 0; at < ring::kMaxExtents; ++at) {
        channel.extents[at] = process.rings[index].channel().extents[at].load();
      }
    }
    header_.size = process.header().size.load();
    if (!file.resize(header_.size)) return false;
    for (std::uint32_t index = 0; index < process.channel_count; ++index) {
      if (!write_lanes(process.rings[index], header_.channels[index]) ||
          !write_sub_buffers(process.rings[index], header_.channels[index]) ||
          !write_rescued(process.rings[index], header_.channels[index])) {
        return false;
      }
    }
    if (!write_cells(process.area) || !write_slots(process.area)) return false;
    // Last, so that it has the type of every record.
    if (!write_catalog(process.catalog())) return false;
    std::memset(static_cast<void*>(&header_.link), 0, sizeof header_.link);
    header_.is_copy = 1;
    header_.checksum = 0;
    header_.checksum = sum_ + ring::checksum_part(header_, 0);
    return file.write(0, &header_, sizeof header_);
  }

  Path temporary_name;

 private:
  bool write_lanes(const ring::Ring& ring, ring::Channel& channel) noexcept {
    const std::uint32_t count = ring.lane_count();
    channel.own_lanes_used = count - ring::kSharedLanes;
    std::memset(static_cast<void*>(lanes_), 0, count * sizeof(ring::Lane));
    for (std::uint32_t index = 0; index < count; ++index) {
      const ring::Lane& from = ring.lane(index);
      ring::Lane& to = lanes_[index];
      to.cleared_stored = from.cleared_stored.load();
      to.cleared_dropped = from.cleared_dropped.load();
      const ring::LaneSighting seen = look_at(from);
      to.stored = seen.stored;
      to.dropped = seen.drops.dropped;
      to.drops_since = seen.drops.since;
      to.drops_until = seen.drops.until;
      to.drop_cause = seen.drops.cause;
      if (const auto owner = owner_of(from)) {
        to.owner_version = 2;
        std::memcpy(static_cast<void*>(to.owner), &*owner, sizeof *owner);
      }
      sum_ += ring::checksum_part(to, index);
    }
    return file_->write(channel.lanes_offset, lanes_, count * sizeof(ring::Lane));
  }

  // Newest first, since writers may overwrite the rest meanwhile.
  bool write_sub_buffers(const ring::Ring& ring, const ring::Channel& channel) noexcept {
    const std::uint32_t count = channel.count.load();
    const auto newest = static_cast<std::uint32_t>(ring.channel().next.load());
    for (std::uint32_t step = 1; step <= count; ++step) {
      const std::uint32_t index = (newest % count + count - step) % count;
      const auto seen = look_at(ring.at(index));
      if (!seen || seen->lane >= ring::kSharedLanes + channel.own_lanes_used ||
          seen->first_seq > lanes_[seen->lane].stored) {
        continue;
      }
      const ring::Copy copied = copy(ring, *seen, 0, data_);
      if (copied.outcome != ring::Copy::Outcome::copied) continue;
      ring::Descriptor descriptor{};
      descriptor.state = seen->state;
      descriptor.fill = seen->fill;
      descriptor.first_seq = seen->first_seq;
      descriptor.lane = seen->lane;
      descriptor.checksum = checksum_of(*seen, copied, data_);
      sum_ += ring::checksum_part(descriptor, index);

      const std::uint32_t extent = ring.extent_of(index);
      const std::uint64_t within = index - ring.first_of(extent);
      const std::uint64_t start = channel.extents[extent].load();
      if (!file_->write(start + within * sizeof descriptor, &descriptor, sizeof descriptor) ||
          !file_->write(start + ring::descriptors_size(ring.count_of(extent)) +
                            within * ring.sub_buffer_size(),
                        data_, copied.end + (seen->is_shared() ? sizeof(ring::Claim) : 0))) {
        return false;
      }
    }
    return true;
  }

  // After the sub-buffers, so that it has the records that were overwritten meanwhile.
  bool write_rescued(ring::Ring& ring, ring::Channel& channel) noexcept {
    const auto rescue = ring::Rescue::of(ring);
    channel.rescue_in_use = rescue.count() != 0 ? 1 : 0;
    const std::uint64_t slots = channel.rescue_offset + ring::rescue_table_size(rescue.count());
    for (std::uint32_t index = 0; index < rescue.count(); ++index) {
      const std::uint32_t tid = rescue.tid_of(index);
      if (tid == 0) continue;
      ring::RescueSlot::Cell cell{2, {}};
      ring::Rescue::Versions versions{};
      rescue.read(index, tid, cell.rescued, versions);
      cell.rescued.seal();
      const std::uint64_t writer = tid;
      if (!file_->write(channel.rescue_offset + index * sizeof writer, &writer, sizeof writer) ||
          !file_->write(
              slots + index * sizeof(ring::RescueSlot) + offsetof(ring::RescueSlot, cells), &cell,
              sizeof cell)) {
        return false;
      }
    }
    return true;
  }

  bool write_cells(const ring::ProfileArea& area) noexcept {
    for (std::uint32_t index = 0; index < area.cell_count(); ++index) {
      ring::Cell cell{};
      if (area.read(index, cell, cell_bytes_) != ring::ProfileArea::Found::outlier) continue;
      if (!file_->write(area.offset_of(&area.cell(index)), &cell, sizeof cell) ||
          !file_->write(area.offset_of(area.bytes_of(index)), cell_bytes_, cell.size)) {
        return false;
      }
    }
    return true;
  }

  bool write_slots(ring::ProfileArea& area) noexcept {
    for (std::uint32_t index = 0; index < header_.profile.slots_used.load(); ++index) {
      const ring::ThreadSlot* const slot = area.slot(index);
      if (slot != nullptr && read_slot(*slot, slot_) &&
          !file_->write(area.offset_of_slot(index), &slot_, sizeof slot_)) {
        return false;
      }
    }
    return true;
  }

  // An entry is complete before the directory leads to it.
  bool write_catalog(const ring::Catalog& catalog) noexcept {
    [[maybe_unused]] const ring::Speculation entries_may_be_added;
    const auto* const base = reinterpret_cast<const std::byte*>(&catalog.header());
    header_.types = catalog.type_count();
    if (!file_->write(ring::kDirectoryOffset, base + ring::kDirectoryOffset,
                      header_.types * sizeof(ring::EntryOffset))) {
      return false;
    }
    header_.catalog_used = catalog.header().catalog_used.load();
    const std::byte* const entries = catalog.reach(header_.catalog_used);
    if (entries == nullptr) errno = ENOMEM;
    return entries != nullptr && file_->write(ring::kCatalogOffset, entries, header_.catalog_used);
  }

  const File* file_;
  std::uint32_t sum_;
  ring::Header header_;
  ring::Lane lanes_[ring::kLanes];
  ring::ThreadSlot slot_;
  std::byte cell_bytes_[ring::kCellSize];
  std::byte* data_;
};

// A file that is there is replaced only by a whole copy.
int save_copy(Process& process, const char* path) noexcept {
  if (struct stat old{}; lstat(path, &old) == 0 && !S_ISREG(old.st_mode)) {
    return S_ISDIR(old.st_mode) ? EISDIR : EEXIST;
  }
  std::uint32_t largest = 0;
  for (const ring::Ring& ring : std::span(process.rings, process.channel_count))
    largest = std::max(largest, ring.sub_buffer_size());
  const Scratch<BufferCopy> copy;
  const Scratch<std::byte> data(largest);
  if (!copy || !data) return ENOMEM;
  Path& name = copy->temporary_name;
  name.add(path).add('.').add_number(static_cast<std::uint64_t>(ring::read_clock().count()), 16);
  if (name.is_full()) return ENAMETOOLONG;
  const File file(AT_FDCWD, name.c_str(), O_WRONLY | O_CREAT | O_EXCL);
  if (!file) return errno;
  if (copy->write(process, file, data.get()) && std::rename(name.c_str(), path) == 0) return 0;
  const int error = errno;
  unlink(name.c_str());
  return error;
}

}  // namespace
}  // namespace lookback::runtime

int lookback_snapshot(const char* path) noexcept {
  using namespace lookback::runtime;
  [[maybe_unused]] const lookback::ring::Uninstrumented unwatched;
  const lookback::ring::KeepErrno keep;
  if (path == nullptr || *path == '\0') return EINVAL;
  Process* const process = current_process();
  return process != nullptr ? save_copy(*process, path) : ENODATA;
}
