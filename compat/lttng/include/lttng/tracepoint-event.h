/* Ends a provider's header. In the file that creates the probes, it has that header read again.
 * No guard: each provider includes it. */
#include <lttng/tracepoint.h>

#if !defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)

#if !defined(LOOKBACK_DISABLE) && \
    (defined(LTTNG_UST_TRACEPOINT_CREATE_PROBES) || defined(TRACEPOINT_CREATE_PROBES))
#include <lttng/lookback/create_probes.h>
#endif

/* The next provider may use the other spelling. */
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#undef TRACEPOINT_INCLUDE
#undef TRACEPOINT_INCLUDE_FILE

#endif
