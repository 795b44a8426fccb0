// Keeps ThreadSanitizer from reporting accesses that look like data races but are harmless.
#pragma once

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void AnnotateIgnoreWritesBegin(const char*, int);
[[gnu::weak, gnu::visibility("default")]] void AnnotateIgnoreWritesEnd(const char*, int);
}
// NOLINTEND(readability-identifier-naming)

#if defined(__SANITIZE_THREAD__)
#define LOOKBACK_UNDER_TSAN true
#elif defined(__has_feature)
#define LOOKBACK_UNDER_TSAN __has_feature(thread_sanitizer)
#else
#define LOOKBACK_UNDER_TSAN false
#endif

namespace lookback::ring {

template <bool kActive>
class Unwatched {
 public:
  Unwatched() noexcept {
    if (kActive && AnnotateIgnoreWritesBegin != nullptr) AnnotateIgnoreWritesBegin("", 0);
  }
  Unwatched(const Unwatched&) = delete;
  Unwatched& operator=(const Unwatched&) = delete;
  ~Unwatched() {
    if (kActive && AnnotateIgnoreWritesEnd != nullptr) AnnotateIgnoreWritesEnd("", 0);
  }
};

// Put one around accesses whose result is thrown away if they raced.
using Speculation = Unwatched<LOOKBACK_UNDER_TSAN>;

// Put one around each entry to the library. If only the program is instrumented, the sanitizer sees
// the library's calls to memcpy but not the atomics that order them.
using Uninstrumented = Unwatched<!LOOKBACK_UNDER_TSAN>;

}  // namespace lookback::ring
