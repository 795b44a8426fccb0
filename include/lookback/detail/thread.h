/* How a call site finds its thread's lookback_v1_thread.
 *
 * The quickest way is a fixed offset from the thread pointer. But asking the loader for one (the
 * initial-exec model) makes it take all thread-local data of the defining module from a reserve of
 * under 2 KiB, and dlopen fails once that is used up. With the static library, the defining module
 * is the user's own plugin.
 *
 * So code that may end up in a plugin asks the library for the offset instead. Where the loader
 * gave it none, the answer is 0 and the library writes every record. LOOKBACK_SHARED promises that
 * the code is linked with liblookback.so, and saves the test for 0. */
#ifndef LOOKBACK_DETAIL_THREAD_H
#define LOOKBACK_DETAIL_THREAD_H

#include <lookback/detail/contract.h>

#ifdef __cplusplus
#define LOOKBACK_DETAIL_CAST(type, value) static_cast<type>(value)
#define LOOKBACK_DETAIL_NULL nullptr
#else
#define LOOKBACK_DETAIL_CAST(type, value) ((type)(value))
#define LOOKBACK_DETAIL_NULL NULL
#endif

#define LOOKBACK_DETAIL_INLINE inline __attribute__((always_inline, no_instrument_function, unused))
#define LOOKBACK_DETAIL_RARELY(condition) __builtin_expect(!!(condition), 0)
#define LOOKBACK_DETAIL_HIDDEN __attribute__((visibility("hidden")))

#ifndef LOOKBACK_DISABLE

#ifdef LOOKBACK_DETAIL_ASKS_FOR_OFFSET

#ifdef __cplusplus
extern "C" {
#endif

extern LOOKBACK_DETAIL_HIDDEN ptrdiff_t lookback_detail_thread_offset;
/* NOLINTNEXTLINE(misc-definitions-in-headers): it is weak */
__attribute__((weak)) ptrdiff_t lookback_detail_thread_offset = 0;

#ifdef __cplusplus
}
#endif

/* Weak, so that a file with no site needs no library. */
static ptrdiff_t lookback_detail_ask_for_offset(void) LOOKBACK_NOEXCEPT
    __attribute__((weakref("lookback_v2_thread_offset")));

__attribute__((constructor, no_instrument_function)) static void lookback_detail_find_thread(void) {
  if (lookback_detail_ask_for_offset)
    lookback_detail_thread_offset = lookback_detail_ask_for_offset();
}

static LOOKBACK_DETAIL_INLINE int lookback_detail_has_thread(void) {
  return lookback_detail_thread_offset != 0;
}

static LOOKBACK_DETAIL_INLINE struct lookback_v1_thread* lookback_detail_thread(void) {
  void* const thread =
      LOOKBACK_DETAIL_CAST(char*, __builtin_thread_pointer()) + lookback_detail_thread_offset;
  return LOOKBACK_DETAIL_CAST(struct lookback_v1_thread*, thread);
}

#else

static LOOKBACK_DETAIL_INLINE int lookback_detail_has_thread(void) { return 1; }

static LOOKBACK_DETAIL_INLINE struct lookback_v1_thread* lookback_detail_thread(void) {
  return &lookback_v1_thread;
}

#endif

static LOOKBACK_DETAIL_INLINE uint32_t lookback_detail_next_span_of(struct lookback_v1_thread* of) {
  const uint32_t number = __atomic_load_n(&of->spans, __ATOMIC_RELAXED);
  __atomic_store_n(&of->spans, number + 2, __ATOMIC_RELAXED);
  return number;
}

static LOOKBACK_DETAIL_INLINE uint32_t lookback_detail_next_span(void) {
  if (LOOKBACK_DETAIL_RARELY(!lookback_detail_has_thread())) return lookback_v2_next_span();
  return lookback_detail_next_span_of(lookback_detail_thread());
}

#endif

#endif
