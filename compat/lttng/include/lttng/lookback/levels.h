/* LTTng's log levels, and Lookback's for each. */
#ifndef LOOKBACK_LTTNG_LEVELS_H
#define LOOKBACK_LTTNG_LEVELS_H

#include <lookback/api.h>
#include <lttng/ust-api-compat.h>

/* From 0 up. */
/* clang-format off */
#define LOOKBACK_LTTNG_EACH_LEVEL(f)                                                            \
  f(_EMERG) f(_ALERT) f(_CRIT) f(_ERR) f(_WARNING) f(_NOTICE) f(_INFO) f(_DEBUG_SYSTEM)         \
  f(_DEBUG_PROGRAM) f(_DEBUG_PROCESS) f(_DEBUG_MODULE) f(_DEBUG_UNIT) f(_DEBUG_FUNCTION)        \
  f(_DEBUG_LINE) f(_DEBUG)
/* clang-format on */

#define LOOKBACK_LTTNG_NEW_LEVEL(suffix) LTTNG_UST_TRACEPOINT_LOGLEVEL##suffix,
#define LOOKBACK_LTTNG_OLD_LEVEL(suffix) , TRACE##suffix = LTTNG_UST_TRACEPOINT_LOGLEVEL##suffix

/* Both spellings are in one enumeration, so that they can be compared without a warning. */
enum {
  LOOKBACK_LTTNG_EACH_LEVEL(LOOKBACK_LTTNG_NEW_LEVEL) LOOKBACK_LTTNG_LEVEL_COUNT
#if LTTNG_UST_COMPAT_API(0)
      LOOKBACK_LTTNG_EACH_LEVEL(LOOKBACK_LTTNG_OLD_LEVEL)
#endif
};

/* None becomes `trace`, so every tracepoint is on by default. */
#define LOOKBACK_LTTNG_LEVEL(level)                                            \
  (+(level) <= +LTTNG_UST_TRACEPOINT_LOGLEVEL_ERR       ? LOOKBACK_LEVEL_ERROR \
   : +(level) == +LTTNG_UST_TRACEPOINT_LOGLEVEL_WARNING ? LOOKBACK_LEVEL_WARN  \
   : +(level) <= +LTTNG_UST_TRACEPOINT_LOGLEVEL_INFO    ? LOOKBACK_LEVEL_INFO  \
                                                        : LOOKBACK_LEVEL_DEBUG)

#endif
