/* In LTTng, TP_ARGS only shields commas, so a program's own macros may nest it and may pass an
 * empty list on. Here it makes a list in parentheses, and these macros allow the same. */
#ifndef LOOKBACK_LTTNG_LISTS_H
#define LOOKBACK_LTTNG_LISTS_H

#include <lttng/lookback/arguments.h>

/* Takes the parentheses off the start of a list, if it has any. */
#define LOOKBACK_LTTNG_BARE(...) LOOKBACK_LTTNG_UNMARK(LOOKBACK_LTTNG_MARK __VA_ARGS__)
#define LOOKBACK_LTTNG_MARK(...) LOOKBACK_LTTNG_MARK __VA_ARGS__
#define LOOKBACK_LTTNG_UNMARK(...) LOOKBACK_LTTNG_UNMARK_NOW(__VA_ARGS__)
#define LOOKBACK_LTTNG_UNMARK_NOW(...) LOOKBACK_LTTNG_NO_##__VA_ARGS__
#define LOOKBACK_LTTNG_NO_LOOKBACK_LTTNG_MARK

/* Takes them off each item. */
#define LOOKBACK_LTTNG_FLAT(...) \
  LOOKBACK_LTTNG_JOIN(LOOKBACK_LTTNG_FLAT_, LOOKBACK_LTTNG_ITEMS(__VA_ARGS__))(__VA_ARGS__)
#define LOOKBACK_LTTNG_ITEMS(...)                                                                \
  LOOKBACK_LTTNG_PICK(__VA_ARGS__, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, \
                      3, 2, 1, ~)
#define LOOKBACK_LTTNG_FLAT_1(a) LOOKBACK_LTTNG_BARE(a)
#define LOOKBACK_LTTNG_FLAT_2(a, ...) LOOKBACK_LTTNG_BARE(a), LOOKBACK_LTTNG_FLAT_1(__VA_ARGS__)
#define LOOKBACK_LTTNG_FLAT_3(a, ...) LOOKBACK_LTTNG_BARE(a), LOOKBACK_LTTNG_FLAT_2(__VA_ARGS__)
#define LOOKBACK_LTTNG_FLAT_4(a, ...) LOOKBACK_LTTNG_BARE(a), LOOKBACK_LTTNG_FLAT_3(__VA_ARGS__)
#define LOOKBACK_LTTNG_FLAT_5(a, ...) LOOKBACK_LTTNG_BARE(a), LOOKBACK_LTTNG_FLAT_4(__VA_ARGS__)
#define LOOKBACK_LTTNG_FLAT_6(a, ...) LOOKBACK_LTTNG_BARE(a), LOOKBACK_LTTNG_FLAT_5(__VA_ARGS__)
#define LOOKBACK_LTTNG_FLAT_7(a, ...) LOOKBACK_LTTNG_BARE(a), LOOKBACK_LTTNG_FLAT_6(__VA_ARGS__)
#define LOOKBACK_LTTNG_FLAT_8(a, ...) LOOKBACK_LTTNG_BARE(a), LOOKBACK_LTTNG_FLAT_7(__VA_ARGS__)
#define LOOKBACK_LTTNG_FLAT_9(a, ...) LOOKBACK_LTTNG_BARE(a), LOOKBACK_LTTNG_FLAT_8(__VA_ARGS__)
#define LOOKBACK_LTTNG_FLAT_10(a, ...) LOOKBACK_LTTNG_BARE(a), LOOKBACK_LTTNG_FLAT_9(__VA_ARGS__)
#define LOOKBACK_LTTNG_FLAT_11(a, ...) LOOKBACK_LTTNG_BARE(a), LOOKBACK_LTTNG_FLAT_10(__VA_ARGS__)
#define LOOKBACK_LTTNG_FLAT_12(a, ...) LOOKBACK_LTTNG_BARE(a), LOOKBACK_LTTNG_FLAT_11(__VA_ARGS__)
#define LOOKBACK_LTTNG_FLAT_13(a, ...) LOOKBACK_LTTNG_BARE(a), LOOKBACK_LTTNG_FLAT_12(__VA_ARGS__)
#define LOOKBACK_LTTNG_FLAT_14(a, ...) LOOKBACK_LTTNG_BARE(a), LOOKBACK_LTTNG_FLAT_13(__VA_ARGS__)
#define LOOKBACK_LTTNG_FLAT_15(a, ...) LOOKBACK_LTTNG_BARE(a), LOOKBACK_LTTNG_FLAT_14(__VA_ARGS__)
#define LOOKBACK_LTTNG_FLAT_16(a, ...) LOOKBACK_LTTNG_BARE(a), LOOKBACK_LTTNG_FLAT_15(__VA_ARGS__)
#define LOOKBACK_LTTNG_FLAT_17(a, ...) LOOKBACK_LTTNG_BARE(a), LOOKBACK_LTTNG_FLAT_16(__VA_ARGS__)
#define LOOKBACK_LTTNG_FLAT_18(a, ...) LOOKBACK_LTTNG_BARE(a), LOOKBACK_LTTNG_FLAT_17(__VA_ARGS__)
#define LOOKBACK_LTTNG_FLAT_19(a, ...) LOOKBACK_LTTNG_BARE(a), LOOKBACK_LTTNG_FLAT_18(__VA_ARGS__)
#define LOOKBACK_LTTNG_FLAT_20(a, ...) LOOKBACK_LTTNG_BARE(a), LOOKBACK_LTTNG_FLAT_19(__VA_ARGS__)

/* Drops the first item if it is empty, as it is in `tracepoint(shop, open, )`. __VA_OPT__ is an
 * extension before C23 and C++20, of which compilers say nothing in a system header. */
#if __GNUC__ >= 8 || (defined(__clang__) && __clang_major__ >= 12)
#pragma GCC system_header
#define LOOKBACK_LTTNG_TRIM(...) \
  LOOKBACK_LTTNG_TRIMMER(LOOKBACK_LTTNG_FIRST(__VA_ARGS__, ~))(__VA_ARGS__)
#define LOOKBACK_LTTNG_TRIMMER(...) LOOKBACK_LTTNG_TRIMMER_NOW(__VA_ARGS__)
#define LOOKBACK_LTTNG_TRIMMER_NOW(...) \
  LOOKBACK_LTTNG_FIRST(__VA_OPT__(LOOKBACK_LTTNG_OPEN, ) LOOKBACK_LTTNG_REST, ~)
#define LOOKBACK_LTTNG_FIRST(first, ...) first
#define LOOKBACK_LTTNG_REST(first, ...) __VA_ARGS__
#else
#define LOOKBACK_LTTNG_TRIM(...) __VA_ARGS__
#endif

#endif
