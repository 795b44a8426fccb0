// `new` and `delete` for `record --alloc`.
//
// The C++ library's operators call malloc and free, but those of jemalloc, tcmalloc, mimalloc and
// the sanitizers don't. So each operator is passed on to the next one of its very form, and counted
// here unless it reached the add-on's malloc on the way. An exception passes through these frames,
// which therefore hold no state.
//
// A C program has no next operator, yet a C++ plugin that it loads binds to these. They then do
// what the standard says of the default ones.
#include <algorithm>
#include <cstdlib>
#include <new>

#include "preload/alloc.hpp"

namespace lookback::preload {
namespace {

using Size = std::size_t;
using Alignment = std::align_val_t;
using NoThrow = const std::nothrow_t&;

enum Form : std::uint8_t { single, array };

constinit std::atomic<bool> are_looked_up{false};

// The next operator with these parameters, for single objects and for arrays.
template <typename Function>
struct NextPair {
  // Null if the process has none.
  Function* operator[](Form form) const {
    if (!are_looked_up.load(std::memory_order_acquire)) [[unlikely]] {
      look_up_all();
    }
    return functions[form].load(std::memory_order_relaxed);
  }

  void look_up() {
    for (const Form form : {single, array}) {
      functions[form].store(reinterpret_cast<Function*>(dlsym(RTLD_NEXT, symbols[form])));
    }
  }

  const char* symbols[2];
  std::atomic<Function*> functions[2]{};
};

constinit NextPair<void*(Size)> new_plain{{"_Znwm", "_Znam"}};
constinit NextPair<void*(Size, NoThrow)> new_nothrow{
    {"_ZnwmRKSt9nothrow_t", "_ZnamRKSt9nothrow_t"}};
constinit NextPair<void*(Size, Alignment)> new_aligned{
    {"_ZnwmSt11align_val_t", "_ZnamSt11align_val_t"}};
constinit NextPair<void*(Size, Alignment, NoThrow)> new_aligned_nothrow{
    {"_ZnwmSt11align_val_tRKSt9nothrow_t", "_ZnamSt11align_val_tRKSt9nothrow_t"}};
constinit NextPair<void(void*)> delete_plain{{"_ZdlPv", "_ZdaPv"}};
constinit NextPair<void(void*, Size)> delete_sized{{"_ZdlPvm", "_ZdaPvm"}};
constinit NextPair<void(void*, NoThrow)> delete_nothrow{
    {"_ZdlPvRKSt9nothrow_t", "_ZdaPvRKSt9nothrow_t"}};
constinit NextPair<void(void*, Alignment)> delete_aligned{
    {"_ZdlPvSt11align_val_t", "_ZdaPvSt11align_val_t"}};
constinit NextPair<void(void*, Size, Alignment)> delete_sized_aligned{
    {"_ZdlPvmSt11align_val_t", "_ZdaPvmSt11align_val_t"}};
constinit NextPair<void(void*, Alignment, NoThrow)> delete_aligned_nothrow{
    {"_ZdlPvSt11align_val_tRKSt9nothrow_t", "_ZdaPvSt11align_val_tRKSt9nothrow_t"}};

// The program's own operators, which stand in front of the add-on's. The default ones lead to them.
// Each is null unless the program has replaced it.
constinit std::atomic<void* (*)(Size)> programs_new{nullptr};
constinit std::atomic<void (*)(void*)> programs_delete{nullptr};

template <typename Function>
void look_up_replacement(std::atomic<Function*>& replacement, const char* symbol) {
  void* const first = dlsym(RTLD_DEFAULT, symbol);
  if (is_defined_in_front(first)) replacement.store(reinterpret_cast<Function*>(first));
}

void* allocate_by_default(Size size) {
  auto* const replacement = programs_new.load();
  return replacement != nullptr ? replacement(size) : std::malloc(std::max<Size>(size, 1));
}

void* allocate_by_default(Size size, Alignment alignment) {
  void* block = nullptr;
  const Size wanted = std::max(static_cast<Size>(alignment), sizeof block);
  return posix_memalign(&block, wanted, std::max<Size>(size, 1)) == 0 ? block : nullptr;
}

// Only a C++ library can call the new-handler and throw, so the caller's own tries again.
template <typename... More>
void* allocate_or_throw(const char* symbol, const void* caller, Size size, More... more) {
  if (void* const block = allocate_by_default(size, more...)) return block;
  Dl_info module{};
  dladdr(caller, &module);
  for (const char* const name : {module.dli_fname, "libstdc++.so.6", "libc++.so.1"}) {
    void* const library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    void* const found = library != nullptr ? dlsym(library, symbol) : nullptr;
    if (found != nullptr && !is_own_code(reinterpret_cast<std::uintptr_t>(found))) {
      return reinterpret_cast<void* (*)(Size, More...)>(found)(size, more...);
    }
  }
  std::abort();
}

template <typename Allocate>
void* count_once(Size size, const void* caller, Allocate allocate) {
  const std::uint64_t before = allocations_counted;
  void* const block = allocate();
  // The compiler takes malloc to change no variable of this library.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return allocations_counted == before ? count(block, size, caller) : block;
}

template <typename Pair, typename... More>
void* throwing_new(const Pair& pair, Form form, const void* caller, Size size, More... more) {
  auto* const next = pair[form];
  return count_once(size, caller, [&] {
    return next != nullptr ? next(size, more...)
                           : allocate_or_throw(pair.symbols[form], caller, size, more...);
  });
}

template <typename Next, typename... More>
void* nothrow_new(Next* next, NoThrow tag, const void* caller, Size size, More... more) {
  return count_once(size, caller, [&] {
    return next != nullptr ? next(size, more..., tag) : allocate_by_default(size, more...);
  });
}

template <typename Next, typename... More>
void pass_delete(Next* next, void* block, const More&... more) {
  release(block);
  if (next != nullptr) return next(block, more...);
  constexpr bool kIsAligned = (std::is_same_v<More, Alignment> || ...);
  auto* const replacement = kIsAligned ? nullptr : programs_delete.load();
  replacement != nullptr ? replacement(block) : std::free(block);
}

}  // namespace

void look_up_operators() {
  if (are_looked_up.load()) return;
  const Inside inside;
  [](auto&... pairs) { (pairs.look_up(), ...); }(
      new_plain, new_nothrow, new_aligned, new_aligned_nothrow, delete_plain, delete_sized,
      delete_nothrow, delete_aligned, delete_sized_aligned, delete_aligned_nothrow);
  // The program must not find the message of a look-up that failed here.
  dlerror();
  look_up_replacement(programs_new, new_plain.symbols[single]);
  look_up_replacement(programs_delete, delete_plain.symbols[single]);
  are_looked_up.store(true, std::memory_order_release);
}

}  // namespace lookback::preload

// Both forms have the same ten operators. <new> has declared them as exported.
#define LOOKBACK_OPERATORS(NEW, DELETE, FORM)                                                    \
  void* operator NEW(Size size) { return throwing_new(new_plain, FORM, LOOKBACK_CALLER, size); } \
  void* operator NEW(Size size, Alignment alignment) {                                           \
    return throwing_new(new_aligned, FORM, LOOKBACK_CALLER, size, alignment);                    \
  }                                                                                              \
  void* operator NEW(Size size, NoThrow tag) noexcept {                                          \
    return nothrow_new(new_nothrow[FORM], tag, LOOKBACK_CALLER, size);                           \
  }                                                                                              \
  void* operator NEW(Size size, Alignment alignment, NoThrow tag) noexcept {                     \
    return nothrow_new(new_aligned_nothrow[FORM], tag, LOOKBACK_CALLER, size, alignment);        \
  }                                                                                              \
  void operator DELETE(void* block) noexcept { pass_delete(delete_plain[FORM], block); }         \
  void operator DELETE(void* block, Size size) noexcept {                                        \
    pass_delete(delete_sized[FORM], block, size);                                                \
  }                                                                                              \
  void operator DELETE(void* block, NoThrow tag) noexcept {                                      \
    pass_delete(delete_nothrow[FORM], block, tag);                                               \
  }                                                                                              \
  void operator DELETE(void* block, Alignment alignment) noexcept {                              \
    pass_delete(delete_aligned[FORM], block, alignment);                                         \
  }                                                                                              \
  void operator DELETE(void* block, Size size, Alignment alignment) noexcept {                   \
    pass_delete(delete_sized_aligned[FORM], block, size, alignment);                             \
  }                                                                                              \
  void operator DELETE(void* block, Alignment alignment, NoThrow tag) noexcept {                 \
    pass_delete(delete_aligned_nothrow[FORM], block, alignment, tag);                            \
  }

using namespace lookback::preload;

LOOKBACK_OPERATORS(new, delete, single)
LOOKBACK_OPERATORS(new[], delete[], array)
