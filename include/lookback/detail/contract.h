/* All that code compiled into a program knows about the library. It is no interface for users.
 *
 * Programs keep this code for good, so nothing here may change: a new contract takes new `v2`
 * symbols beside these. */
#ifndef LOOKBACK_DETAIL_CONTRACT_H
#define LOOKBACK_DETAIL_CONTRACT_H

#include <lookback/api.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || __SIZEOF_POINTER__ != 8
#error "Lookback needs a 64-bit little-endian machine"
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Kinds and codes that only the macros use. They continue those of api.h. */
enum {
  LOOKBACK_DETAIL_SPAN_BEGIN = 5, /* a uint32_t number comes before the values */
  LOOKBACK_DETAIL_SPAN_END = 6,   /* likewise */
  LOOKBACK_DETAIL_PRINTF = 7,
  LOOKBACK_DETAIL_PRINTF_DYNAMIC = 8,
  LOOKBACK_DETAIL_CONTEXT = 9,
  LOOKBACK_DETAIL_UNTIMED = 10, /* an event whose ticks may be 0 */
  LOOKBACK_DETAIL_STRUCT = 17
};

enum {
  LOOKBACK_DETAIL_HEX = 1,
  /* `text` is a compiler's spelling of the enumeration's values from 0 up. */
  LOOKBACK_DETAIL_SPELLED = 2,
  /* Only filters see the value. Such a site calls lookback_v1_write_some. */
  LOOKBACK_DETAIL_UNWRITTEN = 4,
  /* An array of `count` elements, or of as many as the field before it says. */
  LOOKBACK_DETAIL_FIXED = 8,
  LOOKBACK_DETAIL_COUNTED = 16,
  /* `text` is the key, and the site's text has none. */
  LOOKBACK_DETAIL_KEYED = 32,
  /* Labels come in pairs: the name and the first value, then no name and the last value. If the
   * second has a name too, the label is for the value after those of the pair before. */
  LOOKBACK_DETAIL_RANGES = 64,
  /* Some values come as text or null instead. Not for a member of a structure. */
  LOOKBACK_DETAIL_OR_TEXT = 128,
  LOOKBACK_DETAIL_WIDE = 256 /* text that was not made of char */
};

struct lookback_v1_type {
  uint8_t code;
  uint8_t element;
  uint16_t flags;
  uint32_t count;   /* of members or labels */
  const char* text; /* the media type of bytes */
  const char* const* keys;
  const struct lookback_v1_type* members;
  const struct lookback_label* labels;
};

/* A site's switch is a word in the buffer file, which the command sets.
 *
 *   31          20 19    16 15           0
 *  | inline limit | cursor |   type id    |   cursor 0 is never open: it leads to the library
 */
enum { LOOKBACK_DETAIL_UNSET = 0, LOOKBACK_DETAIL_OFF = 1 };

struct lookback_v1_site {
  const uint32_t* word;
  const char* text; /* the name, the format and each key, all ended by NUL */
  const char* file;
  const struct lookback_v1_type* types;
  uint32_t line;
  uint8_t kind;
  uint8_t level;
  uint8_t count;
};

/* In a site's line: `text` is only the name, and the rest of it follows the NUL of `file`. */
enum { LOOKBACK_DETAIL_NAMED_APART = 1 << 30 };

enum { LOOKBACK_DETAIL_MAX_PARTS = 128 };

/* In a part's unit: the elements are big-endian. Only the library stores such a part. */
enum { LOOKBACK_DETAIL_SWAPPED = 0x100 };

/* Likewise, but only for the v2 functions. */
enum {
  LOOKBACK_DETAIL_GATHERED = 0x200, /* the data is a lookback_v2_source, or null */
  LOOKBACK_DETAIL_AS_TEXT = 0x400   /* the part is text, whatever its field's type says */
};

struct lookback_v2_source {
  /* Writes up to `capacity` bytes and returns how many. If `out` is null it only counts them. */
  size_t (*gather)(const void* content, void* out, size_t capacity);
  const void* content;
};

/* One value on its way to the library. A structure has a part for each member. */
struct lookback_v1_part {
  union {
    uint64_t bits;    /* if unit is 0 */
    const void* data; /* null only for a null string */
  } as;
  uint32_t size;
  uint32_t unit; /* the size of one element of text, bytes or an array */
};

/* A shape stands for a few numbers of 4 or 8 bytes. From the lowest, it has a bit for each that is
 * set for 8 bytes, and then a 1. Past the last number, the size is 0. */
enum { LOOKBACK_DETAIL_MAX_NUMBERS = 4 };
#define LOOKBACK_DETAIL_SIZE_IN(shape, index) \
  ((shape) >> (index) < 2 ? 0 : ((shape) >> (index)) % 2 * 4 + 4)

enum { LOOKBACK_DETAIL_CLOSED = 0, LOOKBACK_DETAIL_OPEN = 1 };

/* A thread's place in its own lane of one channel. */
struct __attribute__((aligned(64))) lookback_v1_cursor {
  uint8_t state;   /* closed while a record is written, which sends nested writers elsewhere */
  uint32_t limit;  /* in bytes */
  uint64_t commit; /* records << 32 | bytes */
  uint64_t base_ticks;
  uint64_t window; /* ticks after base_ticks that a record can express */
  unsigned char* data;
  uint64_t* published;
};

struct lookback_v1_thread {
  struct lookback_v1_cursor* cursors;
  uint32_t spans; /* odd, so that a span's number is never 0 */
};

/* The table of sites of one program or shared library: offsets from each entry to its site. */
struct lookback_v1_module {
  const int32_t* begin;
  const int32_t* end;
  uint32_t users;
};

/* What the end of a LOOKBACK_TRACE needs. */
struct lookback_v2_trace {
  uint64_t mark;
  uint64_t span;
};

#ifndef LOOKBACK_DISABLE

/* Called for each record of some sites, and so without a jump through the PLT. */
#if __has_attribute(noplt)
#define LOOKBACK_DETAIL_HOT LOOKBACK_API __attribute__((noplt))
#else
#define LOOKBACK_DETAIL_HOT LOOKBACK_API
#endif

#if defined(__aarch64__) ||                                                 \
    (defined(__x86_64__) && defined(__clang__) && __clang_major__ >= 12) || \
    (defined(__x86_64__) && __GNUC__ >= 11)
#define LOOKBACK_DETAIL_HAS_THREAD_POINTER
#endif

/* See thread.h. Only with glibc can a shared library that is loaded late have a fixed offset. */
#if !defined(__PIC__) || defined(__PIE__) || (defined(LOOKBACK_SHARED) && defined(__GLIBC__))
#define LOOKBACK_DETAIL_FIXED_OFFSET __attribute__((tls_model("initial-exec")))
#else
#define LOOKBACK_DETAIL_FIXED_OFFSET
#ifdef LOOKBACK_DETAIL_HAS_THREAD_POINTER
#define LOOKBACK_DETAIL_ASKS_FOR_OFFSET
#endif
#endif

LOOKBACK_API extern __thread struct lookback_v1_thread lookback_v1_thread
    LOOKBACK_DETAIL_FIXED_OFFSET;

/* Its offset from the thread pointer, or 0 if that differs between threads. */
LOOKBACK_API ptrdiff_t lookback_v2_thread_offset(void) LOOKBACK_NOEXCEPT;
/* Takes a span's number from it, for code that has no offset. */
LOOKBACK_API uint32_t lookback_v2_next_span(void) LOOKBACK_NOEXCEPT;

/* Gives a site its switch, setting up first if need be. Returns whether it is on. */
LOOKBACK_API int lookback_v1_resolve(struct lookback_v1_site* site) LOOKBACK_NOEXCEPT;

/* Records whatever the inline path can't. Returns 0 if the site was off or filtered out. */
LOOKBACK_DETAIL_HOT int lookback_v1_write(struct lookback_v1_site* site,
                                          const struct lookback_v1_part* parts, size_t count,
                                          const void* caller) LOOKBACK_NOEXCEPT;

/* The same for parts that may be gathered or come as text. */
LOOKBACK_API int lookback_v2_write(struct lookback_v1_site* site,
                                   const struct lookback_v1_part* parts, size_t count,
                                   const void* caller) LOOKBACK_NOEXCEPT;

/* The same for an event without structures, some of whose types may be unwritten. */
LOOKBACK_API int lookback_v1_write_some(struct lookback_v1_site* site,
                                        const struct lookback_v1_part* parts,
                                        const void* caller) LOOKBACK_NOEXCEPT;

/* The same for the numbers of a shape. */
LOOKBACK_DETAIL_HOT int lookback_v1_write_numbers(struct lookback_v1_site* site, uint64_t a,
                                                  uint64_t b, uint64_t c, uint64_t d,
                                                  unsigned shape,
                                                  const void* caller) LOOKBACK_NOEXCEPT;

/* A short cut into a shared lane, for a switch whose cursor isn't 0 and values within its inline
 * limit. Returns where `size` bytes of values go, which lookback_v1_commit is then given; or null.
 */
LOOKBACK_DETAIL_HOT unsigned char* lookback_v1_reserve(uint32_t word,
                                                       uint32_t size) LOOKBACK_NOEXCEPT;
LOOKBACK_DETAIL_HOT void lookback_v1_commit(unsigned char* values) LOOKBACK_NOEXCEPT;

LOOKBACK_API __attribute__((format(printf, 2, 3))) void lookback_v1_printf(
    struct lookback_v1_site* site, const char* format, ...) LOOKBACK_NOEXCEPT;

/* Returns what lookback_v1_pop_context needs. */
LOOKBACK_API uint32_t lookback_v1_push_context(struct lookback_v1_site* site,
                                               const struct lookback_v1_part* parts,
                                               size_t count) LOOKBACK_NOEXCEPT;
LOOKBACK_API void lookback_v1_pop_context(uint32_t mark) LOOKBACK_NOEXCEPT;

/* The same with a mark that any thread can pop. `scope` is the address of the variable that keeps
 * the mark, which tells whether this is a coroutine; or 0 if it can't be one. */
LOOKBACK_API uint64_t lookback_v2_push_context(struct lookback_v1_site* site,
                                               const struct lookback_v1_part* parts, size_t count,
                                               uintptr_t scope) LOOKBACK_NOEXCEPT;
LOOKBACK_API void lookback_v2_pop_context(uint64_t mark) LOOKBACK_NOEXCEPT;

/* `header` may be null, and `scope` is as above. */
LOOKBACK_API struct lookback_v2_trace lookback_v2_begin_trace(const void* header, size_t size,
                                                              uintptr_t scope) LOOKBACK_NOEXCEPT;
LOOKBACK_API void lookback_v2_end_trace(uint64_t mark, uint64_t span) LOOKBACK_NOEXCEPT;

LOOKBACK_API void lookback_v1_add_module(struct lookback_v1_module* module) LOOKBACK_NOEXCEPT;
LOOKBACK_API void lookback_v1_remove_module(struct lookback_v1_module* module) LOOKBACK_NOEXCEPT;

#endif

/* Lets a test stop or kill a writer at an exact step. */
#ifdef LOOKBACK_TEST_POINTS
void lookback_test_point(const char* name);
#define LOOKBACK_TEST_POINT(name) lookback_test_point(name)
#else
#define LOOKBACK_TEST_POINT(name) ((void)0)
#endif

#ifdef __cplusplus
}
#endif

#endif
