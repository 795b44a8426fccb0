/* What LTTng accepts without a warning, though its manual doesn't show it. */
#undef TRACEPOINT_PROVIDER
#define TRACEPOINT_PROVIDER lenient
#undef TRACEPOINT_INCLUDE
#define TRACEPOINT_INCLUDE "lenient.h"

#if !defined(LENIENT_H) || defined(TRACEPOINT_HEADER_MULTI_READ)
#define LENIENT_H

#include <lttng/tracepoint.h>

#define SIZE_ARGUMENTS TP_ARGS(int, width, int, height)
#define EVENT(name, arguments, fields) \
  TRACEPOINT_EVENT(lenient, name, TP_ARGS(arguments), TP_FIELDS(fields))

/* clang-format off */
TRACEPOINT_LOGLEVEL(lenient, renamed_long_ago, TRACE_ERR)
TRACEPOINT_LOGLEVEL(lenient, nested, TRACE_WARNING)
TRACEPOINT_EVENT(lenient, nested, TP_ARGS(int, count, SIZE_ARGUMENTS),
  TP_FIELDS(ctf_integer(int, area, count * width * height)))

EVENT(wrapped, TP_ARGS(int, n), TP_FIELDS(ctf_integer(int, room, INT_MAX - n)))

TRACEPOINT_EVENT(lenient, empty, TP_ARGS(), TP_FIELDS(ctf_integer(int, error, errno)))
TRACEPOINT_LOGLEVEL(another, empty, TRACE_ERR)
TRACEPOINT_LOGLEVEL(lenient, empty, TRACE_INFO)

#if LTTNG_UST_MINOR_VERSION >= 16
TRACEPOINT_EVENT(lenient, blobs, TP_ARGS(const void*, data, size_t, size), TP_FIELDS(
  lttng_ust_field_fixed_length_blob(head, data, 2, NULL)
  lttng_ust_field_variable_length_blob(whole, data, size_t, size, "image/png")
  lttng_ust_field_fixed_length_blob_nowrite(hidden_head, data, 2, NULL)
  lttng_ust_field_variable_length_blob_nowrite(hidden, data, size_t, size, NULL)))
#endif
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
