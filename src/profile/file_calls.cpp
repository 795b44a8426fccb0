// The wrappers of calls that wait for a file or a pipe. A program that is built with
// _FORTIFY_SOURCE calls the names that end in _chk or _2.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <unistd.h>
#include <cstdarg>
#include <cstdio>

#include "preload/next.hpp"
#include "profile/unwinder.hpp"
#include "profile/waits.hpp"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
namespace lookback::profile {

using ring::call_named;

extern "C" [[noreturn, gnu::visibility("default")]] void __chk_fail();
extern "C" int __open_2(const char*, int);
extern "C" int __openat_2(int, const char*, int);

namespace {

bool has_mode(int flags) { return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE; }

// The kernel says who is in the way of a lock on a range, unless that is an open file's.
std::uint32_t holder_of_range(int fd, int command, const void* wanted) {
  if (!attach() || !this_thread.profile->is_on(ring::Part::waits) ||
      !Readable().covers(reinterpret_cast<std::uintptr_t>(wanted), sizeof(struct flock))) {
    return 0;
  }
  const ring::KeepErrno keep;
  struct flock range = *static_cast<const struct flock*>(wanted);
  const bool is_held = syscall(SYS_fcntl, fd, command, &range) == 0 && range.l_type != F_UNLCK;
  return is_held && range.l_pid > 0 ? static_cast<std::uint32_t>(range.l_pid) : 0;
}

}  // namespace

LOOKBACK_INTERPOSE ssize_t read(int fd, void* to, size_t size) {
  return wait_in(call_named("read"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(read)(fd, to, size); });
}

LOOKBACK_INTERPOSE ssize_t pread(int fd, void* to, size_t size, off_t at) {
  return wait_in(call_named("pread"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(pread)(fd, to, size, at); });
}

LOOKBACK_INTERPOSE ssize_t readv(int fd, const iovec* parts, int count) {
  return wait_in(call_named("readv"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(readv)(fd, parts, count); });
}

LOOKBACK_INTERPOSE ssize_t preadv(int fd, const iovec* parts, int count, off_t at) {
  return wait_in(call_named("preadv"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(preadv)(fd, parts, count, at); });
}

LOOKBACK_INTERPOSE ssize_t preadv2(int fd, const iovec* parts, int count, off_t at, int flags) {
  return wait_in(call_named("preadv"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(preadv2)(fd, parts, count, at, flags); });
}

LOOKBACK_INTERPOSE ssize_t write(int fd, const void* from, size_t size) {
  return wait_in(call_named("write"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(write)(fd, from, size); });
}

LOOKBACK_INTERPOSE ssize_t pwrite(int fd, const void* from, size_t size, off_t at) {
  return wait_in(call_named("pwrite"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(pwrite)(fd, from, size, at); });
}

LOOKBACK_INTERPOSE ssize_t writev(int fd, const iovec* parts, int count) {
  return wait_in(call_named("writev"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(writev)(fd, parts, count); });
}

LOOKBACK_INTERPOSE ssize_t pwritev(int fd, const iovec* parts, int count, off_t at) {
  return wait_in(call_named("pwritev"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(pwritev)(fd, parts, count, at); });
}

LOOKBACK_INTERPOSE ssize_t pwritev2(int fd, const iovec* parts, int count, off_t at, int flags) {
  return wait_in(call_named("pwritev"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(pwritev2)(fd, parts, count, at, flags); });
}

LOOKBACK_INTERPOSE ssize_t sendfile(int fd, int from, off_t* at, size_t size) noexcept {
  return wait_in(call_named("sendfile"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(sendfile)(fd, from, at, size); });
}

LOOKBACK_INTERPOSE ssize_t splice(int fd, off_t* from_at, int to, off_t* to_at, size_t size,
                                  unsigned flags) {
  return wait_in(call_named("splice"), Target::none(),
                 [=] { return LOOKBACK_NEXT(splice)(fd, from_at, to, to_at, size, flags); });
}

LOOKBACK_INTERPOSE ssize_t copy_file_range(int from, off_t* from_at, int fd, off_t* to_at,
                                           size_t size, unsigned flags) {
  return wait_in(call_named("copy_file_range"), Target::descriptor(fd), [=] {
    return LOOKBACK_NEXT(copy_file_range)(from, from_at, fd, to_at, size, flags);
  });
}

LOOKBACK_INTERPOSE int fflush(FILE* file) {
  return wait_in(call_named("fflush"), Target::descriptor(file != nullptr ? file->_fileno : -1),
                 [=] { return LOOKBACK_NEXT(fflush)(file); });
}

LOOKBACK_INTERPOSE int fsync(int fd) {
  return wait_in(call_named("fsync"), Target::slow_descriptor(fd),
                 [=] { return LOOKBACK_NEXT(fsync)(fd); });
}

LOOKBACK_INTERPOSE int fdatasync(int fd) {
  return wait_in(call_named("fdatasync"), Target::slow_descriptor(fd),
                 [=] { return LOOKBACK_NEXT(fdatasync)(fd); });
}

LOOKBACK_INTERPOSE int syncfs(int fd) noexcept {
  return wait_in(call_named("syncfs"), Target::slow_descriptor(fd),
                 [=] { return LOOKBACK_NEXT(syncfs)(fd); });
}

LOOKBACK_INTERPOSE int sync_file_range(int fd, off_t at, off_t size, unsigned flags) {
  return wait_in(call_named("sync_file_range"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(sync_file_range)(fd, at, size, flags); });
}

LOOKBACK_INTERPOSE int msync(void* start, size_t size, int flags) {
  return wait_in(call_named("msync"), Target::none(),
                 [=] { return LOOKBACK_NEXT(msync)(start, size, flags); });
}

LOOKBACK_INTERPOSE int ftruncate(int fd, off_t size) noexcept {
  return wait_in(call_named("ftruncate"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(ftruncate)(fd, size); });
}

LOOKBACK_INTERPOSE int fallocate(int fd, int mode, off_t at, off_t size) {
  return wait_in(call_named("fallocate"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(fallocate)(fd, mode, at, size); });
}

LOOKBACK_INTERPOSE int posix_fallocate(int fd, off_t at, off_t size) {
  return wait_in(
      call_named("fallocate"), Target::descriptor(fd),
      [=] { return LOOKBACK_NEXT(posix_fallocate)(fd, at, size); }, kReturnsError);
}

LOOKBACK_INTERPOSE int rename(const char* from, const char* to) noexcept {
  return wait_in(call_named("rename"), Target::path(to),
                 [=] { return LOOKBACK_NEXT(rename)(from, to); });
}

LOOKBACK_INTERPOSE int unlink(const char* path) noexcept {
  return wait_in(call_named("unlink"), Target::path(path),
                 [=] { return LOOKBACK_NEXT(unlink)(path); });
}

LOOKBACK_INTERPOSE FILE* fopen(const char* path, const char* mode) {
  return wait_in(
      call_named("fopen"), Target::path(path), [=] { return LOOKBACK_NEXT(fopen)(path, mode); },
      [](FILE* file, Target& /*target*/) { return file == nullptr ? errno : 0; });
}

LOOKBACK_INTERPOSE int __open_2(const char* path, int flags) {
  return wait_in(call_named("open"), Target::path(path),
                 [=] { return LOOKBACK_NEXT(__open_2)(path, flags); });
}

LOOKBACK_INTERPOSE int __openat_2(int folder, const char* path, int flags) {
  return wait_in(call_named("open"), Target::path(path),
                 [=] { return LOOKBACK_NEXT(__openat_2)(folder, path, flags); });
}

LOOKBACK_INTERPOSE int flock(int fd, int operation) noexcept {
  const auto next = LOOKBACK_NEXT(flock);
  if ((operation & (LOCK_NB | LOCK_UN)) != 0) return next(fd, operation);
  return wait_in(call_named("flock"), Target::slow_descriptor(fd),
                 [=] { return next(fd, operation); });
}

LOOKBACK_INTERPOSE int lockf(int fd, int command, off_t size) {
  const auto next = LOOKBACK_NEXT(lockf);
  if (command != F_LOCK) return next(fd, command, size);
  return wait_in(call_named("lockf"), Target::slow_descriptor(fd),
                 [=] { return next(fd, command, size); });
}

LOOKBACK_INTERPOSE void sync() noexcept {
  wait_in(call_named("sync"), Target::none(), [] {
    LOOKBACK_NEXT(sync)();
    return 0;
  });
}

LOOKBACK_INTERPOSE int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = has_mode(flags) ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return wait_in(call_named("open"), Target::path(path),
                 [=] { return LOOKBACK_NEXT(open)(path, flags, mode); });
}

LOOKBACK_INTERPOSE int openat(int folder, const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = has_mode(flags) ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return wait_in(call_named("open"), Target::path(path),
                 [=] { return LOOKBACK_NEXT(openat)(folder, path, flags, mode); });
}

LOOKBACK_INTERPOSE int fcntl(int fd, int command, ...) {
  va_list rest;
  va_start(rest, command);
  void* const argument = va_arg(rest, void*);
  va_end(rest);
  const auto next = LOOKBACK_NEXT(fcntl);
  if (command != F_SETLKW && command != F_OFD_SETLKW) return next(fd, command, argument);
  Target target = Target::slow_descriptor(fd);
  target.other_tid = holder_of_range(fd, command == F_SETLKW ? F_GETLK : F_OFD_GETLK, argument);
  return wait_in(call_named("fcntl"), target, [=] { return next(fd, command, argument); });
}

LOOKBACK_INTERPOSE ssize_t __read_chk(int fd, void* to, size_t size, size_t room) {
  if (size > room) __chk_fail();
  return read(fd, to, size);
}

LOOKBACK_INTERPOSE ssize_t __pread_chk(int fd, void* to, size_t size, off_t at, size_t room) {
  if (size > room) __chk_fail();
  return pread(fd, to, size, at);
}

LOOKBACK_ALIAS(pread64, pread);
LOOKBACK_ALIAS(preadv64, preadv);
LOOKBACK_ALIAS(pwrite64, pwrite);
LOOKBACK_ALIAS(pwritev64, pwritev);
LOOKBACK_ALIAS(sendfile64, sendfile);
LOOKBACK_ALIAS(ftruncate64, ftruncate);
LOOKBACK_ALIAS(fallocate64, fallocate);
LOOKBACK_ALIAS(posix_fallocate64, posix_fallocate);
LOOKBACK_ALIAS(fopen64, fopen);
LOOKBACK_ALIAS(lockf64, lockf);
LOOKBACK_ALIAS(open64, open);
LOOKBACK_ALIAS(openat64, openat);
LOOKBACK_ALIAS(fcntl64, fcntl);
LOOKBACK_ALIAS(preadv64v2, preadv2);
LOOKBACK_ALIAS(pwritev64v2, pwritev2);
LOOKBACK_ALIAS(__open64_2, __open_2);
LOOKBACK_ALIAS(__openat64_2, __openat_2);
LOOKBACK_ALIAS(__pread64_chk, __pread_chk);

}  // namespace lookback::profile
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
