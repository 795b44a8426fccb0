#pragma once

// A function with this is compiled for several widths of vector, and the loader picks the widest
// that the CPU has. It picks before a sanitizer is ready.
#if defined(__x86_64__) && defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 12 && \
    !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define LOOKBACK_WIDEST_VECTORS \
  [[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")]]
#else
#define LOOKBACK_WIDEST_VECTORS
#endif
