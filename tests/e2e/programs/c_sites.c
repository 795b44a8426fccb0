/* Every macro and type of field, from C. */
#include <stdbool.h>

#include <lookback/lookback.h>

void record_from_c(void);
void record_untimed_from_c(uint64_t n);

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
