#pragma once

#include <dlfcn.h>

#include "spin.hpp"

// Loads it, lets it spin or call back, and unloads it.
[[gnu::always_inline]] inline void run_plugin(const char* path, void (*call_back)() = nullptr,
                                              bool pauses = false) {
  void* const plugin = dlopen(path, RTLD_NOW);
  require(plugin != nullptr);
  if (pauses) pause_for_test();
  reinterpret_cast<void (*)(void (*)())>(dlsym(plugin, "enter_plugin"))(call_back);
  dlclose(plugin);
}
