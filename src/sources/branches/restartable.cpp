#include "sources/branches/restartable.hpp"

#if defined(__x86_64__) && LOOKBACK_HAS_ZYDIS
#include <algorithm>
#include <optional>
#include <span>

namespace lookback::sources {
namespace {

// The kernel's struct rseq_cs.
struct Sequence {
  [[nodiscard]] bool holds(std::uint64_t address) const { return address - start < size; }

  std::uint32_t version;
  std::uint32_t flags;
  std::uint64_t start;
  std::uint64_t size;
  std::uint64_t abort;
};

std::optional<Sequence> sequence_at(const Tracee& tracee, std::uint64_t address) {
  constexpr std::uint64_t kLongest = 64 << 10;
  Sequence found{};
  const auto room = std::as_writable_bytes(std::span(&found, 1));
  if (address == 0 || tracee.read(address, room).size() != room.size() || found.size > kLongest) {
    return std::nullopt;
  }
  return found;
}

std::vector<std::uint64_t> exits_of(const Sequence& sequence, const Tracee& tracee,
                                    Registers registers) {
  std::vector<std::uint64_t> exits{sequence.start + sequence.size, sequence.abort};
  std::vector<std::byte> room(sequence.size);
  registers.rip = sequence.start;
  for (const std::uint64_t target : direct_targets(tracee.read(sequence.start, room), registers)) {
    if (!sequence.holds(target) && std::ranges::count(exits, target) == 0) exits.push_back(target);
  }
  return exits;
}

}  // namespace

std::vector<std::uint64_t> RestartableSequences::exits_ahead(Tracee& tracee,
                                                             const Registers& registers,
                                                             std::uint64_t line_end) {
  const std::uint64_t active = tracee.active_sequence();
  if (const auto sequence = sequence_at(tracee, active)) {
    descriptors_[sequence->start] = active;
    if (sequence->holds(registers.rip)) return exits_of(*sequence, tracee, registers);
  }
  const auto next = descriptors_.lower_bound(registers.rip);
  if (next == descriptors_.end() || next->first > line_end) return {};
  const auto sequence = sequence_at(tracee, next->second);
  if (sequence && sequence->start == next->first) return exits_of(*sequence, tracee, registers);
  // Its library has been unloaded.
  descriptors_.erase(next);
  return {};
}

}  // namespace lookback::sources
#endif
