#include "buffer/resize.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/units.hpp"
#include "buffer/memory.hpp"
#include "ring/geometry.hpp"
#include "ring/leases.hpp"

namespace lookback::buffer {
namespace {

// Makes descriptors up to `count` exist. Writers don't look at them before Channel::count says so.
void extend(Buffer& buffer, ring::Ring& ring, std::uint32_t count) {
  ring::Channel& channel = ring.channel();
  const std::string what = "can't grow " + buffer.path().string();
  for (std::uint32_t extent = 1; extent <= ring.extent_of(count - 1); ++extent) {
    if (channel.extents[extent].load() != 0) continue;
    const std::uint64_t start = buffer.header().size.load();
    const std::uint64_t end =
        ring::round_up(start + ring::extent_size(ring.count_of(extent), ring.sub_buffer_size()),
                       ring::kLargestPage);
    if (ftruncate(buffer.fd(), static_cast<off_t>(end)) != 0) base::fail(what);
    buffer.header().size.store(end);
    channel.extents[extent].store(start);
  }
  if (ring.reach(count) != count) base::fail(what, ENOMEM);
  const bool can_back_later = madvise(&buffer.header(), 0, ring::kPopulateWrite) == 0;
  for (std::uint32_t extent = 1; extent <= ring.extent_of(count - 1); ++extent) {
    const std::uint64_t size =
        can_back_later ? ring::descriptors_size(ring.count_of(extent))
                       : ring::extent_size(ring.count_of(extent), ring.sub_buffer_size());
    const auto start = static_cast<off_t>(channel.extents[extent].load());
    if (const int error = posix_fallocate(buffer.fd(), start, static_cast<off_t>(size)))
      base::fail(what, error);
  }
}

// `usable` follows each step, so that a command killed here leaves it too low and never too high.
void revive(ring::Ring& ring) {
  ring::Channel& channel = ring.channel();
  for (std::uint32_t index = 0; index < ring.count(); ++index) {
    const std::uint32_t usable = channel.usable.load();
    if (usable >= channel.wanted.load() && usable >= needed_sub_buffers(ring)) break;
    std::atomic<ring::State>& state = ring.at(index).descriptor->state;
    ring::State seen = state.load();
    if (seen.phase() == ring::Phase::retired &&
        state.compare_exchange_strong(seen, seen.with(ring::Phase::unused))) {
      channel.usable.fetch_add(1);
    }
  }
}

void grow(Buffer& buffer, ring::Ring& ring, std::uint32_t wanted) {
  ring::Channel& channel = ring.channel();
  const std::uint32_t count = ring.count();
  if (wanted > count) extend(buffer, ring, wanted);
  channel.wanted.store(wanted);
  channel.starved.store(0);
  revive(ring);
  if (wanted > count) {
    channel.count.store(wanted);
    channel.usable.fetch_add(wanted - count);
  }
  announce_room(channel);
}

// Writers retire the rest as leases end and as the consumer catches up.
void shrink(ring::Ring& ring, std::uint32_t wanted) {
  struct Candidate {
    std::uint64_t age;
    ring::SubBuffer sub;
    ring::State state;
  };
  ring::Channel& channel = ring.channel();
  channel.wanted.store(wanted);
  const bool keeps_undrained = ring.consumer() != nullptr && ring.mode() != ring::Mode::overwrite;
  std::vector<Candidate> candidates;
  for (std::uint32_t index = 0; index < ring.count(); ++index) {
    const ring::SubBuffer sub = ring.at(index);
    const ring::State state = sub.descriptor->state.load();
    if (state.phase() == ring::Phase::unused) {
      candidates.push_back({UINT64_MAX, sub, state});
    } else if (state.phase() == ring::Phase::full && is_complete(ring, sub) &&
               (state.drained() || !keeps_undrained)) {
      candidates.push_back({sub.descriptor->released_at.load(), sub, state});
    }
  }
  const auto leases = static_cast<std::uint32_t>(channel.next.load() >> 32);
  for (Candidate& candidate : candidates) {
    if (candidate.age != UINT64_MAX)
      candidate.age = static_cast<std::uint32_t>(leases - candidate.age);
  }
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::age);
  for (const Candidate& candidate : candidates) {
    rescue_before_reuse(ring, candidate.sub, candidate.state);
    retire_if_surplus(ring, candidate.sub, candidate.state);
  }
}

}  // namespace

std::uint64_t resize_ring(Buffer& buffer, std::uint32_t channel, std::uint64_t size) {
  ring::Ring& ring = *buffer.ring(channel);
  const std::uint64_t each = ring.sub_buffer_size();
  const std::uint32_t wanted = size != 0 ? ring::sub_buffers_in(size, ring.sub_buffer_size()) : 0;
  if (wanted > ring.channel().usable.load()) {
    std::uint64_t held = 0;
    for (std::uint32_t index = 0; index < ring.count(); ++index) {
      held += ring.at(index).descriptor->state.load().holds_records() ? each : 0;
    }
    check_room(buffer.path().parent_path(), size, held);
    if (size / each > ring::kMaxSubBuffers) {
      throw Error(fmt::format("a channel with sub-buffers of {} can have up to {}",
                              base::size_text(each), base::size_text(each * ring::kMaxSubBuffers)));
    }
    grow(buffer, ring, wanted);
  } else {
    shrink(ring, wanted);
    // A size above the last one raises the quotas, while idle leases may still be over them.
    revive(ring);
    announce_room(ring.channel());
  }
  return wanted * each;
}

}  // namespace lookback::buffer
