/* Which spellings exist. A program that sets the version to 1 gets only those with a prefix. */
#ifndef LOOKBACK_LTTNG_UST_API_COMPAT_H
#define LOOKBACK_LTTNG_UST_API_COMPAT_H

/* NOLINTBEGIN(readability-identifier-naming) */

#ifndef LTTNG_UST_COMPAT_API_VERSION
#define LTTNG_UST_COMPAT_API_VERSION 0
#endif

#define LTTNG_UST_COMPAT_API(version) ((version) >= LTTNG_UST_COMPAT_API_VERSION)

/* NOLINTEND(readability-identifier-naming) */

#endif
