#include "buffer/attachment.hpp"

#include <fmt/format.h>

#include "buffer/control_file.hpp"
#include "ring/files.hpp"

namespace lookback::buffer {

std::optional<std::uint32_t> consumer_of(const Buffer& buffer) {
  if (ring::is_locked(buffer.fd(), ring::Lock::consumer))
    return buffer.header().consumer_pid.load();
  const auto parent = ControlFile::parent_of(buffer);
  return parent ? std::optional(parent->pid) : std::nullopt;
}

Attachment::Attachment(std::shared_ptr<Buffer> buffer, Kind kind) : feed_(std::move(buffer)) {
  Buffer& ours = feed_.buffer();
  // A parent may not have found its newborn yet.
  std::optional<std::uint32_t> other = kind == Kind::visitor ? consumer_of(ours) : std::nullopt;
  if (!other && !ring::try_lock(ours.fd(), ring::Lock::consumer))
    other = ours.header().consumer_pid.load();
  if (other) {
    throw Error(fmt::format(
        "process {0} is already being recorded, by pid {1}. It can have one recorder, but any "
        "number of 'lookback tail {0}' and 'lookback snapshot {0}'",
        ours.identity().pid, *other));
  }
  ours.header().consumer_pid.store(static_cast<std::uint32_t>(getpid()));
  if (kind == Kind::visitor) blocked_before_ = total_blocked();
}

Attachment::~Attachment() {
  hold_.reset();
  for (std::uint32_t channel = 0; channel < buffer().channel_count(); ++channel) {
    if (const ring::Ring* ring = buffer().ring(channel)) announce_room(ring->channel());
  }
  unlock(buffer(), ring::Lock::consumer);
}

void Attachment::take_charge(ring::Mode mode) { hold_.emplace(link(), mode); }

bool Attachment::is_pressing() const {
  for (std::uint32_t index = 0; index < buffer().channel_count(); ++index) {
    const ring::Channel& channel = buffer().header().channels[index];
    if (channel.filled.load() != channel.filled_seen.load() || channel.waiters.load() != 0)
      return true;
  }
  return false;
}

ring::Nanos Attachment::total_blocked() const {
  std::uint64_t sum = 0;
  for (std::uint32_t index = 0; index < buffer().channel_count(); ++index) {
    sum += buffer().header().channels[index].blocked_ns.load();
  }
  return ring::Nanos(sum % (1ULL << 62));
}

}  // namespace lookback::buffer
