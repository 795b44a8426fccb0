/* How providers and tracepoints that are loaded apart find each other, in either order and with no
 * library between them: each leaves an ELF note in its module, and looks for those of the other.
 * All of this runs in constructors and destructors, which the dynamic loader runs one at a time. */
#ifndef LOOKBACK_LTTNG_NOTES_H
#define LOOKBACK_LTTNG_NOTES_H

#include <stdio.h>
#include <string.h>

#include <lttng/lookback/linking.h>

struct lookback_lttng_v1_provider {
  const char* name;
  struct lookback_lttng_v1_event* const* events;
  size_t count;
  int is_attached; /* to some late tracepoint */
};

/* A tracepoint whose provider is found at run time. */
struct lookback_lttng_v1_late {
  struct lookback_lttng_v1_tracepoint* point;
  const char* provider;
  const char* name; /* "provider:event" */
  const char* signature;
  struct lookback_lttng_v1_late* next;
};

/* A note's type. It holds the distance to a provider, or to the head of one file's list. */
#define LOOKBACK_LTTNG_PROVIDER_NOTE 0x4C540001
#define LOOKBACK_LTTNG_LATE_NOTE 0x4C540002

#ifdef __aarch64__
#define LOOKBACK_LTTNG_SYMBOL "%0"
#define LOOKBACK_LTTNG_SYMBOL_CONSTRAINT "S"
#else
#define LOOKBACK_LTTNG_SYMBOL "%c0"
#define LOOKBACK_LTTNG_SYMBOL_CONSTRAINT "i"
#endif

/* clang-format off */
#define LOOKBACK_LTTNG_LEAVE_NOTE(type, object)                        \
  __asm__ volatile(".pushsection .note.lookback,\"a\",%%note\n\t"      \
                   ".balign 4\n\t"                                     \
                   ".long 9, 4, " LOOKBACK_LTTNG_QUOTE(type) "\n\t"    \
                   ".asciz \"Lookback\"\n\t"                           \
                   ".balign 4\n\t"                                     \
                   ".long " LOOKBACK_LTTNG_SYMBOL " - .\n\t"           \
                   ".popsection" :: LOOKBACK_LTTNG_SYMBOL_CONSTRAINT(&(object)))
/* clang-format on */

/* <link.h> declares these only under _GNU_SOURCE, which it is too late to define, and <elf.h> would
 * add thousands of names to the program. */
struct lookback_lttng_segment {
  uint32_t type, flags;
  uint64_t offset, address, physical_address, file_size, size, alignment;
};

struct lookback_lttng_module {
  uintptr_t base;
  const char* name;
  const struct lookback_lttng_segment* segments;
  uint16_t count;
};

LOOKBACK_LTTNG_EXTERN int lookback_lttng_each_module(int (*visit)(struct lookback_lttng_module*,
                                                                  size_t, void*),
                                                     void* search) __asm__("dl_iterate_phdr");

struct lookback_lttng_search {
  uint32_t type;
  void (*visit)(void* found, void* user);
  void* user;
};

LOOKBACK_LTTNG_HELPER void lookback_lttng_read_notes(const struct lookback_lttng_search* search,
                                                     uintptr_t at, uintptr_t end) {
  while (at + 12 <= end) {
    const uint32_t* const head = LOOKBACK_LTTNG_REINTERPRET(const uint32_t*, at);
    const uintptr_t body = at + 12 + (head[0] + 3UL) / 4 * 4;
    at = body + (head[1] + 3UL) / 4 * 4;
    if (at <= end && head[0] == 9 && head[1] == 4 && head[2] == search->type &&
        memcmp(head + 3, "Lookback", 9) == 0) {
      search->visit(LOOKBACK_LTTNG_REINTERPRET(char*, body) +
                        *LOOKBACK_LTTNG_REINTERPRET(const int32_t*, body),
                    search->user);
    }
  }
}

LOOKBACK_LTTNG_HELPER int lookback_lttng_search_module(struct lookback_lttng_module* module,
                                                       size_t size, void* search) {
  enum { NOTES = 4 };
  const struct lookback_lttng_segment* segment = module->segments;
  (void)size;
  for (; segment != module->segments + module->count; ++segment) {
    const uintptr_t start = module->base + segment->address;
    if (segment->type != NOTES || segment->alignment > 4) continue;
    lookback_lttng_read_notes(LOOKBACK_DETAIL_CAST(struct lookback_lttng_search*, search), start,
                              start + segment->size);
  }
  return 0;
}

LOOKBACK_LTTNG_HELPER void lookback_lttng_each_note(uint32_t type, void (*visit)(void*, void*),
                                                    void* user) {
  struct lookback_lttng_search search = {type, visit, user};
  lookback_lttng_each_module(lookback_lttng_search_module, &search);
}

/* Spaces don't count, and C's _Bool is C++'s bool. */
LOOKBACK_LTTNG_HELPER char lookback_lttng_take_letter(const char** text) {
  while (**text == ' ') ++*text;
  if (strncmp(*text, "_Bool", 5) != 0) return *(*text)++;
  *text += 2;
  return 'b';
}

LOOKBACK_LTTNG_HELPER int lookback_lttng_same_signature(const char* a, const char* b) {
  for (;;) {
    const char letter = lookback_lttng_take_letter(&a);
    if (letter != lookback_lttng_take_letter(&b)) return 0;
    if (letter == '\0') return 1;
  }
}

LOOKBACK_LTTNG_HELPER void lookback_lttng_attach(const struct lookback_lttng_v1_late* late,
                                                 struct lookback_lttng_v1_provider* provider) {
  size_t at;
  if (lookback_lttng_event_of(late->point) || strcmp(late->provider, provider->name) != 0) return;
  for (at = 0; at < provider->count; ++at) {
    struct lookback_lttng_v1_event* const event = provider->events[at];
    if (strcmp(event->site.text, late->name) != 0) continue;
    if (!lookback_lttng_same_signature(event->signature, late->signature)) {
      fprintf(stderr,
              "lookback: %s stays off: it is called with (%s) but its provider takes (%s); build "
              "both from one header\n",
              late->name, late->signature + 2, event->signature + 2);
      return;
    }
    provider->is_attached = 1;
    /* Pairs with: lookback_lttng_event_of() [event]. */
    __atomic_store_n(&late->point->event, event, __ATOMIC_RELEASE);
  }
}

#endif
