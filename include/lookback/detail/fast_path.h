/* The inline path of a call site, for C and C++: a record in the thread's own lane. */
#ifndef LOOKBACK_DETAIL_FAST_PATH_H
#define LOOKBACK_DETAIL_FAST_PATH_H

#include <lookback/detail/contract.h>
#include <lookback/detail/thread.h>

/* GCC's copies for single sites would be more code, and no faster. */
#ifdef __clang__
#define LOOKBACK_DETAIL_ONE_COPY noinline
#else
#define LOOKBACK_DETAIL_ONE_COPY noinline, noclone
#endif
/* Static, or the linker might pick the copy of a file that was built unoptimised or for another
 * CPU. */
#define LOOKBACK_DETAIL_APART \
  static __attribute__((LOOKBACK_DETAIL_ONE_COPY, no_instrument_function, unused))

/* ThreadSanitizer can't see the library hand a sub-buffer from one thread to the next, so under it
 * the library writes every record. */
#if defined(__SANITIZE_THREAD__) || !(defined(__x86_64__) || defined(__aarch64__))
#define LOOKBACK_DETAIL_NO_INLINE_PATH
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define LOOKBACK_DETAIL_NO_INLINE_PATH
#endif
#endif

enum { LOOKBACK_DETAIL_HEADER_SIZE = 6, LOOKBACK_DETAIL_LENGTH_SIZE = 4 };

static const uint32_t lookback_detail_unset __attribute__((unused)) = LOOKBACK_DETAIL_UNSET;

static LOOKBACK_DETAIL_INLINE uint64_t lookback_detail_ticks(void) {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
  /* Without the barrier the counter may be read long before the code in front of it has run. */
  uint64_t ticks;
  __asm__ volatile("isb\n\tmrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
#else
  return 0;
#endif
}

/* Pairs with: the store of the pointer in bind_site() [site]. */
static LOOKBACK_DETAIL_INLINE uint32_t lookback_detail_switch(const struct lookback_v1_site* site) {
  return __atomic_load_n(__atomic_load_n(&site->word, __ATOMIC_ACQUIRE), __ATOMIC_RELAXED);
}

static LOOKBACK_DETAIL_INLINE struct lookback_v1_part lookback_detail_scalar(uint64_t bits,
                                                                             uint32_t size) {
  struct lookback_v1_part part;
  part.as.bits = bits;
  part.size = size;
  part.unit = 0;
  return part;
}

/* `data` is null only for a null string. */
static LOOKBACK_DETAIL_INLINE struct lookback_v1_part lookback_detail_run(const void* data,
                                                                          size_t count,
                                                                          uint32_t unit) {
  const size_t most = 1U << 27; /* far above any field limit, and safe to multiply and add */
  struct lookback_v1_part part;
  part.as.data = data;
  part.size = LOOKBACK_DETAIL_CAST(uint32_t, count < most ? count : most) * unit;
  part.unit = unit;
  return part;
}

static LOOKBACK_DETAIL_INLINE struct lookback_v1_part lookback_detail_range(const void* data,
                                                                            size_t count,
                                                                            uint32_t unit) {
  return data ? lookback_detail_run(data, count, unit) : lookback_detail_run("", 0, unit);
}

static LOOKBACK_DETAIL_INLINE struct lookback_v1_part lookback_detail_c_string(const char* text) {
  return lookback_detail_run(text, text ? __builtin_strlen(text) : 0, 1);
}

/* The bytes of a part that depend on its value. A null string is made too long for this path. */
static LOOKBACK_DETAIL_INLINE size_t lookback_detail_varying(struct lookback_v1_part part) {
  if (part.unit == 0) return 0;
  return part.as.data ? part.size : 1U << 30;
}

static LOOKBACK_DETAIL_INLINE size_t lookback_detail_fixed(struct lookback_v1_part part) {
  return part.unit == 0 ? part.size : LOOKBACK_DETAIL_CAST(uint32_t, LOOKBACK_DETAIL_LENGTH_SIZE);
}

/* Volatile, or GCC would join two such stores through a vector register, which on some CPUs costs
 * more than all the rest of a record. */
struct __attribute__((packed, may_alias)) lookback_detail_32 {
  volatile uint32_t bits;
};
struct __attribute__((packed, may_alias)) lookback_detail_64 {
  volatile uint64_t bits;
};

static LOOKBACK_DETAIL_INLINE unsigned char* lookback_detail_store_bits(unsigned char* out,
                                                                        uint64_t bits,
                                                                        size_t size) {
  void* const place = out;
  if (size == 8) {
    LOOKBACK_DETAIL_CAST(struct lookback_detail_64*, place)->bits = bits;
  } else if (size == 4) {
    LOOKBACK_DETAIL_CAST(struct lookback_detail_32*, place)->bits =
        LOOKBACK_DETAIL_CAST(uint32_t, bits);
  } else {
    __builtin_memcpy(out, &bits, size);
  }
  return out + size;
}

static LOOKBACK_DETAIL_INLINE unsigned char* lookback_detail_store(unsigned char* out,
                                                                   struct lookback_v1_part part) {
  size_t size = part.size;
  if (part.unit == 0) return lookback_detail_store_bits(out, part.as.bits, size);
  out = lookback_detail_store_bits(out, size, LOOKBACK_DETAIL_LENGTH_SIZE);
  /* Knowing that the size is small, GCC would copy with `rep movs`, which is slow to start. */
  if (!__builtin_constant_p(size)) __asm__("" : "+r"(size));
  if (part.as.data) __builtin_memcpy(out, part.as.data, size);
  return out + part.size;
}

#ifndef LOOKBACK_DISABLE

static LOOKBACK_DETAIL_INLINE int lookback_detail_is_on(struct lookback_v1_site* site) {
  const uint32_t word = lookback_detail_switch(site);
  if (word == LOOKBACK_DETAIL_OFF) return 0;
  return LOOKBACK_DETAIL_RARELY(word == LOOKBACK_DETAIL_UNSET) ? lookback_v1_resolve(site) : 1;
}

struct lookback_detail_record {
  struct lookback_v1_cursor* cursor;
  uint64_t commit;
  unsigned char* out;
  uint64_t* published;
};

/* Only this thread and its signal handlers use a cursor, so ordering the compiler is enough. */
static LOOKBACK_DETAIL_INLINE void lookback_detail_set_state(struct lookback_v1_cursor* cursor,
                                                             uint8_t state) {
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  __atomic_store_n(&cursor->state, state, __ATOMIC_RELAXED);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* cursors[word >> 16 & 15], with one shift where compilers make two. */
static LOOKBACK_DETAIL_INLINE struct lookback_v1_cursor* lookback_detail_cursor(
    const struct lookback_v1_thread* thread, uint32_t word) {
  void* const first = thread->cursors;
  void* const cursor = LOOKBACK_DETAIL_CAST(char*, first) + (word >> 10 & 15 << 6);
  return LOOKBACK_DETAIL_CAST(struct lookback_v1_cursor*, cursor);
}

/* Writes a record's header and returns 1, or returns 0 if the library must do the job. */
static LOOKBACK_DETAIL_INLINE int lookback_detail_open_on(const struct lookback_v1_thread* thread,
                                                          int is_timed,
                                                          struct lookback_detail_record* record,
                                                          const struct lookback_v1_site* site,
                                                          size_t fixed, size_t varying) {
#ifdef LOOKBACK_DETAIL_NO_INLINE_PATH
  (void)thread, (void)is_timed, (void)record, (void)site, (void)fixed, (void)varying;
  return 0;
#else
  /* Read again after the arguments, which may have forked. */
  const uint32_t word = lookback_detail_switch(site);
  struct lookback_v1_cursor* const cursor = lookback_detail_cursor(thread, word);
  const size_t size = LOOKBACK_DETAIL_HEADER_SIZE + fixed + varying;
  uint64_t elapsed;
  if (LOOKBACK_DETAIL_RARELY(varying > word >> 20)) return 0;
  if (LOOKBACK_DETAIL_RARELY(cursor->state != LOOKBACK_DETAIL_OPEN)) return 0;
  lookback_detail_set_state(cursor, LOOKBACK_DETAIL_CLOSED);
  LOOKBACK_TEST_POINT("inline.closed");
  elapsed = is_timed ? lookback_detail_ticks() - cursor->base_ticks : 0;
  record->cursor = cursor;
  /* Read now: behind the record's stores, the load might have to wait for their addresses. */
  record->published = cursor->published;
  record->commit = cursor->commit + (1ULL << 32) + size;
  if (LOOKBACK_DETAIL_RARELY(elapsed >= cursor->window) ||
      LOOKBACK_DETAIL_RARELY(LOOKBACK_DETAIL_CAST(uint32_t, record->commit) > cursor->limit)) {
    lookback_detail_set_state(cursor, LOOKBACK_DETAIL_OPEN);
    return 0;
  }
  /* Counting back from the end needs one register less while the clock is read. */
  record->out = is_timed ? cursor->data + LOOKBACK_DETAIL_CAST(uint32_t, record->commit) - size
                         : cursor->data + LOOKBACK_DETAIL_CAST(uint32_t, cursor->commit);
  if (!is_timed && fixed >= 2) {
    /* One store, whose last two bytes the values replace. */
    lookback_detail_store_bits(record->out, word & 0xFFFF, 8);
  } else {
    lookback_detail_store_bits(lookback_detail_store_bits(record->out, word, 2), elapsed, 4);
  }
  record->out += LOOKBACK_DETAIL_HEADER_SIZE;
  LOOKBACK_TEST_POINT("inline.header_written");
  return 1;
#endif
}

static LOOKBACK_DETAIL_INLINE int lookback_detail_open_as(int is_timed,
                                                          struct lookback_detail_record* record,
                                                          const struct lookback_v1_site* site,
                                                          size_t fixed, size_t varying) {
  if (LOOKBACK_DETAIL_RARELY(!lookback_detail_has_thread())) return 0;
  return lookback_detail_open_on(lookback_detail_thread(), is_timed, record, site, fixed, varying);
}

static LOOKBACK_DETAIL_INLINE int lookback_detail_open(struct lookback_detail_record* record,
                                                       const struct lookback_v1_site* site,
                                                       size_t fixed, size_t varying) {
  return lookback_detail_open_as(1, record, site, fixed, varying);
}

/* Publishes the record. Pairs with: copy_own() [commit]. */
static LOOKBACK_DETAIL_INLINE void lookback_detail_close(
    const struct lookback_detail_record* record) {
  record->cursor->commit = record->commit;
  LOOKBACK_TEST_POINT("inline.written");
  __atomic_store_n(record->published, record->commit, __ATOMIC_RELEASE);
  LOOKBACK_TEST_POINT("inline.published");
  lookback_detail_set_state(record->cursor, LOOKBACK_DETAIL_OPEN);
}

#endif

#endif
