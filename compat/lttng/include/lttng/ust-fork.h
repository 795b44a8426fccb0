/* A program tells LTTng when it forks or changes its namespaces or ids. Lookback notices a fork by
 * itself, and has no daemon that would need to know of the rest. */
#ifndef LOOKBACK_LTTNG_UST_FORK_H
#define LOOKBACK_LTTNG_UST_FORK_H

#include <signal.h>
#include <sys/select.h> /* declares sigset_t under strict ISO C too */

#include <lttng/ust-compiler.h>

lttng_ust_notrace static inline void lttng_ust_before_fork(sigset_t* mask) { (void)mask; }
lttng_ust_notrace static inline void lttng_ust_after_fork_parent(sigset_t* mask) { (void)mask; }
lttng_ust_notrace static inline void lttng_ust_after_fork_child(sigset_t* mask) { (void)mask; }

lttng_ust_notrace static inline void lttng_ust_after_setns(void) {}
lttng_ust_notrace static inline void lttng_ust_after_unshare(void) {}
lttng_ust_notrace static inline void lttng_ust_after_setuid(void) {}
lttng_ust_notrace static inline void lttng_ust_after_setgid(void) {}
lttng_ust_notrace static inline void lttng_ust_after_seteuid(void) {}
lttng_ust_notrace static inline void lttng_ust_after_setegid(void) {}
lttng_ust_notrace static inline void lttng_ust_after_setreuid(void) {}
lttng_ust_notrace static inline void lttng_ust_after_setregid(void) {}
lttng_ust_notrace static inline void lttng_ust_after_setresuid(void) {}
lttng_ust_notrace static inline void lttng_ust_after_setresgid(void) {}

#endif
