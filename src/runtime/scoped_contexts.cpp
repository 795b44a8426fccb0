#include "runtime/scoped_contexts.hpp"

#include "runtime/gathered.hpp"
#include "runtime/stacks.hpp"
#include "runtime/thread.hpp"

namespace lookback::runtime {
namespace {

using Origin = ScopedValue::Origin;

// A set is at the start of a page, below 2^48, so its address leaves 28 bits of a word free. A mark
// keeps the value's token there, and the list of spare sets a count of its changes.
constexpr std::uint64_t kLowBits = (1U << 28) - 1;

std::uint64_t pack(const ScopedContexts* contexts, std::uint64_t low) noexcept {
  return reinterpret_cast<std::uintptr_t>(contexts) << 16 | (low & kLowBits);
}

ScopedContexts* contexts_in(std::uint64_t packed) noexcept {
  return reinterpret_cast<ScopedContexts*>((packed & ~kLowBits) >> 16);
}

std::atomic<std::uint64_t> spare_contexts;

bool is_empty(const ScopedContexts& contexts) noexcept {
  for (std::uint32_t slot = 0, used = contexts.slots_used.load(); slot < used; ++slot) {
    if (contexts.tokens[slot].load() != ScopedContexts::kFree) return false;
  }
  return contexts.excess.load() == 0;
}

// The task may be another thread's at this moment.
void end_standing(ScopedContexts& contexts) noexcept {
  Seat* const seat = contexts.standing_on.load(std::memory_order_relaxed);
  if (seat != nullptr && seat != this_thread().seat) end_windows(*seat, ring::kMaxChannels);
}

ScopedContexts* own_contexts(Thread& thread) noexcept {
  const std::atomic_ref own(thread.scoped);
  if (own.load(std::memory_order_relaxed) == nullptr) {
    watch_thread();
    // A signal handler may get there first.
    ScopedContexts* none = nullptr;
    ScopedContexts* const taken = take_contexts();
    if (taken != nullptr && !own.compare_exchange_strong(none, taken)) give_back_contexts(*taken);
  }
  return own.load(std::memory_order_relaxed);
}

// Parts of varying length share what room the others leave.
bool fill(ScopedValue& value, const Site& site, std::span<const Part> parts) noexcept {
  if (parts.size() == 1 && parts[0].unit == 0) {
    value.size = static_cast<std::uint32_t>(store_part(value.bytes, parts[0]) - value.bytes);
    return true;
  }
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

[[gnu::noinline]] bool fill_gathered(ScopedValue& value, const Site& site,
                                     std::span<const Part> parts) noexcept {
  const GatheredParts gathered(parts, sizeof value.bytes);
  return gathered && fill(value, site, gathered.parts());
}

std::uint64_t hash_of_key(const char* key) noexcept {
  std::uint64_t hash = 0;
  for (; *key != '\0'; ++key)
    hash = std::rotl(hash ^ static_cast<unsigned char>(*key), 29) * 0x9E3779B97F4A7C15;
  return hash;
}

// Its token is kFree for a value that is only counted.
std::uint64_t push(Site& site, std::span<const Part> parts, std::uintptr_t scope,
                   std::optional<std::uint8_t> trace_flags = {}) noexcept {
  [[maybe_unused]] const ring::Uninstrumented unwatched;
  const auto frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  Thread& thread = this_thread();
  const Raised changing(thread.is_changing_contexts);
  ScopedContexts* const task = task_of(thread);
  ScopedContexts* const contexts = task != nullptr ? task : own_contexts(thread);
  if (contexts == nullptr) return 0;

  std::uint32_t token = ScopedContexts::kFree;
  if (ScopedValue* const value = claim_value(*contexts)) {
    value->site = &site;
    value->origin = scope != 0 && !is_stack_variable(scope, frame)  ? Origin::coroutine
                    : task != nullptr && is_on_threads_stack(frame) ? Origin::threads_stack
                                                                    : Origin::stack;
    value->excess_before = contexts->excess.load();
    value->key = hash_of_key(site.text);
    value->frame = frame;
    value->thread = &thread;
    value->trace_flags = trace_flags;
    if (std::ranges::any_of(parts, is_unusual) ? fill_gathered(*value, site, parts)
                                               : fill(*value, site, parts)) {
      token = publish_value(*contexts, *value);
    } else {
      contexts->tokens[value - contexts->values].store(ScopedContexts::kFree);
    }
  }
  if (token == ScopedContexts::kFree) contexts->excess.fetch_add(1);
  end_standing(*contexts);
  thread.has_scoped = true;
  end_windows();
  return pack(contexts, token);
}

// A longjmp leaves scopes without ending them. They end with the scope around them.
void drop_inner_values(ScopedContexts& contexts, const ScopedValue& outer) noexcept {
  for (std::uint32_t slot = 0; slot < contexts.slots_used.load(); ++slot) {
    std::uint32_t token = contexts.tokens[slot].load();
    const ScopedValue& inner = contexts.values[slot];
    if (token > ScopedContexts::kClaimed && inner.order > outer.order &&
        inner.origin == outer.origin &&
        (are_near(inner.frame, outer.frame) ||
         (inner.frame < outer.frame && is_on_threads_stack(outer.frame) &&
          is_on_threads_stack(inner.frame)))) {
      contexts.tokens[slot].compare_exchange_strong(token, ScopedContexts::kFree);
    }
  }
  if (contexts.excess.load() > outer.excess_before) contexts.excess.store(outer.excess_before);
}

void pop(ScopedContexts* contexts, std::uint32_t token) noexcept {
  [[maybe_unused]] const ring::Uninstrumented unwatched;
  if (contexts == nullptr) return;
  Thread& thread = this_thread();
  const Raised changing(thread.is_changing_contexts);
  if (token == ScopedContexts::kFree) {
    std::uint32_t excess = contexts->excess.load();
    while (excess != 0 && !contexts->excess.compare_exchange_weak(excess, excess - 1)) {
    }
  } else if (const std::uint32_t slot = token % ScopedContexts::kMost;
             contexts->tokens[slot].load() == token) {
    const ScopedValue& value = contexts->values[slot];
    if (value.thread == &thread && value.origin != Origin::coroutine &&
        value.order != contexts->pushes.load()) {
      drop_inner_values(*contexts, value);
    }
    contexts->tokens[slot].compare_exchange_strong(token, ScopedContexts::kFree);
  }
  end_standing(*contexts);
  note_scoped_contexts(thread);
  if (!thread.is_watched && !changing.was_raised() && thread.scoped != nullptr &&
      is_empty(*thread.scoped)) {
    release_scoped_contexts();
  }
}

}  // namespace

std::uint64_t push_trace_id(Site& site, const Part& id, std::uint8_t flags,
                            std::uintptr_t scope) noexcept {
  return push(site, {&id, 1}, scope, flags);
}

ScopedContexts* take_contexts() noexcept {
  for (std::uint64_t head = spare_contexts.load(); contexts_in(head) != nullptr;) {
    ScopedContexts* const first = contexts_in(head);
    if (spare_contexts.compare_exchange_weak(
            head, pack(contexts_in(first->next_spare.load()), head + 1))) {
      return first;
    }
  }
  const ring::KeepErrno keep;
  return map_private<ScopedContexts>();
}

void give_back_contexts(ScopedContexts& contexts) noexcept {
  contexts.generation.fetch_add(1);
  for (std::uint32_t slot = 0; slot < contexts.slots_used.load(); ++slot)
    contexts.tokens[slot].store(ScopedContexts::kFree);
  contexts.excess.store(0);
  end_standing(contexts);
  contexts.standing_on.store(nullptr);
  std::uint64_t head = spare_contexts.load();
  do {
    contexts.next_spare.store(head);
  } while (!spare_contexts.compare_exchange_weak(head, pack(&contexts, head + 1)));
}

ScopedValue* claim_value(ScopedContexts& contexts) noexcept {
  for (std::uint32_t slot = 0; slot < ScopedContexts::kMost; ++slot) {
    std::uint32_t token = contexts.tokens[slot].load();
    if (token != ScopedContexts::kFree ||
        !contexts.tokens[slot].compare_exchange_strong(token, ScopedContexts::kClaimed)) {
      continue;
    }
    // Pairs with: VisibleContexts::collect() [readers].
    if (contexts.readers[slot].load() != 0) {
      contexts.tokens[slot].store(ScopedContexts::kFree);
      continue;
    }
    ring::raise_to(contexts.slots_used, slot + 1);
    contexts.values[slot].order = contexts.pushes.fetch_add(1) + 1;
    return &contexts.values[slot];
  }
  return nullptr;
}

std::uint32_t publish_value(ScopedContexts& contexts, const ScopedValue& value) noexcept {
  const auto slot = static_cast<std::uint32_t>(&value - contexts.values);
  const auto token = static_cast<std::uint32_t>(
      (value.order % (kLowBits / ScopedContexts::kMost) + 1) * ScopedContexts::kMost + slot);
  contexts.tokens[slot].store(token, std::memory_order_release);
  return token;
}

ScopedContexts* task_of(Thread& thread) noexcept {
  ScopedContexts* const task = thread.task;
  return task != nullptr && task->generation.load() == thread.task_generation ? task : nullptr;
}

void note_scoped_contexts(Thread& thread) noexcept {
  const ScopedContexts* const task = task_of(thread);
  const ScopedContexts* const contexts = task != nullptr ? task : thread.scoped;
  thread.has_scoped = contexts != nullptr && !is_empty(*contexts);
  end_windows();
}

void release_scoped_contexts() noexcept {
  Thread& thread = this_thread();
  if (ScopedContexts* const own = std::atomic_ref(thread.scoped).exchange(nullptr))
    give_back_contexts(*own);
  note_scoped_contexts(thread);
}

}  // namespace lookback::runtime

uint64_t lookback_v2_push_context(lookback_v1_site* site, const lookback_v1_part* parts,
                                  size_t count, uintptr_t scope) noexcept {
  return lookback::runtime::push(*site, {parts, count}, scope);
}

void lookback_v2_pop_context(uint64_t mark) noexcept {
  using namespace lookback::runtime;
  pop(contexts_in(mark), static_cast<std::uint32_t>(mark & kLowBits));
}

// This mark has room only for the token, so the value is looked for on the thread that ends it.
uint32_t lookback_v1_push_context(lookback_v1_site* site, const lookback_v1_part* parts,
                                  size_t count) noexcept {
  using namespace lookback::runtime;
  return static_cast<std::uint32_t>(push(*site, {parts, count}, 0) & kLowBits);
}

void lookback_v1_pop_context(uint32_t mark) noexcept {
  using namespace lookback::runtime;
  Thread& thread = this_thread();
  ScopedContexts* const task = task_of(thread);
  pop(task != nullptr ? task : thread.scoped, mark);
}
