#include "runtime/scoped_contexts.hpp"

#include "runtime/draft.hpp"
#include "runtime/thread.hpp"

namespace lookback::runtime {
namespace {

// Spares short threads two system calls each.
std::atomic<ScopedContexts*> spare_contexts[16];

ScopedContexts* take_spare() noexcept {
  for (auto& spare : spare_contexts) {
    if (ScopedContexts* const taken = spare.exchange(nullptr)) return taken;
  }
  const ring::KeepErrno keep;
  return map_private<ScopedContexts>();
}

void give_spare(ScopedContexts* contexts) noexcept {
  for (ScopedContexts::Value& value : contexts->values) value.site = nullptr;
  for (auto& spare : spare_contexts) {
    ScopedContexts* none = nullptr;
    if (spare.compare_exchange_strong(none, contexts)) return;
  }
  munmap(contexts, sizeof *contexts);
}

ScopedContexts* own_contexts() noexcept {
  const std::atomic_ref own(this_thread.scoped);
  if (own.load(std::memory_order_relaxed) == nullptr) {
    watch_thread();
    // A signal handler may get there first.
    ScopedContexts* none = nullptr;
    ScopedContexts* const taken = take_spare();
    if (taken != nullptr && !own.compare_exchange_strong(none, taken)) give_spare(taken);
  }
  return own.load(std::memory_order_relaxed);
}

// Parts of varying length share what room the others leave.
bool fill(ScopedContexts::Value& value, const Site& site, std::span<const Part> parts) noexcept {
  std::uint32_t fixed = 0;
  std::uint32_t varying = 0;
  for (const Part& part : parts) {
    fixed += static_cast<std::uint32_t>(lookback_detail_fixed(part));
    varying += part.unit != 0 ? 1 : 0;
  }
  if (fixed > sizeof value.bytes || parts.size() > LOOKBACK_DETAIL_MAX_PARTS) return false;
  const std::uint32_t most =
      (static_cast<std::uint32_t>(sizeof value.bytes) - fixed) / std::max(varying, 1U);
  std::uint8_t codes[LOOKBACK_DETAIL_MAX_PARTS];
  list_codes(site.types, site.count, codes, std::end(codes));
  std::byte* out = value.bytes;
  for (std::size_t at = 0; at < parts.size(); ++at) {
    out = store_part(out, cut(parts[at], most, codes[at] == LOOKBACK_TYPE_TEXT));
  }
  value.size = static_cast<std::uint32_t>(out - value.bytes);
  return true;
}

}  // namespace

void release_scoped_contexts() noexcept {
  Thread& thread = this_thread;
  thread.scoped_count = 0;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (ScopedContexts* const own = std::atomic_ref(thread.scoped).exchange(nullptr)) give_spare(own);
}

}  // namespace lookback::runtime

uint32_t lookback_v1_push_context(lookback_v1_site* site, const lookback_v1_part* parts,
                                  size_t count) noexcept {
  using namespace lookback::runtime;
  [[maybe_unused]] const lookback::ring::Uninstrumented unwatched;
  // The slot is taken before it is filled, so that a signal handler uses the next.
  const std::uint32_t mark = this_thread.scoped_count;
  this_thread.scoped_count = mark + 1;
  update_cursors();
  ScopedContexts* const contexts = mark < ScopedContexts::kMost ? own_contexts() : nullptr;
  if (contexts == nullptr || !fill(contexts->values[mark], *site, {parts, count})) return mark;

  ScopedContexts::Value& value = contexts->values[mark];
  value.shadows = 0;
  for (std::uint32_t outer = 0; outer < mark; ++outer) {
    const Site* const other = contexts->values[outer].site;
    if (other != nullptr && std::strcmp(other->text, site->text) == 0) value.shadows |= 1U << outer;
  }
  std::atomic_signal_fence(std::memory_order_seq_cst);
  value.site = site;
  return mark;
}

// Also drops the values that a longjmp has left above `mark`.
void lookback_v1_pop_context(uint32_t mark) noexcept {
  using namespace lookback::runtime;
  Thread& thread = this_thread;
  const std::uint32_t filled =
      thread.scoped != nullptr ? std::min(thread.scoped_count, ScopedContexts::kMost) : 0;
  for (std::uint32_t at = mark; at < filled; ++at) thread.scoped->values[at].site = nullptr;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  thread.scoped_count = std::min(mark, thread.scoped_count);
  update_cursors();
  if (mark == 0 && !thread.is_watched) release_scoped_contexts();
}
