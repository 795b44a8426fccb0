// Keeps the last records of threads that have no own lane, when the ring overwrites them.
//
// An own lane holds on to its sub-buffer while its thread is quiet. A thread beyond the quota
// shares sub-buffers with busy ones, so it claims a rescue slot instead. Just before a writer
// reuses a shared sub-buffer, it copies the latest records of each such thread to the thread's
// slot. A copy keeps its lane and its number there, so a reader puts it back into the gap that the
// reuse left. A record that was not rescued stays in that gap and is counted as overwritten.
//
//   table   u64 for each slot: its thread and the thread's latest number, or 0 if it is free
//   slot    the thread's name | cell | cell
//   cell    version | checksum | floor | name | (u64 lane << 56 | number, shared record)...
//
// A rescuer merges both cells with its own records, and writes the result over the older cell,
// whose version is odd meanwhile. So one that is stopped or killed leaves the newer cell to readers
// and to other rescuers, and nobody waits.
#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "ring/buffer.hpp"
#include "ring/bytes.hpp"
#include "ring/encoding.hpp"
#include "ring/sanitizer.hpp"

namespace lookback::ring {

struct RescuedRecord {
  [[nodiscard]] std::uint32_t lane() const noexcept {
    return static_cast<std::uint32_t>(place >> 56);
  }
  [[nodiscard]] std::uint64_t seq() const noexcept { return place << 8 >> 8; }
  [[nodiscard]] SharedHeader header() const noexcept { return load<SharedHeader>(bytes.data()); }

  std::uint64_t place;
  Bytes bytes;
};

// As many of a thread's last records as fit, oldest first. A zero-filled one is empty.
class Rescued {
 public:
  template <class Visit>
  void each(Visit&& visit) const {
    for (std::size_t at = 0, size = 0; (size = size_at(at)) != 0; at += size) visit(record_at(at));
  }

  void add(const RescuedRecord& record) noexcept {
    const Nanos time = record.header().time;
    if (time < floor_) return;
    std::size_t before = 0;
    std::size_t used = 0;
    for (std::size_t size = 0; (size = size_at(used)) != 0; used += size) {
      const RescuedRecord old = record_at(used);
      if (old.place == record.place) return;
      if (std::pair(old.header().time, old.place) < std::pair(time, record.place))
        before = used + size;
    }
    const std::size_t size = sizeof record.place + record.bytes.size();
    while (used + size > sizeof bytes_ && before != 0) {
      const std::size_t freed = drop_oldest();
      used -= freed;
      before -= freed;
    }
    // Older records must not pass for the thread's last ones when this one doesn't fit.
    if (used + size > sizeof bytes_) return void(floor_ = time);
    std::memmove(bytes_ + before + size, bytes_ + before, used - before);
    std::memcpy(store(bytes_ + before, record.place), record.bytes.data(), record.bytes.size());
  }

  // `other` may be from an earlier thread that had the slot.
  void merge(const Rescued& other, std::uint32_t tid) noexcept {
    floor_ = std::max(floor_, other.floor_);
    while (size_at(0) != 0 && record_at(0).header().time < floor_) drop_oldest();
    other.each([&](const RescuedRecord& record) {
      if (record.header().tid() != tid) return;
      name_ = other.name_;
      add(record);
    });
  }

  [[nodiscard]] const ThreadName& name() const noexcept { return name_; }
  void set_name(const ThreadName& name) noexcept { name_ = name; }

  void seal() noexcept { checksum_ = sum(); }
  [[nodiscard]] bool is_sound() const noexcept { return checksum_ == sum(); }

 private:
  // The size of the item at an offset, or 0 at the end.
  [[nodiscard]] std::size_t size_at(std::size_t at) const noexcept {
    constexpr std::size_t kPlace = sizeof(RescuedRecord::place);
    if (at + kPlace + sizeof(SharedHeader) > sizeof bytes_) return 0;
    const std::size_t size = load<Claim>(bytes_ + at + kPlace).size();
    return size > sizeof(SharedHeader) && at + kPlace + size <= sizeof bytes_ ? kPlace + size : 0;
  }

  [[nodiscard]] RescuedRecord record_at(std::size_t at) const noexcept {
    constexpr std::size_t kPlace = sizeof(RescuedRecord::place);
    return {load<std::uint64_t>(bytes_ + at), {bytes_ + at + kPlace, size_at(at) - kPlace}};
  }

  std::size_t drop_oldest() noexcept {
    const std::size_t size = size_at(0);
    floor_ = std::max(floor_, record_at(0).header().time);
    std::memmove(bytes_, bytes_ + size, sizeof bytes_ - size);
    std::memset(bytes_ + sizeof bytes_ - size, 0, size);
    return size;
  }

  [[nodiscard]] std::uint64_t sum() const noexcept {
    return checksum(std::as_bytes(std::span(this, 1)).last(sizeof *this - sizeof checksum_),
                    kMagic);
  }

  std::uint64_t checksum_;
  Nanos floor_;  // the time of the latest record that there was no room for
  ThreadName name_;
  std::byte bytes_[464];
};

struct RescueSlot {
  struct Cell {
    Word64 version;  // 0 if it was never written
    Rescued rescued;
  };

  Word64 name[sizeof(ThreadName) / 8];
  Cell cells[2];
};

static_assert(sizeof(RescueSlot) == kRescueSlotSize);

// A view of one channel's rescue slots.
class Rescue {
 public:
  using Versions = std::array<std::uint64_t, 2>;

  // It has no slots until a thread has claimed one.
  static Rescue of(Ring& ring) noexcept {
    return {ring, ring.channel().rescue_in_use.load() != 0 ? ring.rescue_area() : nullptr};
  }

  // A thread calls this with its first record in each shared sub-buffer. Claims a slot if need be.
  [[gnu::noinline]] static void note_thread(Ring& ring, std::uint32_t tid, std::uint64_t seq,
                                            const ThreadName& name) noexcept {
    const Rescue rescue(ring, ring.rescue_area());
    if (rescue.count_ == 0) return;
    if (Word32& in_use = ring.channel().rescue_in_use; in_use.load() == 0) {
      if (!back(rescue.area_, rescue_table_size(rescue.count_))) return;
      in_use.store(1);
    }
    const std::uint64_t writer = seq << SharedHeader::kTidBits | tid;
    std::uint32_t index = rescue.find(tid);
    if (index == kNone) index = rescue.claim(tid, writer);
    if (index == kNone) return;
    rescue.writer(index).store(writer, std::memory_order_release);
    const auto words = std::bit_cast<std::array<std::uint64_t, 2>>(name);
    for (std::size_t at = 0; at < words.size(); ++at)
      rescue.slot(index).name[at].store(words[at], std::memory_order_relaxed);
  }

  void release_thread(std::uint32_t tid) const noexcept {
    if (const std::uint32_t index = find(tid); index != kNone) writer(index).store(0);
  }

  // Call it before taking a full sub-buffer that was seen in `state`, so that a record is never in
  // neither place.
  [[gnu::noinline]] void save_from(const SubBuffer& sub, State state) const noexcept {
    [[maybe_unused]] const Speculation may_be_reused;
    const std::uint64_t lane = sub.descriptor->lane.load(std::memory_order_acquire);
    if (count_ == 0 || lane >= kSharedLanes) return;
    Run run{};
    run.index = kNone;
    std::uint64_t place = lane << 56 | sub.descriptor->first_seq.load(std::memory_order_acquire);
    const std::uint32_t end = ring_->sub_buffer_size();
    for (std::size_t at = sizeof(Opening); at + sizeof(SharedHeader) < end; ++place) {
      const auto header = load<SharedHeader>(sub.data + at);
      const std::uint32_t size = header.claim.size();
      if (!header.claim.committed() || size <= sizeof header || at + size > end) break;
      if (header.tid() != run.tid) {
        finish(run, sub, state);
        run.tid = header.tid();
        run.index = find(run.tid);
        run.latest = run.index != kNone ? writer(run.index).load() >> SharedHeader::kTidBits : 0;
      }
      // This is what makes a busy thread's records cost no more than the walk.
      if (run.index != kNone && header.seq() + kMostRecords >= run.latest) {
        run.rescued.add({place, {sub.data + at, size}});
        run.has_news = true;
      }
      at += size;
    }
    finish(run, sub, state);
  }

  [[nodiscard]] std::uint32_t count() const noexcept { return count_; }

  // The thread that has a slot, or 0. Only then is the slot backed.
  [[nodiscard]] std::uint32_t tid_of(std::uint32_t index) const noexcept {
    return SharedHeader{{}, writer(index).load(std::memory_order_acquire), {}}.tid();
  }

  // Merges a slot's cells into `into`, but for one that is being written. Returns false if a cell
  // is damaged. Pairs with: publish() [version].
  bool read(std::uint32_t index, std::uint32_t tid, Rescued& into,
            Versions& versions) const noexcept {
    [[maybe_unused]] const Speculation checked_by_the_version;
    bool is_sound = true;
    for (std::size_t at = 0; at < versions.size(); ++at) {
      const RescueSlot::Cell& cell = slot(index).cells[at];
      Rescued copy;
      do {
        versions[at] = cell.version.load(std::memory_order_acquire);
        copy = cell.rescued;
        fence(std::memory_order_acquire);
      } while (cell.version.load(std::memory_order_relaxed) != versions[at]);
      if (versions[at] == 0 || versions[at] % 2 != 0) continue;
      copy.is_sound() ? into.merge(copy, tid) : void(is_sound = false);
    }
    return is_sound;
  }

 private:
  static constexpr std::uint32_t kNone = UINT32_MAX;
  // A thread's slot is among this many, from the one that its id names.
  static constexpr std::uint32_t kProbes = 64;
  static constexpr std::uint64_t kMostRecords = 12;  // more than fit a cell

  // Consecutive records of one thread in a sub-buffer.
  struct Run {
    std::uint32_t tid;
    std::uint32_t index;
    std::uint64_t latest;
    bool has_news;
    Rescued rescued;
  };

  Rescue(Ring& ring, std::byte* area) noexcept
      : ring_(&ring), area_(area), count_(area != nullptr ? ring.rescue_slots() : 0) {}

  [[nodiscard]] Word64& writer(std::uint32_t index) const noexcept {
    return reinterpret_cast<Word64*>(area_)[index];
  }
  [[nodiscard]] RescueSlot& slot(std::uint32_t index) const noexcept {
    return reinterpret_cast<RescueSlot*>(area_ + rescue_table_size(count_))[index];
  }

  // Ids are mostly consecutive, so the steps are long: short ones would stay inside a range of
  // slots that are all taken.
  [[nodiscard]] std::uint32_t probe(std::uint32_t tid, std::uint32_t step) const noexcept {
    return (tid + step * 0x9E37'79B1) & (count_ - 1);
  }

  [[nodiscard]] std::uint32_t find(std::uint32_t tid) const noexcept {
    for (std::uint32_t step = 0; count_ != 0 && tid != 0 && step < kProbes; ++step) {
      if (tid_of(probe(tid, step)) == tid) return probe(tid, step);
    }
    return kNone;
  }

  [[nodiscard]] std::uint32_t claim(std::uint32_t tid, std::uint64_t word) const noexcept {
    for (std::uint32_t step = 0; step < kProbes; ++step) {
      const std::uint32_t index = probe(tid, step);
      std::uint64_t seen = writer(index).load();
      if (seen != 0) continue;
      if (!back(&slot(index), sizeof(RescueSlot))) break;
      if (writer(index).compare_exchange_strong(seen, word)) return index;
    }
    return kNone;
  }

  void finish(Run& run, const SubBuffer& sub, State state) const noexcept {
    if (!std::exchange(run.has_news, false)) return;
    LOOKBACK_TEST_POINT("rescue.copied");
    // Pairs with: take() [generation].
    fence(std::memory_order_acquire);
    if (sub.descriptor->state.load().generation() == state.generation()) publish(run);
    run.rescued = {};
  }

  // Gives up only if other rescuers have stopped in both cells. Pairs with: read() [version].
  void publish(Run& run) const noexcept {
    RescueSlot& to = slot(run.index);
    for (Versions versions{};;) {
      read(run.index, run.tid, run.rescued, versions);
      const auto rank = [](std::uint64_t version) { return std::pair(version % 2, version); };
      const std::size_t older = rank(versions[1]) < rank(versions[0]) ? 1 : 0;
      std::uint64_t version = versions[older];
      if (version % 2 != 0) return;
      run.rescued.set_name(
          std::bit_cast<ThreadName>(std::array{to.name[0].load(), to.name[1].load()}));
      run.rescued.seal();
      LOOKBACK_TEST_POINT("rescue.merged");
      if (!to.cells[older].version.compare_exchange_strong(version, version + 1)) continue;
      fence(std::memory_order_release);
      to.cells[older].rescued = run.rescued;
      LOOKBACK_TEST_POINT("rescue.written");
      to.cells[older].version.store(std::max(version, versions[1 - older] / 2 * 2) + 2,
                                    std::memory_order_release);
      LOOKBACK_TEST_POINT("rescue.published");
      return;
    }
  }

  static void fence([[maybe_unused]] std::memory_order order) noexcept {
#if !defined(__SANITIZE_THREAD__)  // which has no fences, and needs none here
    std::atomic_thread_fence(order);
#endif
  }

  Ring* ring_;
  std::byte* area_;
  std::uint32_t count_;
};

}  // namespace lookback::ring
