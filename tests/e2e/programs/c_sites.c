/* Every macro and type of field, from C. */
#include <stdbool.h>

#include <lookback/lookback.h>

void record_from_c(void);
void record_untimed_from_c(uint64_t n);
void record_shapes_from_c(void);

void record_from_c(void) {
  const struct {
    unsigned three : 3;
    int signed_four : 4;
  } bits = {5, -3};
  const short numbers[] = {-1, 2};
  const char* const none = NULL;
  const bool yes = true;
  char name[8] = "array";

  LOOKBACK_EVENT("numbers", "u8", (uint8_t)255, "i16", (int16_t)-2, "u64", UINT64_MAX, "i64",
                 INT64_MIN, "f32", 0.5F, "f64", 0.1, "yes", yes, "wrapped", LOOKBACK_BOOL(2 > 3),
                 "three", bits.three, "four", bits.signed_four);
  LOOKBACK_EVENT("others", "text", "abc", "null", none, "name", name, "part",
                 LOOKBACK_TEXT("abcdef", 2), "bytes", LOOKBACK_BYTES("\1\2", 2), "array",
                 LOOKBACK_ARRAY(numbers, 2), "time", LOOKBACK_NANOSECONDS(9), "pointer",
                 (void*)0x10);
  {
    LOOKBACK_CONTEXT("tenant", "acme");
    LOOKBACK_SPAN("span", "n", 1);
    LOOKBACK_COUNTER("counter", 3);
  }
  LOOKBACK_BEGIN("request", 7, "path", "/");
  LOOKBACK_END("request", 7);
  LOOKBACK_LOG(warn, "{} of {:x}", 1, 255);
  LOOKBACK_PRINTF(error, "%d of %s", 1, "two");
  LOOKBACK_EVENT_AT(trace, "off");
}

void record_untimed_from_c(uint64_t n) {
  LOOKBACK_UNTIMED("step", "n", n);
  LOOKBACK_UNTIMED_AT(trace, "off");
}

/* The name of each site gives the sizes of its numbers. */
#define THEN_ONE(name, ...)                  \
  LOOKBACK_EVENT(name "4", __VA_ARGS__, -4); \
  LOOKBACK_EVENT(name "8", __VA_ARGS__, INT64_C(-8000000000))
#define THEN_TWO(name, key, ...)            \
  THEN_ONE(name "4", __VA_ARGS__, -4, key); \
  THEN_ONE(name "8", __VA_ARGS__, INT64_C(-8000000000), key)
#define THEN_THREE(name, key, last, ...)          \
  THEN_TWO(name "4", last, __VA_ARGS__, -4, key); \
  THEN_TWO(name "8", last, __VA_ARGS__, INT64_C(-8000000000), key)

void record_shapes_from_c(void) {
  LOOKBACK_EVENT("shape.");
  THEN_ONE("shape.", "a");
  THEN_TWO("shape.", "b", "a");
  THEN_THREE("shape.", "b", "c", "a");
  THEN_THREE("shape.4", "c", "d", "a", -4, "b");
  THEN_THREE("shape.8", "c", "d", "a", INT64_C(-8000000000), "b");
  LOOKBACK_BEGIN("led", UINT64_MAX, "a", 0.5F, "b", 0.1, "c", (void*)0x10);
  LOOKBACK_SPAN("numbered", "a", LOOKBACK_NANOSECONDS(9), "b", UINT32_MAX, "c", -4);
}
