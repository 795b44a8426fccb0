/* What a provider's header means when it is included as usual. No guard: this is restored after
 * the probes have been created. */
#undef LOOKBACK_LTTNG_ENUM_PASS
#undef LOOKBACK_LTTNG_FIELDS_PASS
#undef LOOKBACK_LTTNG_CLASS_PASS
#undef LOOKBACK_LTTNG_EVENT_PASS
#undef LOOKBACK_LTTNG_LEVEL_PASS

#define LOOKBACK_LTTNG_ENUM_PASS(...)
/* Dropped unexpanded: fields use __COUNTER__, and only create_probes.h turns off -Wpedantic. */
#define LOOKBACK_LTTNG_FIELDS_PASS(...)
#define LOOKBACK_LTTNG_CLASS_PASS(...)
#define LOOKBACK_LTTNG_EVENT_PASS(class_provider, class_name, provider, name, arguments) \
  LOOKBACK_LTTNG_DECLARE(provider, name, arguments)                                      \
  LOOKBACK_LTTNG_DEFINE(provider, name, arguments)
#define LOOKBACK_LTTNG_LEVEL_PASS(...)
