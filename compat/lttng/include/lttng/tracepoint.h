/* LTTng-UST's tracepoint interface, recording into Lookback. See docs/lttng.md.
 *
 *   call site --> tracepoint --> event --> class
 *   (any file)    (DEFINE)       (CREATE_PROBES: the site and the probe)
 *
 * Only the file that creates the probes compiles the fields' expressions, so they may use what
 * other files can't see. */
#ifndef LOOKBACK_LTTNG_TRACEPOINT_H
#define LOOKBACK_LTTNG_TRACEPOINT_H

/* Programs count on LTTng's header to bring these. */
#include <assert.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

#include <lttng/lookback/arguments.h>
#include <lttng/lookback/levels.h>
#include <lttng/lookback/linking.h>
#include <lttng/lookback/lists.h>
#include <lttng/ust-api-compat.h>
#include <lttng/ust-compiler.h>
#include <lttng/ust-config.h>

/* NOLINTBEGIN(readability-identifier-naming) */

#define LTTNG_UST_TRACEPOINT_NAME_LEN_MAX 256
#define LTTNG_UST_STAP_PROBEV(...)

#define LTTNG_UST_TP_ARGS(...) (LOOKBACK_LTTNG_FLAT(__VA_ARGS__))
#define LTTNG_UST_TP_ENUM_VALUES(...) __VA_ARGS__

/* Each reading of a provider's header gives its own meaning to the macros that end in _PASS. */
#define LTTNG_UST_TP_FIELDS LOOKBACK_LTTNG_FIELDS_PASS
#define LTTNG_UST_TRACEPOINT_EVENT(provider, name, arguments, ...)                         \
  LOOKBACK_LTTNG_CLASS_PASS(provider, name, (LOOKBACK_LTTNG_BARE(arguments)), __VA_ARGS__) \
  LOOKBACK_LTTNG_EVENT_PASS(provider, name, provider, name, (LOOKBACK_LTTNG_BARE(arguments)))
#define LTTNG_UST_TRACEPOINT_EVENT_CLASS(provider, name, arguments, ...) \
  LOOKBACK_LTTNG_CLASS_PASS(provider, name, (LOOKBACK_LTTNG_BARE(arguments)), __VA_ARGS__)
#define LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(class_provider, class_name, provider, name, arguments) \
  LOOKBACK_LTTNG_EVENT_PASS(class_provider, class_name, provider, name,                            \
                            (LOOKBACK_LTTNG_BARE(arguments)))
#define LTTNG_UST_TRACEPOINT_ENUM(provider, name, ...) \
  LOOKBACK_LTTNG_ENUM_PASS(provider, name, __VA_ARGS__)
#define LTTNG_UST_TRACEPOINT_LOGLEVEL(provider, name, level) \
  LOOKBACK_LTTNG_LEVEL_PASS(provider, name, level)
#define LTTNG_UST_TRACEPOINT_MODEL_EMF_URI(provider, name, uri)

#ifdef LOOKBACK_DISABLE
#define lttng_ust_tracepoint_enabled(provider, name) 0
#else
#define lttng_ust_tracepoint_enabled(provider, name) \
  lookback_lttng_is_on(&LOOKBACK_LTTNG_NAME(tracepoint, provider, name))
#endif

/* The last argument says whether the switch has been looked at. */
#define lttng_ust_tracepoint(provider, ...) LOOKBACK_LTTNG_IF_ON(provider, __VA_ARGS__, 1)
#define lttng_ust_do_tracepoint(provider, ...) LOOKBACK_LTTNG_CALL(provider, __VA_ARGS__, 0)

#if LTTNG_UST_COMPAT_API(0)
#define TP_ARGS LTTNG_UST_TP_ARGS
#define TP_FIELDS LTTNG_UST_TP_FIELDS
#define TP_ENUM_VALUES LTTNG_UST_TP_ENUM_VALUES
#define TRACEPOINT_EVENT LTTNG_UST_TRACEPOINT_EVENT
#define TRACEPOINT_EVENT_CLASS LTTNG_UST_TRACEPOINT_EVENT_CLASS
#define TRACEPOINT_EVENT_INSTANCE(provider, class_name, name, arguments) \
  LOOKBACK_LTTNG_EVENT_PASS(provider, class_name, provider, name, (LOOKBACK_LTTNG_BARE(arguments)))
#define TRACEPOINT_ENUM LTTNG_UST_TRACEPOINT_ENUM
#define TRACEPOINT_LOGLEVEL LTTNG_UST_TRACEPOINT_LOGLEVEL
#define TRACEPOINT_MODEL_EMF_URI LTTNG_UST_TRACEPOINT_MODEL_EMF_URI
#define tracepoint(...) lttng_ust_tracepoint(__VA_ARGS__)
#define do_tracepoint(...) lttng_ust_do_tracepoint(__VA_ARGS__)
#define tracepoint_enabled(provider, name) lttng_ust_tracepoint_enabled(provider, name)
#endif

/* NOLINTEND(readability-identifier-naming) */

#define LOOKBACK_LTTNG_CALL(provider, name, ...) \
  LOOKBACK_LTTNG_NAME(call, provider, name)(LOOKBACK_LTTNG_TRIM(__VA_ARGS__))
#define LOOKBACK_LTTNG_IF_ON(provider, name, ...)       \
  do {                                                  \
    if (lttng_ust_tracepoint_enabled(provider, name)) { \
      LOOKBACK_LTTNG_CALL(provider, name, __VA_ARGS__); \
    }                                                   \
  } while (0)

#ifdef LOOKBACK_DISABLE

#define LOOKBACK_LTTNG_DECLARE(provider, name, arguments)                              \
  static LOOKBACK_DETAIL_INLINE void LOOKBACK_LTTNG_NAME(                              \
      call, provider, name)(LOOKBACK_LTTNG_PARAMETERS(arguments) int lookback_is_on) { \
    (void)lookback_is_on;                                                              \
  }

#else

/* The empty assembly prevents a tail call, which would hide the site from the `ip` context. */
#define LOOKBACK_LTTNG_DECLARE(provider, name, arguments)                                        \
  LOOKBACK_LTTNG_EXTERN struct lookback_lttng_v1_tracepoint LOOKBACK_LTTNG_NAME(tracepoint,      \
                                                                                provider, name); \
  static LOOKBACK_DETAIL_INLINE void LOOKBACK_LTTNG_NAME(                                        \
      call, provider, name)(LOOKBACK_LTTNG_PARAMETERS(arguments) int lookback_is_on) {           \
    typedef void (*lookback_probe)(LOOKBACK_LTTNG_TYPES(arguments) struct lookback_v1_site*);    \
    struct lookback_lttng_v1_event* const lookback_target =                                      \
        lookback_lttng_target(&LOOKBACK_LTTNG_NAME(tracepoint, provider, name), lookback_is_on); \
    if (!lookback_target) return;                                                                \
    LOOKBACK_LTTNG_REINTERPRET(lookback_probe, lookback_target->of_class->probe)                 \
    (LOOKBACK_LTTNG_NAMES(arguments) & lookback_target->site);                                   \
    __asm__ volatile("");                                                                        \
  }

#endif

#include <lttng/lookback/first_pass.h>

#endif

/* Outside the guard: a file may define the tracepoints of some providers and not of others. */
#undef LOOKBACK_LTTNG_DEFINE
#if defined(LOOKBACK_DISABLE) || \
    !(defined(LTTNG_UST_TRACEPOINT_DEFINE) || defined(TRACEPOINT_DEFINE))
#define LOOKBACK_LTTNG_DEFINE(provider, name, arguments)
#elif defined(LTTNG_UST_TRACEPOINT_PROBE_DYNAMIC_LINKAGE) || \
    defined(TRACEPOINT_PROBE_DYNAMIC_LINKAGE)
#include <lttng/lookback/late_tracepoints.h>
#define LOOKBACK_LTTNG_DEFINE LOOKBACK_LTTNG_DEFINE_LATE
#else
#define LOOKBACK_LTTNG_DEFINE LOOKBACK_LTTNG_DEFINE_LINKED
#endif
