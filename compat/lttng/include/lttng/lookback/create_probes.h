/* Reads a provider's header five more times, to define its enumerations, its classes and events,
 * and two tables. No guard: a file may create several providers. */

#if defined(LTTNG_UST_TRACEPOINT_INCLUDE)
#define LOOKBACK_LTTNG_HEADER LTTNG_UST_TRACEPOINT_INCLUDE
#elif defined(TRACEPOINT_INCLUDE)
#define LOOKBACK_LTTNG_HEADER TRACEPOINT_INCLUDE
#elif defined(TRACEPOINT_INCLUDE_FILE)
#define LOOKBACK_LTTNG_HEADER LOOKBACK_LTTNG_QUOTE(TRACEPOINT_INCLUDE_FILE)
#else
#error "Lookback: a provider's header must define LTTNG_UST_TRACEPOINT_INCLUDE as its own name"
#endif

#if defined(LTTNG_UST_TRACEPOINT_PROVIDER) && \
    (defined(LTTNG_UST_TRACEPOINT_INCLUDE) || !defined(TRACEPOINT_PROVIDER))
#define LOOKBACK_LTTNG_PROVIDER LTTNG_UST_TRACEPOINT_PROVIDER
#elif defined(TRACEPOINT_PROVIDER)
#define LOOKBACK_LTTNG_PROVIDER TRACEPOINT_PROVIDER
#else
#error "Lookback: a provider's header must define LTTNG_UST_TRACEPOINT_PROVIDER"
#endif

/* Fields' expressions count on LTTng to bring these. */
#include <endian.h>
#include <errno.h>
#include <float.h>
#include <limits.h>
#include <pthread.h>

#define LOOKBACK_LTTNG_OWN(role) LOOKBACK_LTTNG_NAME(own, LOOKBACK_LTTNG_PROVIDER, role)
#define LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ
#define TRACEPOINT_HEADER_MULTI_READ

/* The field macros convert as C does, ask of any type whether it is signed, and use __COUNTER__.
 * The table of levels hides names on purpose. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wpedantic"
#pragma GCC diagnostic ignored "-Wcast-qual"
#pragma GCC diagnostic ignored "-Wredundant-decls"
#pragma GCC diagnostic ignored "-Wshadow"
#ifdef __cplusplus
#pragma GCC diagnostic ignored "-Wold-style-cast"
#pragma GCC diagnostic ignored "-Wzero-as-null-pointer-constant"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuseless-cast"
#endif
#endif

#include <lttng/lookback/field_names.h>
#include <lttng/lookback/provider.h>

/* NOLINTBEGIN(readability-duplicate-include) */

#undef LOOKBACK_LTTNG_EVENT_PASS
#define LOOKBACK_LTTNG_EVENT_PASS(...)
#undef LOOKBACK_LTTNG_ENUM_PASS
#define LOOKBACK_LTTNG_ENUM_PASS(provider, name, ...)                              \
  static const struct lookback_label LOOKBACK_LTTNG_NAME(labels, provider, name)[] \
      __attribute__((unused)) = {__VA_ARGS__{NULL, 0}};
#undef LOOKBACK_LTTNG_LEVEL_PASS
#define LOOKBACK_LTTNG_LEVEL_PASS(provider, name, level)                                           \
  LOOKBACK_LTTNG_EXTERN struct lookback_lttng_v1_event LOOKBACK_LTTNG_NAME(event, provider, name); \
  extern char LOOKBACK_LTTNG_NAME(exists, provider, name);
#include LOOKBACK_LTTNG_HEADER

__attribute__((no_instrument_function,
               unused)) static int LOOKBACK_LTTNG_OWN(resolve)(struct lookback_v1_site* site);

#undef LOOKBACK_LTTNG_ENUM_PASS
#define LOOKBACK_LTTNG_ENUM_PASS(...)
#undef LOOKBACK_LTTNG_LEVEL_PASS
#define LOOKBACK_LTTNG_LEVEL_PASS(...)
#undef LOOKBACK_LTTNG_FIELDS_PASS
#define LOOKBACK_LTTNG_FIELDS_PASS(...) __VA_ARGS__
#undef LOOKBACK_LTTNG_CLASS_PASS
#define LOOKBACK_LTTNG_CLASS_PASS LOOKBACK_LTTNG_CREATE_CLASS
#undef LOOKBACK_LTTNG_EVENT_PASS
#define LOOKBACK_LTTNG_EVENT_PASS(class_provider, class_name, provider, name, arguments)           \
  LOOKBACK_LTTNG_EXTERN const struct lookback_lttng_v1_class LOOKBACK_LTTNG_NAME(                  \
      class, class_provider, class_name);                                                          \
  LOOKBACK_LTTNG_EXTERN struct lookback_lttng_v1_event LOOKBACK_LTTNG_NAME(event, provider, name); \
  struct lookback_lttng_v1_event LOOKBACK_LTTNG_NAME(event, provider, name) = {                    \
      {&lookback_detail_unset, #provider ":" #name "\0", __FILE__, NULL, __LINE__,                 \
       LOOKBACK_KIND_EVENT, LOOKBACK_LEVEL_DEBUG, 0},                                              \
      &LOOKBACK_LTTNG_NAME(class, class_provider, class_name),                                     \
      LOOKBACK_LTTNG_OWN(resolve),                                                                 \
      LOOKBACK_LTTNG_SIGNATURE(arguments)};
#include LOOKBACK_LTTNG_HEADER

#undef LOOKBACK_LTTNG_CLASS_PASS
#define LOOKBACK_LTTNG_CLASS_PASS(...)
#undef LOOKBACK_LTTNG_EVENT_PASS
#define LOOKBACK_LTTNG_EVENT_PASS(class_provider, class_name, provider, name, arguments) \
  &LOOKBACK_LTTNG_NAME(event, provider, name),
static struct lookback_lttng_v1_event* const LOOKBACK_LTTNG_OWN(events)[] = {
#include LOOKBACK_LTTNG_HEADER
    NULL};

static struct lookback_lttng_v1_provider LOOKBACK_LTTNG_OWN(provider) = {
    LOOKBACK_LTTNG_QUOTE(LOOKBACK_LTTNG_PROVIDER), LOOKBACK_LTTNG_OWN(events),
    sizeof LOOKBACK_LTTNG_OWN(events) / sizeof(void*) - 1, 0};
static struct lookback_v1_module LOOKBACK_LTTNG_OWN(module);

/* LTTng ignores a level that names no event. Each level has declared a `char` above, and here each
 * event hides the name with an enumerator, so its size tells the compiler whether the event exists.
 */
__attribute__((no_instrument_function)) static void LOOKBACK_LTTNG_OWN(complete)(void) {
#undef LOOKBACK_LTTNG_EVENT_PASS
#define LOOKBACK_LTTNG_EVENT_PASS(class_provider, class_name, provider, name, arguments) \
  enum { LOOKBACK_LTTNG_NAME(exists, provider, name) = 0x10000 };
#include LOOKBACK_LTTNG_HEADER

#undef LOOKBACK_LTTNG_EVENT_PASS
#define LOOKBACK_LTTNG_EVENT_PASS(...)
#undef LOOKBACK_LTTNG_LEVEL_PASS
#define LOOKBACK_LTTNG_LEVEL_PASS(provider, name, level)  \
  {sizeof LOOKBACK_LTTNG_NAME(exists, provider, name) > 1 \
       ? &LOOKBACK_LTTNG_NAME(event, provider, name)      \
       : NULL,                                            \
   LOOKBACK_LTTNG_LEVEL(level)},
  static const struct lookback_lttng_level lookback_levels[] = {
#include LOOKBACK_LTTNG_HEADER
      {NULL, 0}};
  lookback_lttng_complete(&LOOKBACK_LTTNG_OWN(provider), lookback_levels,
                          sizeof lookback_levels / sizeof *lookback_levels - 1);
}

/* NOLINTEND(readability-duplicate-include) */

static int LOOKBACK_LTTNG_OWN(resolve)(struct lookback_v1_site* site) {
  LOOKBACK_LTTNG_OWN(complete)();
  return lookback_v1_resolve(site);
}

__attribute__((constructor(101), no_instrument_function)) static void LOOKBACK_LTTNG_OWN(load)(
    void) {
  static int32_t table[sizeof LOOKBACK_LTTNG_OWN(events) / sizeof(void*)];
  struct lookback_lttng_v1_provider* const provider = &LOOKBACK_LTTNG_OWN(provider);
  LOOKBACK_LTTNG_LEAVE_NOTE(LOOKBACK_LTTNG_PROVIDER_NOTE, LOOKBACK_LTTNG_OWN(provider));
  LOOKBACK_LTTNG_OWN(complete)();
  lookback_lttng_list(provider, table, &LOOKBACK_LTTNG_OWN(module));
  lookback_lttng_each_note(LOOKBACK_LTTNG_LATE_NOTE, lookback_lttng_attach_list, provider);
}

__attribute__((destructor(101), no_instrument_function)) static void LOOKBACK_LTTNG_OWN(unload)(
    void) {
  struct lookback_lttng_v1_provider* const provider = &LOOKBACK_LTTNG_OWN(provider);
  if (provider->is_attached) {
    lookback_lttng_each_note(LOOKBACK_LTTNG_LATE_NOTE, lookback_lttng_detach_list, provider);
  }
  lookback_v1_remove_module(&LOOKBACK_LTTNG_OWN(module));
}

#pragma GCC diagnostic pop

#undef LOOKBACK_LTTNG_HEADER
#undef LOOKBACK_LTTNG_PROVIDER
#undef LOOKBACK_LTTNG_OWN
#undef LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ
#undef TRACEPOINT_HEADER_MULTI_READ

#include <lttng/lookback/first_pass.h>
