/* The table that lets `lookback list` show sites that were never reached. Recording doesn't need
 * it: define LOOKBACK_NO_SITE_TABLE if a toolchain can't build it. */
#ifndef LOOKBACK_DETAIL_SITE_TABLE_H
#define LOOKBACK_DETAIL_SITE_TABLE_H

#include <lookback/detail/fast_path.h>

#if defined(LOOKBACK_NO_SITE_TABLE) || defined(LOOKBACK_DISABLE) || \
    defined(__code_model_large__) || !(defined(__x86_64__) || defined(__aarch64__))

#define LOOKBACK_DETAIL_LIST_SITE(site) ((void)0)

#else

#ifdef __aarch64__
#define LOOKBACK_DETAIL_SYMBOL "%0"
#define LOOKBACK_DETAIL_SYMBOL_CONSTRAINT "S"
#else
#define LOOKBACK_DETAIL_SYMBOL "%c0"
#define LOOKBACK_DETAIL_SYMBOL_CONSTRAINT "i"
#endif

/* Assembly, because GCC ignores a section attribute in templates and rejects it in inline
 * functions. R keeps the entry under --gc-sections; ? drops it with a duplicate inline function. */
#define LOOKBACK_DETAIL_LIST_SITE(site)                    \
  __asm__ volatile(                                        \
      ".pushsection lookback_sites,\"aR?\",%%progbits\n\t" \
      ".balign 4\n\t.long " LOOKBACK_DETAIL_SYMBOL         \
      " - .\n\t"                                           \
      ".popsection" ::LOOKBACK_DETAIL_SYMBOL_CONSTRAINT(&(site)))

#ifdef __cplusplus
extern "C" {
#endif

/* The linker defines these if the module has any site. */
extern const int32_t lookback_detail_sites_begin[] __asm__("__start_lookback_sites")
    __attribute__((weak));
extern const int32_t lookback_detail_sites_end[] __asm__("__stop_lookback_sites")
    __attribute__((weak));
__asm__(
    ".weak __start_lookback_sites\n\t.hidden __start_lookback_sites\n\t"
    ".weak __stop_lookback_sites\n\t.hidden __stop_lookback_sites");

extern LOOKBACK_DETAIL_HIDDEN struct lookback_v1_module lookback_detail_module;
/* NOLINTNEXTLINE(misc-definitions-in-headers): it is weak */
__attribute__((weak)) struct lookback_v1_module lookback_detail_module = {
    lookback_detail_sites_begin, lookback_detail_sites_end, 0};

#ifdef __cplusplus
}
#endif

__attribute__((constructor, no_instrument_function)) static void lookback_detail_loaded(void) {
  lookback_v1_add_module(&lookback_detail_module);
}

__attribute__((destructor, no_instrument_function)) static void lookback_detail_unloading(void) {
  lookback_v1_remove_module(&lookback_detail_module);
}

#endif

#endif
