/* Apart from every_macro.c, since LTTng allows these in no file that defines tracepoints. */
#include <lttng/tracef.h>
#include <lttng/tracelog.h>
#include <stdarg.h>

/* The file's name is recorded, and each build spells its path differently. */
#line 8 "messages.c"
__attribute__((format(printf, 1, 2))) static void forward(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  lttng_ust_vtracef(format, arguments);
  va_end(arguments);
  va_start(arguments, format);
  lttng_ust_vtracelog(LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_UNIT, format, arguments);
  va_end(arguments);
}

void write_messages(void) {
  lttng_ust_tracef("%d of %s", 1, "two");
  tracef("no arguments");
  lttng_ust_tracef("%2000d", 7);
  lttng_ust_tracelog(LTTNG_UST_TRACEPOINT_LOGLEVEL_ERR, "%.1f", 2.5);
  tracelog(LTTNG_UST_TRACEPOINT_LOGLEVEL_INFO, "old");
  forward("%x", 255);
}
