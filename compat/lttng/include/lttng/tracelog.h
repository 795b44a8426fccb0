/* LTTng-UST's printf-like interface with a level, recording into Lookback. See docs/lttng.md. */
#ifndef LOOKBACK_LTTNG_TRACELOG_H
#define LOOKBACK_LTTNG_TRACELOG_H

#include <lttng/lookback/message.h>
#include <lttng/tracepoint.h>

#define LOOKBACK_LTTNG_TRACELOG_SITE(suffix)                    \
  {&lookback_detail_unset,                                      \
   "lttng_ust_tracelog:LTTNG_UST_TRACEPOINT_LOGLEVEL" #suffix   \
   "\0\0line\0file\0func\0_msg_length\0msg",                    \
   LOOKBACK_DETAIL_NULL,                                        \
   lookback_lttng_message_types,                                \
   0,                                                           \
   LOOKBACK_KIND_EVENT,                                         \
   LOOKBACK_LTTNG_LEVEL(LTTNG_UST_TRACEPOINT_LOGLEVEL##suffix), \
   5},

/* Each level is an event of its own. */
static LOOKBACK_DETAIL_INLINE struct lookback_v1_site* lookback_lttng_tracelog_site(int level) {
  static struct lookback_v1_site sites[] = {
      LOOKBACK_LTTNG_EACH_LEVEL(LOOKBACK_LTTNG_TRACELOG_SITE)};
  return &sites[level >= 0 && level < LOOKBACK_LTTNG_LEVEL_COUNT ? level
                                                                 : LOOKBACK_LTTNG_LEVEL_COUNT - 1];
}

/* NOLINTBEGIN(readability-identifier-naming) */

#define lttng_ust_tracelog(level, ...) \
  LOOKBACK_LTTNG_MESSAGE(lookback_lttng_print, lookback_lttng_tracelog_site(level), __VA_ARGS__)
#define lttng_ust_vtracelog(level, format, arguments)                                        \
  LOOKBACK_LTTNG_MESSAGE(lookback_lttng_vprint, lookback_lttng_tracelog_site(level), format, \
                         arguments)

#if LTTNG_UST_COMPAT_API(0)
#define tracelog(...) lttng_ust_tracelog(__VA_ARGS__)
#define vtracelog(level, format, arguments) lttng_ust_vtracelog(level, format, arguments)
#endif

/* NOLINTEND(readability-identifier-naming) */

#endif
