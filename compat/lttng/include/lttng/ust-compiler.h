/* The attribute with which programs keep their own tracing code out of -finstrument-functions. */
#ifndef LOOKBACK_LTTNG_UST_COMPILER_H
#define LOOKBACK_LTTNG_UST_COMPILER_H

/* NOLINTBEGIN(readability-identifier-naming) */

#define lttng_ust_notrace __attribute__((no_instrument_function))

/* NOLINTEND(readability-identifier-naming) */

#endif
