/* How LTTng-UST was configured. */
#ifndef LOOKBACK_LTTNG_UST_CONFIG_H
#define LOOKBACK_LTTNG_UST_CONFIG_H

/* LTTNG_UST_HAVE_SDT_INTEGRATION stays undefined, since a tracepoint here is no USDT probe. */

#endif
