/* The release of LTTng-UST whose tracepoint interface these headers offer. CMake's FindLTTngUST
 * and DropIn.cmake read the numbers from these lines. */
#ifndef LOOKBACK_LTTNG_UST_VERSION_H
#define LOOKBACK_LTTNG_UST_VERSION_H

/* NOLINTBEGIN(readability-identifier-naming) */

#define LTTNG_UST_MAJOR_VERSION 2
#define LTTNG_UST_MINOR_VERSION 16
#define LTTNG_UST_PATCHLEVEL_VERSION 0
#define LTTNG_UST_VERSION "2.16.0"
#define LTTNG_UST_LIB_SONAME_MAJOR 1

/* NOLINTEND(readability-identifier-naming) */

#endif
