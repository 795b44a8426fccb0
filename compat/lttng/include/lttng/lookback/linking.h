/* What a call site knows about a provider. A program that loads its providers at run time links no
 * library, so nothing here refers to one.
 *
 * Programs and providers are built apart: a change to a struct takes new `v2` names. */
#ifndef LOOKBACK_LTTNG_LINKING_H
#define LOOKBACK_LTTNG_LINKING_H

#include <lookback/detail/fast_path.h>
#include <lttng/lookback/arguments.h>

#define LOOKBACK_LTTNG_VISIBLE __attribute__((visibility("default")))
#define LOOKBACK_LTTNG_HELPER static inline __attribute__((no_instrument_function, unused))

#ifdef __cplusplus
#define LOOKBACK_LTTNG_EXTERN extern "C" LOOKBACK_LTTNG_VISIBLE
#define LOOKBACK_LTTNG_REINTERPRET(type, value) reinterpret_cast<type>(value)
#else
#define LOOKBACK_LTTNG_EXTERN extern LOOKBACK_LTTNG_VISIBLE
#define LOOKBACK_LTTNG_REINTERPRET(type, value) ((type)(value))
#endif

struct lookback_lttng_v1_class {
  void (*probe)(void); /* takes the tracepoint's arguments, then the site */
  const struct lookback_v1_type* types;
  uint8_t count;
};

struct lookback_lttng_v1_event {
  struct lookback_v1_site site;
  const struct lookback_lttng_v1_class* of_class;
  /* Completes the site, then does as lookback_v1_resolve. */
  int (*resolve)(struct lookback_v1_site* site);
  const char* signature; /* the types of the arguments, as they were spelled */
};

struct lookback_lttng_v1_tracepoint {
  struct lookback_lttng_v1_event* event; /* null while its provider isn't loaded */
};

/* Pairs with: lookback_lttng_attach() [event]. */
static LOOKBACK_DETAIL_INLINE struct lookback_lttng_v1_event* lookback_lttng_event_of(
    const struct lookback_lttng_v1_tracepoint* point) {
  return __atomic_load_n(&point->event, __ATOMIC_ACQUIRE);
}

static LOOKBACK_DETAIL_INLINE int lookback_lttng_is_on(
    const struct lookback_lttng_v1_tracepoint* point) {
  struct lookback_lttng_v1_event* const event = lookback_lttng_event_of(point);
  uint32_t word;
  if (!event) return 0;
  word = lookback_detail_switch(&event->site);
  if (word == LOOKBACK_DETAIL_OFF) return 0;
  return LOOKBACK_DETAIL_RARELY(word == LOOKBACK_DETAIL_UNSET) ? event->resolve(&event->site) : 1;
}

/* The event whose probe is to be called, if any. */
static LOOKBACK_DETAIL_INLINE struct lookback_lttng_v1_event* lookback_lttng_target(
    const struct lookback_lttng_v1_tracepoint* point, int is_on) {
  return is_on || lookback_lttng_is_on(point) ? lookback_lttng_event_of(point)
                                              : LOOKBACK_DETAIL_NULL;
}

/* Weak, so that more than one file may define it. The reference to the event draws the provider
 * out of a static library. */
#define LOOKBACK_LTTNG_DEFINE_LINKED(provider, name, arguments)                                    \
  LOOKBACK_LTTNG_EXTERN struct lookback_lttng_v1_event LOOKBACK_LTTNG_NAME(event, provider, name); \
  __attribute__((weak)) struct lookback_lttng_v1_tracepoint LOOKBACK_LTTNG_NAME(                   \
      tracepoint, provider, name) = {&LOOKBACK_LTTNG_NAME(event, provider, name)};

#endif
