// The benchmark's events for LTTng-UST, which includes this file several times over.
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE <lttng_provider.h>

#if !defined(BENCH_LTTNG_PROVIDER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BENCH_LTTNG_PROVIDER_H

#include <lttng/tracepoint.h>

// clang-format off
#define BENCH_PAIR_EVENT(name)                                        \
  LTTNG_UST_TRACEPOINT_EVENT(bench, name,                             \
    LTTNG_UST_TP_ARGS(uint32_t, a, uint64_t, b),                      \
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint32_t, a, a)       \
                        lttng_ust_field_integer(uint64_t, b, b)))

BENCH_PAIR_EVENT(event)
BENCH_PAIR_EVENT(begin)
BENCH_PAIR_EVENT(disabled)

LTTNG_UST_TRACEPOINT_EVENT(bench, end, LTTNG_UST_TP_ARGS(), LTTNG_UST_TP_FIELDS())

LTTNG_UST_TRACEPOINT_EVENT(bench, mixed,
  LTTNG_UST_TP_ARGS(uint32_t, a, uint64_t, b, double, c, const char*, text, uint32_t, length),
  LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint32_t, a, a)
                      lttng_ust_field_integer(uint64_t, b, b)
                      lttng_ust_field_float(double, c, c)
                      lttng_ust_field_sequence_text(char, text, text, uint32_t, length)))
// clang-format on

#endif

#include <lttng/tracepoint-event.h>
