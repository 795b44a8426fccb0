/* The plain C functions of the recording library, for programs and for other languages to bind.
 *
 * Those that return int give 0 or an errno value. None changes errno, throws or calls malloc.
 * Each struct that may grow begins with its own size: set it, and zero what you don't use. */
#ifndef LOOKBACK_API_H
#define LOOKBACK_API_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <lookback/detail/musl.h>

#ifdef __cplusplus
#define LOOKBACK_NOEXCEPT noexcept
extern "C" {
#else
#define LOOKBACK_NOEXCEPT
#endif

#ifdef LOOKBACK_DISABLE
#define LOOKBACK_API static inline
#else
#define LOOKBACK_API __attribute__((visibility("default")))
#endif

enum { LOOKBACK_MAX_FIELDS = 32 };

enum lookback_level {
  LOOKBACK_LEVEL_TRACE = 0,
  LOOKBACK_LEVEL_DEBUG = 1,
  LOOKBACK_LEVEL_INFO = 2,
  LOOKBACK_LEVEL_WARN = 3,
  LOOKBACK_LEVEL_ERROR = 4
};

enum lookback_kind {
  LOOKBACK_KIND_EVENT = 0,
  LOOKBACK_KIND_COUNTER = 1, /* one number field */
  LOOKBACK_KIND_LOG = 2,     /* the fields are the arguments of a format like "{} of {:x}" */
  LOOKBACK_KIND_BEGIN = 3,   /* a uint64_t id comes before the values of the fields */
  LOOKBACK_KIND_END = 4,     /* likewise */
  LOOKBACK_KIND_SPAN = 5     /* on one thread: see lookback_begin_span */
};

enum lookback_code {
  LOOKBACK_TYPE_BOOL = 1,
  LOOKBACK_TYPE_U8 = 2,
  LOOKBACK_TYPE_U16 = 3,
  LOOKBACK_TYPE_U32 = 4,
  LOOKBACK_TYPE_U64 = 5,
  LOOKBACK_TYPE_I8 = 6,
  LOOKBACK_TYPE_I16 = 7,
  LOOKBACK_TYPE_I32 = 8,
  LOOKBACK_TYPE_I64 = 9,
  LOOKBACK_TYPE_F32 = 10,
  LOOKBACK_TYPE_F64 = 11,
  LOOKBACK_TYPE_POINTER = 12,
  LOOKBACK_TYPE_DURATION = 13, /* int64_t nanoseconds */
  LOOKBACK_TYPE_TEXT = 14,
  LOOKBACK_TYPE_BYTES = 15,
  LOOKBACK_TYPE_ARRAY = 16
};

/* Setting up */

enum lookback_mode { LOOKBACK_MODE_OVERWRITE = 0, LOOKBACK_MODE_DISCARD, LOOKBACK_MODE_BLOCK };
enum lookback_lanes { LOOKBACK_LANES_OWN = 0, LOOKBACK_LANES_CPU, LOOKBACK_LANES_GLOBAL };
enum lookback_keep { LOOKBACK_KEEP_FAILURE = 0, LOOKBACK_KEEP_CRASH, LOOKBACK_KEEP_ALWAYS };

/* Zero or null means the default. The name "default" changes the default channel. */
struct lookback_channel {
  size_t struct_size;
  const char* name;
  const char* events;  /* globs of the sites that write here */
  const char* context; /* built-in contexts, such as "cpu,errno" */
  uint64_t size;
  uint64_t timeout_ns; /* the longest wait in block mode */
  uint32_t sub_buffer_size;
  uint32_t max_field; /* longer text, bytes and arrays are cut */
  uint32_t watershed; /* per cent of the ring that wakes the recorder */
  uint32_t mode;      /* enum lookback_mode */
  uint32_t lanes;     /* enum lookback_lanes */
};

/* Each member is overridden by the LOOKBACK_ variable of its name. */
struct lookback_options {
  size_t struct_size;
  const char* dir;
  const char* enable;
  const char* context;
  const struct lookback_channel* channels;
  size_t channel_count;
  uint64_t size;
  uint32_t keep; /* enum lookback_keep */
  uint32_t panic;
  uint32_t prefault;
  uint32_t reserved; /* what an earlier version of this struct ended in */
  const char* profile;
};

/* Sets up now; `options` may be null. EALREADY: a call site or an earlier call came first.
 * EINVAL: nothing was set up. Any other error: no buffer file could be made, and the program
 * records into its own memory. */
LOOKBACK_API int lookback_start(const struct lookback_options* options) LOOKBACK_NOEXCEPT;

/* Copies this process's history to a buffer file. Safe in a signal handler. */
LOOKBACK_API int lookback_snapshot(const char* path) LOOKBACK_NOEXCEPT;

/* Events defined at run time */

struct lookback_label {
  const char* name;
  int64_t value;
};

struct lookback_field {
  size_t struct_size;
  const char* key;
  uint32_t type;                       /* enum lookback_code */
  uint32_t element;                    /* of an array: the code of a number */
  const char* media_type;              /* of bytes; may be null */
  const struct lookback_label* labels; /* of an integer that is an enumeration */
  uint32_t label_count;
  uint32_t hex; /* show an integer in hexadecimal */
};

struct lookback_definition {
  size_t struct_size;
  const char* name;
  uint32_t kind;  /* enum lookback_kind */
  uint32_t level; /* enum lookback_level */
  const struct lookback_field* fields;
  size_t field_count;
  const char* format; /* of a log */
  const char* file;   /* may be null */
  uint32_t line;
};

/* Where one value is, and its size in bytes. Null text is recorded as null. */
struct lookback_value {
  const void* data;
  size_t size;
};

struct lookback_event;

/* The definition is copied. The event lasts as long as the process and is inherited by fork. */
LOOKBACK_API int lookback_define(const struct lookback_definition* definition,
                                 struct lookback_event** event) LOOKBACK_NOEXCEPT;

/* 1 if the event is switched on, else 0. */
LOOKBACK_API int lookback_is_enabled(struct lookback_event* event) LOOKBACK_NOEXCEPT;

/* EINVAL: the values don't match the definition. A disabled or lost event is no error. */
LOOKBACK_API int lookback_emit(struct lookback_event* event, const struct lookback_value* values,
                               size_t count) LOOKBACK_NOEXCEPT;

/* As lookback_emit, at a time of the caller's own, in nanoseconds of CLOCK_MONOTONIC. */
LOOKBACK_API int lookback_emit_at(struct lookback_event* event, int64_t time_ns,
                                  const struct lookback_value* values,
                                  size_t count) LOOKBACK_NOEXCEPT;

/* Begins a span of LOOKBACK_KIND_SPAN, as LOOKBACK_SPAN does. *span becomes its number, or 0 if it
 * isn't recorded. EINVAL: the values don't match the definition, or that is of another kind. */
LOOKBACK_API int lookback_begin_span(struct lookback_event* event,
                                     const struct lookback_value* values, size_t count,
                                     uint32_t* span) LOOKBACK_NOEXCEPT;

/* Call it on the thread that began the span, with the same event. It does nothing for span 0. */
LOOKBACK_API int lookback_end_span(struct lookback_event* event, uint32_t span) LOOKBACK_NOEXCEPT;

/* Writing in place */

/* The caller sets `size` for text, bytes and arrays. lookback_reserve sets `data`, which is not
 * aligned, and lowers `size` if the value must be cut. */
struct lookback_slot {
  void* data;
  size_t size;
};

struct lookback_reservation {
  uint64_t opaque[8];
};

/* 1: fill every slot, then commit. 0: the event is off, or was counted as lost. -1: the slots
 * don't match the definition. A filter sees the fields of such an event as missing. */
LOOKBACK_API int lookback_reserve(struct lookback_event* event, struct lookback_slot* slots,
                                  size_t count,
                                  struct lookback_reservation* reservation) LOOKBACK_NOEXCEPT;

/* Call it on the thread that reserved. */
LOOKBACK_API int lookback_commit(struct lookback_reservation* reservation) LOOKBACK_NOEXCEPT;

/* The application's own contexts */

struct lookback_context {
  size_t struct_size;
  struct lookback_field const* field;
  /* Called once for each event, on its thread, perhaps in a signal handler. Writes at most
   * `capacity` bytes and returns the value's whole size. It may itself record. */
  size_t (*read)(void* user, void* out, size_t capacity);
  void* user;
  const char* events;  /* globs; null for all */
  const char* channel; /* null for all */
};

/* Sets up, if nothing has yet. The callback must stay loaded. ENOSPC: there are 16 already. */
LOOKBACK_API int lookback_add_context(const struct lookback_context* context) LOOKBACK_NOEXCEPT;

/* Tasks: fibers, coroutines and jobs, which share threads or move between them */

struct lookback_task;

/* The task starts with a copy of the scoped contexts in force here. ENOMEM: *task is null. */
LOOKBACK_API int lookback_create_task(struct lookback_task** task) LOOKBACK_NOEXCEPT;

/* From now on this thread works on `task`, or on none if that is null: its events have the task's
 * scoped contexts and no others, and new ones go to the task. Returns the task before. Call it
 * wherever a task is resumed, and again with the result when the task suspends or ends. */
LOOKBACK_API struct lookback_task* lookback_switch_task(struct lookback_task* task)
    LOOKBACK_NOEXCEPT;

/* A thread that still works on it then works on none. `task` may be null. */
LOOKBACK_API void lookback_destroy_task(struct lookback_task* task) LOOKBACK_NOEXCEPT;

/* Traces, which follow a request from process to process */

struct lookback_trace_header {
  char text[56]; /* 55 characters and a NUL; with LOOKBACK_DISABLE it is empty */
};

/* The W3C `traceparent` for one call to another service. It continues the trace of the
 * LOOKBACK_TRACE in force, or else starts one. The call is recorded, so take a new one for each. */
LOOKBACK_API struct lookback_trace_header lookback_traceparent(void) LOOKBACK_NOEXCEPT;

/* Logs with a printf format known only at run time. The reader does the formatting. */
LOOKBACK_API __attribute__((format(printf, 2, 0))) int lookback_vprintf(
    enum lookback_level level, const char* format, va_list arguments) LOOKBACK_NOEXCEPT;

/* A message that another logger has formatted. All of it is copied. */
struct lookback_message {
  size_t struct_size;
  struct lookback_value text;
  struct lookback_value logger; /* its name; may be empty */
  const char* file;             /* may be null */
  uint32_t line;
  uint32_t level; /* enum lookback_level */
};

/* Each file, line and level is a call site of its own, which can be switched like any other. */
LOOKBACK_API int lookback_log(const struct lookback_message* message) LOOKBACK_NOEXCEPT;

#ifdef LOOKBACK_DISABLE
#include <lookback/detail/disabled.h>
#endif

#ifdef __cplusplus
}
#endif

#endif
