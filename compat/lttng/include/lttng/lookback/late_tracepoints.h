/* Tracepoints defined with PROBE_DYNAMIC_LINKAGE, which are off until their provider is loaded. */
#ifndef LOOKBACK_LTTNG_LATE_TRACEPOINTS_H
#define LOOKBACK_LTTNG_LATE_TRACEPOINTS_H

#include <lttng/lookback/notes.h>

static struct lookback_lttng_v1_late* lookback_lttng_late_list;

struct lookback_lttng_wanted {
  const char* name;
  struct lookback_lttng_v1_provider* provider;
};

LOOKBACK_LTTNG_HELPER void lookback_lttng_match_provider(void* found, void* user) {
  struct lookback_lttng_v1_provider* const provider =
      LOOKBACK_DETAIL_CAST(struct lookback_lttng_v1_provider*, found);
  struct lookback_lttng_wanted* const wanted =
      LOOKBACK_DETAIL_CAST(struct lookback_lttng_wanted*, user);
  if (!wanted->provider && strcmp(provider->name, wanted->name) == 0) wanted->provider = provider;
}

/* Not inlined, so that the file has one note. Its constructors run in a row, and so one search
 * serves all the tracepoints of a provider. */
__attribute__((noinline, no_instrument_function, unused)) static void lookback_lttng_add_late(
    struct lookback_lttng_v1_late* late) {
  static struct lookback_lttng_wanted last;
  LOOKBACK_LTTNG_LEAVE_NOTE(LOOKBACK_LTTNG_LATE_NOTE, lookback_lttng_late_list);
  late->next = lookback_lttng_late_list;
  lookback_lttng_late_list = late;
  if (!last.name || strcmp(last.name, late->provider) != 0) {
    last.name = late->provider;
    last.provider = LOOKBACK_DETAIL_NULL;
    lookback_lttng_each_note(LOOKBACK_LTTNG_PROVIDER_NOTE, lookback_lttng_match_provider, &last);
  }
  if (last.provider) lookback_lttng_attach(late, last.provider);
}

/* The priority puts it before the module's own constructors, which may have tracepoints. */
#define LOOKBACK_LTTNG_DEFINE_LATE(provider, name, arguments)                                \
  __attribute__((weak)) struct lookback_lttng_v1_tracepoint LOOKBACK_LTTNG_NAME(             \
      tracepoint, provider, name) = {LOOKBACK_DETAIL_NULL};                                  \
  __attribute__((constructor(101), no_instrument_function)) static void LOOKBACK_LTTNG_NAME( \
      late, provider, name)(void) {                                                          \
    static struct lookback_lttng_v1_late lookback_late = {                                   \
        &LOOKBACK_LTTNG_NAME(tracepoint, provider, name), #provider, #provider ":" #name,    \
        LOOKBACK_LTTNG_SIGNATURE(arguments), LOOKBACK_DETAIL_NULL};                          \
    lookback_lttng_add_late(&lookback_late);                                                 \
  }

#endif
