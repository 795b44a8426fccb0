/* locker before|after KIB: calls mlockall() before or after the library starts, with the right to
 * lock that much more than it had mapped at first. It is in C to fit under the usual 8 MiB. */
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <lookback/lookback.h>

int main(int count, char** arguments) {
  char pages[64];
  FILE* const file = fopen("/proc/self/statm", "r");
  if (count != 3 || file == NULL || fgets(pages, sizeof pages, file) == NULL) return 2;
  fclose(file);
  const rlim_t most =
      strtoul(pages, NULL, 10) * (rlim_t)getpagesize() + strtoul(arguments[2], NULL, 10) * 1024;
  const struct rlimit limit = {most, most};
  if (setrlimit(RLIMIT_MEMLOCK, &limit) != 0) return 77;
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  struct __user_cap_data_struct none[2] = {{0}};
  if (syscall(SYS_capset, &header, none) != 0) return 3;

  if (strcmp(arguments[1], "after") == 0) LOOKBACK_EVENT("unlocked");
  if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0) return 4;
  for (int n = 0; n < 50000; ++n) LOOKBACK_EVENT("locked", "n", n);
  lookback_snapshot("saved.buf");
  return 0;
}
