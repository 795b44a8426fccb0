#include <lttng/ust-fork.h>
#include <lttng/ust-thread.h>
#include <lttng/ust-version.h>

#define TRACEPOINT_CREATE_PROBES
#define TRACEPOINT_DEFINE
#include "lenient.h"

#define TRACE(name, ...) tracepoint(lenient, name, __VA_ARGS__)

lttng_ust_notrace int main(void) {
  lttng_ust_init_thread();
  lttng_ust_after_setuid();
  TRACE(nested, 2, 3, 4);
  TRACE(wrapped, 7);
  errno = EPERM;
  TRACE(empty, );
#if LTTNG_UST_COMPAT_API(0) && LTTNG_UST_MINOR_VERSION >= 16
  TRACE(blobs, "\x89\0P", 3);
#endif
  return TRACE_INFO == LTTNG_UST_TRACEPOINT_LOGLEVEL_INFO ? 0 : 1;
}
