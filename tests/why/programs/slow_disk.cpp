// Stands between the profile library and libc, where a slow disk would be.
#include <dlfcn.h>

#include <atomic>
#include <ctime>

// The next call takes this much longer.
std::atomic<long> slow_disk_nanoseconds;

namespace {

int sync_slowly(int fd) {
  static const auto real_sleep =
      reinterpret_cast<decltype(&nanosleep)>(dlsym(RTLD_NEXT, "nanosleep"));
  static const auto real_sync = reinterpret_cast<int (*)(int)>(dlsym(RTLD_NEXT, "fsync"));
  const timespec delay{0, slow_disk_nanoseconds.exchange(0)};
  if (delay.tv_nsec != 0) real_sleep(&delay, nullptr);
  return real_sync(fd);
}

}  // namespace

extern "C" int fsync(int fd) { return sync_slowly(fd); }
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int fdatasync(int fd) { return sync_slowly(fd); }
