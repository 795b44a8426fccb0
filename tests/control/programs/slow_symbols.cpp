// Preloaded into `lookback`, it holds up the reading of symbols until the file "go" exists.
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

extern "C" [[gnu::visibility("default")]] void* elf_begin(int fd, int command, void* parent) {
  close(creat("held", 0600));
  while (access("go", F_OK) != 0) usleep(1000);
  return reinterpret_cast<decltype(&elf_begin)>(dlsym(RTLD_NEXT, "elf_begin"))(fd, command, parent);
}
