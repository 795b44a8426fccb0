/* LTTng-UST's printf-like interface, recording into Lookback. See docs/lttng.md. */
#ifndef LOOKBACK_LTTNG_TRACEF_H
#define LOOKBACK_LTTNG_TRACEF_H

#include <lttng/lookback/message.h>
#include <lttng/tracepoint.h>

static LOOKBACK_DETAIL_INLINE struct lookback_v1_site* lookback_lttng_tracef_site(void) {
  static struct lookback_v1_site site = {&lookback_detail_unset,
                                         "lttng_ust_tracef:event\0\0_msg_length\0msg",
                                         LOOKBACK_DETAIL_NULL,
                                         lookback_lttng_message_types + 3,
                                         0,
                                         LOOKBACK_KIND_EVENT,
                                         LOOKBACK_LEVEL_DEBUG,
                                         2};
  return &site;
}

/* NOLINTBEGIN(readability-identifier-naming) */

#define lttng_ust_tracef(...) \
  LOOKBACK_LTTNG_MESSAGE(lookback_lttng_print, lookback_lttng_tracef_site(), __VA_ARGS__)
#define lttng_ust_vtracef(format, arguments) \
  LOOKBACK_LTTNG_MESSAGE(lookback_lttng_vprint, lookback_lttng_tracef_site(), format, arguments)

#if LTTNG_UST_COMPAT_API(0)
#define tracef(...) lttng_ust_tracef(__VA_ARGS__)
#define vtracef(format, arguments) lttng_ust_vtracef(format, arguments)
#endif

/* NOLINTEND(readability-identifier-naming) */

#endif
