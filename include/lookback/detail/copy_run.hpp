// Copies text and bytes into a record.
#pragma once

#include <cstddef>

#include <lookback/detail/thread.h>

namespace lookback::detail {

// `size` is from kWidth to twice that.
template <std::size_t kWidth>
LOOKBACK_DETAIL_INLINE void copy_ends(unsigned char* to, const unsigned char* from,
                                      std::size_t size) {
  __builtin_memcpy(to, from, kWidth);
  __builtin_memcpy(to + size - kWidth, from + size - kWidth, kWidth);
}

// A call of memcpy would make every record pay for saving registers, and most values are short.
LOOKBACK_DETAIL_INLINE void copy_run(unsigned char* to, const unsigned char* from,
                                     std::size_t size) {
  if (size > 32) {
    for (std::size_t at = 0; at + 32 < size; at += 32) {
      __builtin_memcpy(to + at, from + at, 32);
      __asm__("" : "+r"(at));  // or the compiler would make the call after all
    }
    __builtin_memcpy(to + size - 32, from + size - 32, 32);
  } else if (size >= 16) {
    copy_ends<16>(to, from, size);
  } else if (size >= 8) {
    copy_ends<8>(to, from, size);
  } else if (size >= 4) {
    copy_ends<4>(to, from, size);
  } else if (size != 0) {
    copy_ends<1>(to, from, size);
    to[size / 2] = from[size / 2];
  }
}

}  // namespace lookback::detail
