// Allocates in one way for each first argument. It is also built as a plugin for a C program.
#include <malloc.h>

#include <cstdint>
#include <new>
#include <string_view>

#include "spin.hpp"

#ifdef CALLS_MALLOCX
extern "C" [[gnu::weak]] void* mallocx(std::size_t size, int flags);
#endif

#ifdef OWNS_MALLOC
extern "C" void* inner_malloc(std::size_t size) asm("__libc_malloc");
extern "C" void* malloc(std::size_t size) noexcept { return inner_malloc(size); }
extern "C" void* je_malloc(std::size_t size) { return inner_malloc(size); }
#endif

namespace work {

void* volatile escaped;
constexpr std::align_val_t kWide{256};

// Keeps the compiler from pairing an allocation with its release.
void* escape(void* block) {
  escaped = block;
  return escaped;
}

// 1,111,375 bytes in all.
[[gnu::noinline]] void leak_every_way() {
  escaped = operator new(1);
  escaped = operator new[](10);
  escaped = operator new(100, std::nothrow);
  escaped = operator new(1024, kWide);
  escaped = operator new[](10'240, kWide, std::nothrow);
  escaped = reallocarray(nullptr, 1000, 100);
  escaped = std::malloc(1'000'000);
}

// 7 times 512 bytes.
[[gnu::noinline]] void free_every_way() {
  operator delete(escape(operator new(512)));
  operator delete(escape(operator new(512)), 512);
  operator delete[](escape(operator new[](512)));
  operator delete[](escape(operator new[](512)), 512);
  operator delete(escape(operator new(512, std::nothrow)), std::nothrow);
  operator delete(escape(operator new(512, kWide)), kWide);
  operator delete[](escape(operator new[](512, kWide)), 512, kWide);
}

[[gnu::noinline]] void ask_too_much() {
  const volatile std::size_t too_much = std::size_t{1} << 60;
  require(operator new(too_much, std::nothrow) == nullptr);
  try {
    escaped = operator new(too_much);
  } catch (const std::bad_alloc&) {
    std::puts("thrown");
  }
}

[[gnu::noinline]] void churn_large() {
  for (int at = 0; at < 100'000; ++at) std::free(escape(std::malloc(4 << 20)));
}

[[gnu::noinline]] void leak_large() { escaped = std::malloc(16 << 20); }

}  // namespace work

extern "C" void allocate(const char* argument) {
  const std::string_view what = argument;
  if (what == "every-way") work::leak_every_way(), work::free_every_way();
  // Not under every allocator, because mimalloc 2.0.9 itself gets this wrong.
  for (int at = 0; what == "aligned" && at < 8; ++at) {
    require(reinterpret_cast<std::uintptr_t>(work::escape(operator new(8, work::kWide))) % 256 ==
            0);
  }
  if (what == "too-much") work::ask_too_much();
  if (what == "large") work::churn_large(), work::leak_large();
#ifdef CALLS_MALLOCX
  if (mallocx != nullptr) work::escaped = mallocx(100, 0);
#endif
}

int main(int /*count*/, char** words) { allocate(words[1]); }
