/* What C has in place of templates: a copy of the fast path for each shape of up to four numbers. A
 * file's sites share them, and so are small and quick to compile. Any other site has its own copy,
 * since a loop over its values would cost a third more. */
#ifndef LOOKBACK_DETAIL_NUMBERS_H
#define LOOKBACK_DETAIL_NUMBERS_H

#include <lookback/detail/fast_path.h>

#ifndef LOOKBACK_DISABLE

static LOOKBACK_DETAIL_INLINE int lookback_detail_write_numbers(struct lookback_v1_site* site,
                                                                uint64_t a, uint64_t b, uint64_t c,
                                                                uint64_t d, unsigned shape) {
  const uint32_t size_a = LOOKBACK_DETAIL_SIZE_IN(shape, 0);
  const uint32_t size_b = LOOKBACK_DETAIL_SIZE_IN(shape, 1);
  const uint32_t size_c = LOOKBACK_DETAIL_SIZE_IN(shape, 2);
  const uint32_t size_d = LOOKBACK_DETAIL_SIZE_IN(shape, 3);
  struct lookback_detail_record record;
  if (LOOKBACK_DETAIL_RARELY(
          !lookback_detail_open_as(1, &record, site, size_a + size_b + size_c + size_d, 0))) {
    /* Zeros, so that no register is kept for a number that is missing. */
    return lookback_v1_write_numbers(site, size_a ? a : 0, size_b ? b : 0, size_c ? c : 0,
                                     size_d ? d : 0, shape, __builtin_return_address(0));
  }
  record.out = lookback_detail_store_bits(record.out, a, size_a);
  record.out = lookback_detail_store_bits(record.out, b, size_b);
  record.out = lookback_detail_store_bits(record.out, c, size_c);
  lookback_detail_store_bits(record.out, d, size_d);
  lookback_detail_close(&record);
  return 1;
}

/* clang-format off */
#define LOOKBACK_DETAIL_SHAPES(f)                                                              \
  f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) f(14) f(15) f(16) f(17) \
  f(18) f(19) f(20) f(21) f(22) f(23) f(24) f(25) f(26) f(27) f(28) f(29) f(30) f(31)

#define LOOKBACK_DETAIL_DEFINE_WRITER(shape)                                                   \
  LOOKBACK_DETAIL_APART __attribute__((aligned(64))) int lookback_detail_write_shape_##shape(  \
      struct lookback_v1_site* site, uint64_t a, uint64_t b, uint64_t c, uint64_t d) {         \
    return lookback_detail_write_numbers(site, a, b, c, d, shape);                             \
  }
#define LOOKBACK_DETAIL_WRITER_CASE(shape) char(*)[shape]: lookback_detail_write_shape_##shape,

/* Without optimisation GCC would compile them all, used or not. */
#ifdef __OPTIMIZE__
LOOKBACK_DETAIL_SHAPES(LOOKBACK_DETAIL_DEFINE_WRITER)
#define LOOKBACK_DETAIL_HAS_WRITERS 1
#define LOOKBACK_DETAIL_WRITER(shape) _Generic((char(*)[shape])0,                              \
  LOOKBACK_DETAIL_SHAPES(LOOKBACK_DETAIL_WRITER_CASE) default: lookback_detail_write_shape_1)
#else
#define LOOKBACK_DETAIL_HAS_WRITERS 0
#define LOOKBACK_DETAIL_WRITER(shape) LOOKBACK_DETAIL_NO_WRITER
#define LOOKBACK_DETAIL_NO_WRITER(...) 0
#endif
/* clang-format on */

#endif

#endif
