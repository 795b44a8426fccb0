/* What a provider does when it is loaded and unloaded. */
#ifndef LOOKBACK_LTTNG_PROVIDER_H
#define LOOKBACK_LTTNG_PROVIDER_H

#include <lttng/lookback/notes.h>

struct lookback_lttng_level {
  struct lookback_lttng_v1_event* event; /* null if the provider has no event of that name */
  uint8_t level;
};

/* Fills in what the compiler can't: a level is named after its event, and a class may be in another
 * file. Each first call runs it too, since that may come before any constructor. After the first
 * run it stores nothing. */
LOOKBACK_LTTNG_HELPER void lookback_lttng_complete(
    const struct lookback_lttng_v1_provider* provider, const struct lookback_lttng_level* levels,
    size_t count) {
  size_t at;
  for (at = 0; at < count; ++at) {
    struct lookback_lttng_v1_event* const event = levels[at].event;
    if (event && event->site.level != levels[at].level) event->site.level = levels[at].level;
  }
  for (at = 0; at < provider->count; ++at) {
    struct lookback_lttng_v1_event* const event = provider->events[at];
    if (event->site.types) continue;
    event->site.count = event->of_class->count;
    event->site.types = event->of_class->types;
  }
}

/* Lets `lookback list` show events that were never reached. `table` has room for all. */
LOOKBACK_LTTNG_HELPER void lookback_lttng_list(const struct lookback_lttng_v1_provider* provider,
                                               int32_t* table, struct lookback_v1_module* module) {
  size_t at;
  module->begin = table;
  for (at = 0; at < provider->count; ++at) {
    const intptr_t distance = (intptr_t)&provider->events[at]->site - (intptr_t)table;
    /* One that is further away is another module's event of the same name, and listed there. */
    if (distance == (int32_t)distance) *table++ = (int32_t)distance;
  }
  module->end = table;
  lookback_v1_add_module(module);
}

LOOKBACK_LTTNG_HELPER void lookback_lttng_attach_list(void* list, void* provider) {
  const struct lookback_lttng_v1_late* late = *(struct lookback_lttng_v1_late**)list;
  for (; late; late = late->next) {
    lookback_lttng_attach(late, (struct lookback_lttng_v1_provider*)provider);
  }
}

LOOKBACK_LTTNG_HELPER void lookback_lttng_detach_list(void* list, void* user) {
  const struct lookback_lttng_v1_provider* const provider =
      (struct lookback_lttng_v1_provider*)user;
  const struct lookback_lttng_v1_late* late = *(struct lookback_lttng_v1_late**)list;
  size_t at;
  for (; late; late = late->next) {
    for (at = 0; at < provider->count; ++at) {
      if (lookback_lttng_event_of(late->point) != provider->events[at]) continue;
      __atomic_store_n(&late->point->event, (struct lookback_lttng_v1_event*)0, __ATOMIC_RELAXED);
    }
  }
}

#endif
