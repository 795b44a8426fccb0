// System calls as a guest makes them. The C library's wrappers for files are cancellation points,
// and programs interpose them with code that may itself record.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "ring/system.hpp"
#include "runtime/text.hpp"

// musl has neither. A static glibc has only the first. In a shared one that is the loader's, which
// mold doesn't link for a weak reference.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] void* __libc_stack_end;
extern "C" [[gnu::weak, gnu::visibility("default")]] const char* gnu_get_libc_version() noexcept;

namespace lookback::runtime {

// Known only once the program is linked: a static library built for glibc also works with musl.
inline bool runs_on_glibc() noexcept {
  return &__libc_stack_end != nullptr || &gnu_get_libc_version != nullptr;
}

class File {
 public:
  File() = default;
  File(int folder, const char* path, int flags) noexcept
      : fd_(static_cast<int>(syscall(SYS_openat, folder, path, flags | O_CLOEXEC, 0600))) {}
  File(File&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~File() {
    const ring::KeepErrno keep;
    if (fd_ >= 0) syscall(SYS_close, fd_);
  }

  explicit operator bool() const noexcept { return fd_ >= 0; }
  [[nodiscard]] int fd() const noexcept { return fd_; }

  [[nodiscard]] std::string_view read(std::span<char> into) const noexcept {
    // The sanitizers can't see a raw system call fill it.
    std::fill(into.begin(), into.end(), '\0');
    const long size = syscall(SYS_pread64, fd_, into.data(), into.size(), 0);
    return {into.data(), size > 0 ? static_cast<std::size_t>(size) : 0};
  }

  [[nodiscard]] bool write(std::uint64_t offset, const void* data,
                           std::size_t size) const noexcept {
    for (std::size_t done = 0; done < size;) {
      const long step = syscall(SYS_pwrite64, fd_, static_cast<const char*>(data) + done,
                                size - done, offset + done);
      if (step < 0 && errno != EINTR) return false;
      done += step > 0 ? static_cast<std::size_t>(step) : 0;
    }
    return true;
  }

  // Fails with EFBIG where the system call would raise SIGXFSZ.
  [[nodiscard]] bool resize(std::uint64_t size) const noexcept {
    rlimit limit{};
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
      errno = EFBIG;
      return false;
    }
    return ftruncate(fd_, static_cast<off_t>(size)) == 0;
  }

 private:
  int fd_ = -1;
};

// Zero-filled memory that costs nothing until it is touched, or null.
template <class T = std::byte>
T* map_private(std::size_t size = sizeof(T), void* over = nullptr) noexcept {
  void* const start =
      mmap(over, size, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (over != nullptr ? MAP_FIXED : 0), -1, 0);
  return start != MAP_FAILED ? static_cast<T*>(start) : nullptr;
}

// Working memory for one call, which may be running on a small signal stack.
template <class T>
class Scratch {
 public:
  explicit Scratch(std::size_t count = 1) noexcept
      : size_(count * sizeof(T)), start_(map_private<T>(size_)) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    if (start_ != nullptr) munmap(start_, size_);
  }

  explicit operator bool() const noexcept { return start_ != nullptr; }
  T* get() const noexcept { return start_; }
  T* operator->() const noexcept { return start_; }

 private:
  std::size_t size_;
  T* start_;
};

class SignalsBlocked {
 public:
  SignalsBlocked() noexcept {
    sigset_t all;
    sigfillset(&all);
    // A seccomp filter that traps, and a crash, must still reach their handlers.
    for (const int signal : {SIGSYS, SIGSEGV, SIGBUS}) sigdelset(&all, signal);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace lookback::runtime
