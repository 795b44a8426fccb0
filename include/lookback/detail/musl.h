/* What a program needs in order to link the static library with musl.
 *
 * The library and GCC's unwinder call _dl_find_object if they were built for glibc, as they are
 * behind musl-gcc. Only the program's own files know which C library it will get, so the stand-in
 * is here. It finds nothing, which both callers allow for. */
#ifndef LOOKBACK_DETAIL_MUSL_H
#define LOOKBACK_DETAIL_MUSL_H

#include <stdint.h>

#if !defined(__GLIBC__) && !defined(LOOKBACK_DISABLE)
int lookback_detail_find_object(void* address, void* found) __asm__("_dl_find_object");
__attribute__((weak, visibility("hidden"), used, no_instrument_function)) int
lookback_detail_find_object(void* address, void* found) {
  (void)address, (void)found;
  return -1;
}
#endif

#endif
