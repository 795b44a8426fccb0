#include <lttng/tracef.h>
#include <lttng/ust-config.h>
#include <lttng/ust-version.h>

int main(void) {
  tracef("%d.%d.%d is %s", LTTNG_UST_MAJOR_VERSION, LTTNG_UST_MINOR_VERSION,
         LTTNG_UST_PATCHLEVEL_VERSION, LTTNG_UST_VERSION);
  return 0;
}
