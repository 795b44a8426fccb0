/* Built against LTTng-UST and against Lookback, as C and as C++. */
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "classic.h"
#include "modern.h"

void write_messages(void);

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

  write_messages();
  return 0;
}
