/* The only file that is instrumented. */
#include <stdint.h>

void bench_call(void) { __asm__ volatile(""); }

/* One block and one taken branch for each turn. */
void bench_blocks(uint32_t turns) {
#pragma GCC unroll 1
  do {
    __asm__ volatile("");
  } while (--turns != 0);
}
