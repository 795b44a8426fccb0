/* Preloaded, it shifts clocks by the seconds in the file "shifts" of the working folder: three
 * 64-bit numbers, for CLOCK_REALTIME, CLOCK_BOOTTIME and CLOCK_MONOTONIC. */
#include <fcntl.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec* time) {
  int64_t shifts[3] = {0};
  const int file = open("shifts", O_RDONLY | O_CLOEXEC);
  if (file >= 0 && read(file, shifts, sizeof shifts) < 0) _exit(99);
  if (file >= 0) close(file);
  const int result = (int)syscall(SYS_clock_gettime, clock, time);
  if (clock == CLOCK_REALTIME) time->tv_sec += shifts[0];
  if (clock == CLOCK_BOOTTIME) time->tv_sec += shifts[1];
  if (clock == CLOCK_MONOTONIC) time->tv_sec += shifts[2];
  return result;
}
