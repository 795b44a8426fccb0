#include "runtime/gathered.hpp"

#include "ring/sanitizer.hpp"
#include "runtime/printf_format.hpp"
#include "runtime/system.hpp"
#include "runtime/write.hpp"

namespace lookback::runtime {
namespace {

std::size_t gather(const Part& part, std::byte* out, std::size_t capacity) noexcept {
  const auto* const source = static_cast<const lookback_v2_source*>(part.as.data);
  return source->gather(source->content, out, capacity);
}

bool needs_memory(const Part& part) noexcept {
  return (part.unit & LOOKBACK_DETAIL_GATHERED) != 0 && part.as.data != nullptr;
}

// The site's channel isn't known yet.
std::size_t longest_field(const Process& process) noexcept {
  std::uint32_t longest = 0;
  for (const ring::Ring& ring : std::span(process.rings, process.channel_count))
    longest = std::max(longest, ring.channel().max_field.load(std::memory_order_relaxed));
  return longest;
}

// The record gets the type of a site like this one, with text for those fields.
[[gnu::noinline]] bool write_with_texts(const Site& site, std::span<const Part> given,
                                        std::span<const Part> parts, const void* caller) noexcept {
  lookback_v1_type types[LOOKBACK_MAX_FIELDS];
  Site variant{&lookback_detail_unset,
               site.text,
               site.file,
               types,
               site.line,
               site.kind,
               site.level,
               site.count};
  std::size_t part = ring::lead_size(site.kind) != 0 ? 1 : 0;
  for (unsigned at = 0; at < site.count; ++at) {
    const bool is_text = part < given.size() && (given[part].unit & LOOKBACK_DETAIL_AS_TEXT) != 0;
    types[at] = is_text ? plain_type(LOOKBACK_TYPE_TEXT) : site.types[at];
    std::uint8_t codes[LOOKBACK_DETAIL_MAX_PARTS];
    part +=
        static_cast<std::size_t>(list_codes(site.types + at, 1, codes, std::end(codes)) - codes);
  }
  return write({variant, parts, caller});
}

}  // namespace

GatheredParts::GatheredParts(std::span<const Part> parts, std::size_t most) noexcept
    : count_(std::min<std::size_t>(parts.size(), LOOKBACK_DETAIL_MAX_PARTS)) {
  const ring::KeepErrno keep;
  for (std::size_t at = 0; at < count_; ++at) {
    Part& part = parts_[at] = parts[at];
    if (needs_memory(part))
      size_ += part.size =
          static_cast<std::uint32_t>(gather(part, nullptr, ring::round_up(most + 1, 8)));
  }
  if (size_ > sizeof small_) memory_ = map_private(size_);
  std::byte* out = memory_;
  for (std::size_t at = 0; at < count_ && memory_ != nullptr; ++at) {
    Part& part = parts_[at];
    if (needs_memory(part)) {
      // Volatile text may have become shorter.
      part.size = static_cast<std::uint32_t>(gather(part, out, part.size));
      part.as.data = std::exchange(out, out + part.size);
    }
    part.unit %= LOOKBACK_DETAIL_GATHERED;
  }
}

GatheredParts::~GatheredParts() {
  const ring::KeepErrno keep;
  if (memory_ != small_ && memory_ != nullptr) munmap(memory_, size_);
}

bool write_unusual(Site& site, std::span<const Part> parts, const void* caller) noexcept {
  [[maybe_unused]] const ring::Uninstrumented unwatched;
  const Process* const process = current_process();
  if (process == nullptr) return false;
  const GatheredParts gathered(parts, longest_field(*process));
  if (!gathered) {
    count_loss(ring::Cause::no_memory);
    return true;
  }
  if (std::ranges::any_of(
          parts, [](const Part& part) { return (part.unit & LOOKBACK_DETAIL_AS_TEXT) != 0; })) {
    return write_with_texts(site, parts, gathered.parts(), caller);
  }
  return write({site, gathered.parts(), caller});
}

}  // namespace lookback::runtime

int lookback_v2_write(lookback_v1_site* site, const lookback_v1_part* parts, size_t count,
                      const void* caller) noexcept {
  return lookback::runtime::write_unusual(*site, {parts, count}, caller) ? 1 : 0;
}
