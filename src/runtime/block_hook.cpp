// The hook of -fsanitize-coverage=trace-pc. Each block is one record of the thread's own lane. Most
// are short records, which take their type and their time from the record before.
#include <lookback/detail/code.hpp>

#include "runtime/printf_format.hpp"
#include "runtime/thread.hpp"
#include "runtime/traced_code.hpp"

namespace lookback::runtime {
namespace {

// One record in this many reads the clock.
constexpr std::uint64_t kTimedEvery = 64;

// No switch has this value.
constexpr std::uint32_t kNoSwitch = UINT32_MAX;
constexpr std::uint32_t kSwitchedOff = LOOKBACK_DETAIL_OFF;

constinit TracedModule no_module{};
constexpr lookback_v1_type kAddressType = plain_type(LOOKBACK_TYPE_POINTER);
constinit Site stray_block_site{&lookback_detail_unset,
                                "lookback.branch\0\0at",
                                "lookback.blocks/unknown",
                                &kAddressType,
                                0,
                                LOOKBACK_KIND_EVENT,
                                LOOKBACK_LEVEL_DEBUG,
                                1};

// The thread's latest block. It repeats what the cursor says, so that the address of each store is
// one load away.
struct LatestBlock {
  TracedModule* module;    // only a guess
  std::uint32_t word;      // its switch if it was written inline, and `off` if it was not recorded
  std::uint64_t position;  // of the lane after it; the rest holds while the lane is there
  const lookback_v1_cursor* cursors;
  lookback_v1_cursor* cursor;
  unsigned char* next;
  std::uint64_t* published;
};
LOOKBACK_DETAIL_FIXED_OFFSET constinit thread_local LatestBlock latest_block{
    &no_module, kNoSwitch, 0, nullptr, nullptr, nullptr, nullptr};

// Never the same twice in a lane, so it shows whether anything else was written since.
[[gnu::always_inline]] inline std::uint64_t position_of(const lookback_v1_cursor& cursor,
                                                        std::uint64_t commit) noexcept {
  static_assert(offsetof(ring::Descriptor, first_seq) == offsetof(ring::Descriptor, fill) + 8);
  return __atomic_load_n(cursor.published + 1, __ATOMIC_RELAXED) + (commit >> 32);
}

[[gnu::noinline]] void write_timed_block(std::uintptr_t address) noexcept {
  LatestBlock& latest = latest_block;
  TracedModule* module = latest.module;
  if (address - module->start >= module->short_size) module = traced_module_at(address);
  if (module == nullptr || address - module->bias >= lookback::detail::code::kAfterPause) {
    const lookback_v1_part part = lookback_detail_scalar(address, sizeof address);
    latest.word = write_from_hook(stray_block_site, {&part, 1}, address) ? kNoSwitch : kSwitchedOff;
    return;
  }
  latest.module = module;
  const std::uint32_t word = lookback_detail_switch(&module->blocks);
  const lookback_v1_part part = lookback_detail_scalar(
      (address - module->bias) |
          (latest.word == LOOKBACK_DETAIL_OFF ? lookback::detail::code::kAfterPause : 0),
      sizeof(std::uint32_t));
  lookback_detail_record record;
  if (lookback_detail_open(&record, &module->blocks, part.size, 0) == 0) {
    latest.word = write_from_hook(module->blocks, {&part, 1}, address) ? kNoSwitch : kSwitchedOff;
    return;
  }
  latest.next = lookback_detail_store(record.out, part);
  latest.cursors = sites_thread().cursors;
  latest.cursor = record.cursor;
  latest.published = record.cursor->published;
  latest.word = word;
  latest.position = position_of(*record.cursor, record.commit);
  lookback_detail_close(&record);
}

// False if the block needs a record with a time.
[[gnu::always_inline]] inline bool write_short_block(std::uintptr_t address) noexcept {
  LatestBlock& latest = latest_block;
  // First, so that whatever a signal handler changes from here on shows in the lane's position.
  const std::uint64_t position = latest.position;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const TracedModule& module = *latest.module;
  if (address - module.start >= module.short_size) [[unlikely]] {
    return false;
  }
  const std::uint32_t word = lookback_detail_switch(&module.blocks);
  if (word == LOOKBACK_DETAIL_OFF) [[unlikely]] {
    latest.word = word;
    return true;
  }
  lookback_v1_cursor* const cursor = latest.cursor;
  unsigned char* const out = latest.next;
  std::uint64_t* const published = latest.published;
  if (word != latest.word || position % kTimedEvery == 0 ||
      latest.cursors != sites_thread().cursors ||
      __atomic_load_n(&cursor->state, __ATOMIC_RELAXED) != LOOKBACK_DETAIL_OPEN) [[unlikely]] {
    return false;
  }
  lookback_detail_set_state(cursor, LOOKBACK_DETAIL_CLOSED);
  const std::uint64_t commit = cursor->commit + (1ULL << 32) + sizeof(ring::ShortRecord);
  // A cursor without a lease has a limit of 0, and no descriptor to give a position. One
  // whose contexts have changed has no window.
  if (static_cast<std::uint32_t>(commit) > cursor->limit || cursor->window == 0 ||
      position_of(*cursor, commit) != position + 1) [[unlikely]] {
    lookback_detail_set_state(cursor, LOOKBACK_DETAIL_OPEN);
    return false;
  }
  const auto block = ring::ShortRecord::of(static_cast<std::uint32_t>(address - module.bias));
  __builtin_memcpy(out, &block, sizeof block);
  latest.position = position + 1;
  latest.next = out + sizeof block;
  cursor->commit = commit;
  // Pairs with: copy_own() [commit].
  __atomic_store_n(published, commit, __ATOMIC_RELEASE);
  lookback_detail_set_state(cursor, LOOKBACK_DETAIL_OPEN);
  return true;
}

}  // namespace
}  // namespace lookback::runtime

// NOLINTBEGIN(readability-identifier-naming): the compiler's name
extern "C" [[gnu::visibility("default"), gnu::aligned(64)]] void
__sanitizer_cov_trace_pc() noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(__builtin_return_address(0));
  if (!lookback::runtime::write_short_block(address)) lookback::runtime::write_timed_block(address);
}
// NOLINTEND(readability-identifier-naming)
