/* LTTng needs a thread to be prepared before it traces in a signal handler. Lookback does not. */
#ifndef LOOKBACK_LTTNG_UST_THREAD_H
#define LOOKBACK_LTTNG_UST_THREAD_H

#include <signal.h>

#include <lttng/ust-compiler.h>

lttng_ust_notrace static inline void lttng_ust_init_thread(void) {}

#endif
