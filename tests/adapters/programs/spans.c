/* Spans and messages through the plain functions. Its status is the line of a check that failed. */
#include <errno.h>

#include <lookback/lookback.h>

#define CHECK(condition) \
  if (!(condition)) return __LINE__

int main(void) {
  const struct lookback_field fields[] = {
      {.struct_size = sizeof fields[0], .key = "n", .type = LOOKBACK_TYPE_U16},
      {.struct_size = sizeof fields[0], .key = "text", .type = LOOKBACK_TYPE_TEXT}};
  struct lookback_definition definition = {.struct_size = sizeof definition,
                                           .name = "outer",
                                           .kind = LOOKBACK_KIND_SPAN,
                                           .level = LOOKBACK_LEVEL_INFO,
                                           .fields = fields,
                                           .field_count = 2};
  struct lookback_event* outer = NULL;
  struct lookback_event* off = NULL;
  CHECK(lookback_define(&definition, &outer) == 0);
  definition.level = LOOKBACK_LEVEL_TRACE;
  CHECK(lookback_define(&definition, &off) == 0);

  uint32_t span = 0;
  for (uint16_t n = 0; n < 3; ++n) {
    const struct lookback_value values[] = {{&n, sizeof n},
                                            {n == 2 ? NULL : "abc", n == 2 ? 0 : 3}};
    CHECK(lookback_begin_span(off, values, 2, &span) == 0 && span == 0);
    CHECK(lookback_end_span(off, span) == 0);
    CHECK(lookback_begin_span(outer, values, 1, &span) == EINVAL && span == 0);
    CHECK(lookback_emit(outer, values, 2) == EINVAL);
    CHECK(lookback_begin_span(outer, values, 2, &span) == 0 && span != 0);
    { LOOKBACK_SPAN("inner"); }
    CHECK(lookback_end_span(outer, span) == 0);
  }
  const struct lookback_value too_wide[] = {{&span, sizeof span}, {"", 0}};
  CHECK(lookback_begin_span(outer, too_wide, 2, &span) == EINVAL);
  CHECK(lookback_begin_span(NULL, NULL, 0, &span) == EINVAL);
  CHECK(lookback_log(NULL) == EINVAL);
  CHECK(lookback_log(&(struct lookback_message){.struct_size = sizeof(struct lookback_message),
                                                .level = 5}) == EINVAL);
  return 0;
}
