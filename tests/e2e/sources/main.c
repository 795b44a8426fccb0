#include <setjmp.h>

#include <lookback/lookback.h>

void record_from_c(void);

static jmp_buf landing;

static void beside_setjmp(void) {
  LOOKBACK_SPAN_AT(trace, "span", "n", 1);
  if (setjmp(landing) == 0) longjmp(landing, 1);
}

int main(void) {
  struct lookback_options options = {0};
  options.struct_size = sizeof options;
  lookback_start(&options);
  record_from_c();
  beside_setjmp();
  return 0;
}
