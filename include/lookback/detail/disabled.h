/* With LOOKBACK_DISABLE each function does nothing, so that no library is needed. */
#ifndef LOOKBACK_DETAIL_DISABLED_H
#define LOOKBACK_DETAIL_DISABLED_H

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

LOOKBACK_API int lookback_start(const struct lookback_options* options) LOOKBACK_NOEXCEPT {
  return 0;
}
LOOKBACK_API int lookback_snapshot(const char* path) LOOKBACK_NOEXCEPT { return 0; }
LOOKBACK_API int lookback_define(const struct lookback_definition* definition,
                                 struct lookback_event** event) LOOKBACK_NOEXCEPT {
  __builtin_memset(event, 0, sizeof *event);
  return 0;
}
LOOKBACK_API int lookback_is_enabled(struct lookback_event* event) LOOKBACK_NOEXCEPT { return 0; }
LOOKBACK_API int lookback_emit(struct lookback_event* event, const struct lookback_value* values,
                               size_t count) LOOKBACK_NOEXCEPT {
  return 0;
}
LOOKBACK_API int lookback_emit_at(struct lookback_event* event, int64_t time_ns,
                                  const struct lookback_value* values,
                                  size_t count) LOOKBACK_NOEXCEPT {
  return 0;
}
LOOKBACK_API int lookback_begin_span(struct lookback_event* event,
                                     const struct lookback_value* values, size_t count,
                                     uint32_t* span) LOOKBACK_NOEXCEPT {
  *span = 0;
  return 0;
}
LOOKBACK_API int lookback_end_span(struct lookback_event* event, uint32_t span) LOOKBACK_NOEXCEPT {
  return 0;
}
LOOKBACK_API int lookback_reserve(struct lookback_event* event, struct lookback_slot* slots,
                                  size_t count,
                                  struct lookback_reservation* reservation) LOOKBACK_NOEXCEPT {
  return 0;
}
LOOKBACK_API int lookback_commit(struct lookback_reservation* reservation) LOOKBACK_NOEXCEPT {
  return 0;
}
LOOKBACK_API int lookback_add_context(const struct lookback_context* context) LOOKBACK_NOEXCEPT {
  return 0;
}
LOOKBACK_API int lookback_create_task(struct lookback_task** task) LOOKBACK_NOEXCEPT {
  __builtin_memset(task, 0, sizeof *task);
  return 0;
}
LOOKBACK_API struct lookback_task* lookback_switch_task(struct lookback_task* task)
    LOOKBACK_NOEXCEPT {
  return task;
}
LOOKBACK_API void lookback_destroy_task(struct lookback_task* task) LOOKBACK_NOEXCEPT {}
LOOKBACK_API struct lookback_trace_header lookback_traceparent(void) LOOKBACK_NOEXCEPT {
  const struct lookback_trace_header none = {{0}};
  return none;
}
LOOKBACK_API int lookback_vprintf(enum lookback_level level, const char* format,
                                  va_list arguments) LOOKBACK_NOEXCEPT {
  return 0;
}
LOOKBACK_API int lookback_log(const struct lookback_message* message) LOOKBACK_NOEXCEPT {
  return 0;
}

#pragma GCC diagnostic pop

#endif
