// Finds the library's thread-local variables without using up the loader's static reserve. The
// reason is in <lookback/detail/thread.h>.
//
// The static library looks a variable up through its TLS descriptor. That tells whether it is at
// the same offset in every thread, as in a program, a library loaded at start-up, or a plugin for
// which the loader had room to spare. If so, the offset is kept and the loader is never called
// again. If not, glibc allocates the variable at each thread's first use.
//
// The compiler's own models won't do. Its default calls the loader every time, which may call free,
// and it takes a descriptor's function to keep the vector registers, which older glibcs don't.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include <lookback/detail/contract.h>

#ifdef LOOKBACK_DETAIL_ASKS_FOR_OFFSET

namespace lookback::runtime {

struct DescriptorCall {
  // In a program, the linker has replaced the descriptor's address with the offset. Elsewhere a
  // descriptor is a function and its argument, which for a fixed offset is that offset.
  [[nodiscard]] bool is_fixed() const noexcept {
    return descriptor == offset || reinterpret_cast<const std::ptrdiff_t*>(descriptor)[1] == offset;
  }

  std::ptrdiff_t offset;  // from this thread's pointer
  std::ptrdiff_t descriptor;
};

class ThreadVariable {
 public:
  using Describe = DescriptorCall (*)() noexcept;

  template <Describe kDescribe>
  [[gnu::always_inline]] void* find() noexcept {
    std::ptrdiff_t offset = fixed_offset();
    if (offset == 0) [[unlikely]]
      offset = ask<kDescribe>();
    return static_cast<char*>(__builtin_thread_pointer()) + offset;
  }

  // 0 if there is none, or before the first find().
  [[nodiscard, gnu::always_inline]] std::ptrdiff_t fixed_offset() const noexcept {
    return fixed_offset_.load(std::memory_order_relaxed);
  }

 private:
  template <Describe kDescribe>
  [[gnu::noinline]] std::ptrdiff_t ask() noexcept {
    const DescriptorCall call = kDescribe();
    if (call.is_fixed()) fixed_offset_.store(call.offset, std::memory_order_relaxed);
    return call.offset;
  }

  std::atomic<std::ptrdiff_t> fixed_offset_;
};

// In assembly, so that the compiler takes them for ordinary functions, which may change registers.
extern "C" [[gnu::visibility("hidden")]] DescriptorCall lookback_describe_thread() noexcept;
extern "C" [[gnu::visibility("hidden")]] DescriptorCall lookback_describe_v1_thread() noexcept;

}  // namespace lookback::runtime

#endif
