/* Built against LTTng-UST and against Lookback, as C and as C++. */
#include <lttng/tracef.h>
#include <lttng/tracelog.h>
#include <stdarg.h>

#define LTTNG_UST_TRACEPOINT_DEFINE
#include "classic.h"
#include "modern.h"

__attribute__((format(printf, 1, 2))) static void forward(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  lttng_ust_vtracef(format, arguments);
  va_end(arguments);
  va_start(arguments, format);
  lttng_ust_vtracelog(LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_UNIT, format, arguments);
  va_end(arguments);
}

int main(void) {
  static const int16_t numbers[] = {1, -2, 0x1234};
  for (int n = 0; n <= 3; ++n) {
    lttng_ust_tracepoint(modern, fields, n, "t\"xt", numbers);
    tracepoint(classic, fields, n, "plain", numbers);
  }
  lttng_ust_tracepoint(modern, nothing);
  tracepoint(classic, nothing);
  lttng_ust_tracepoint(modern, first, 1, true);
  if (lttng_ust_tracepoint_enabled(modern, second))
    lttng_ust_do_tracepoint(modern, second, 2, false);
  tracepoint(classic, first, 3, true);
  if (tracepoint_enabled(classic, second)) do_tracepoint(classic, second, 4, false);

  lttng_ust_tracef("%d of %s", 1, "two");
  tracef("no arguments");
  lttng_ust_tracef("%2000d", 7);
  lttng_ust_tracelog(LTTNG_UST_TRACEPOINT_LOGLEVEL_ERR, "%.1f", 2.5);
  tracelog(LTTNG_UST_TRACEPOINT_LOGLEVEL_INFO, "old");
  forward("%x", 255);
  return 0;
}
