// A program without a C++ library, which runs the plugin built from allocates.cpp.
#include <dlfcn.h>
#include <stddef.h>

int main(int count, char** words) {
  if (count != 3 || dlerror() != NULL) return 1;
  void (*allocate)(const char*) = NULL;
  *(void**)&allocate = dlsym(dlopen(words[1], RTLD_NOW), "allocate");
  allocate(words[2]);
  return 0;
}
