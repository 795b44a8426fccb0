/* Links no tracer. As a program it loads (+PATH) and unloads (-) modules, calls the last one's
 * tracepoint (?) or its own (a number). It is also that module. */
#define LTTNG_UST_TRACEPOINT_DEFINE
#define LTTNG_UST_TRACEPOINT_PROBE_DYNAMIC_LINKAGE
#include "modern.h"

void call_tracepoint(void) { lttng_ust_tracepoint(modern, second, 0, false); }

int main(int argc, char** argv) {
  void* module = NULL;
  for (int at = 1; at < argc; ++at) {
    const char* const order = argv[at];
    if (*order == '+') {
      module = dlopen(order + 1, RTLD_NOW);
      if (!module) return fputs(dlerror(), stderr), 1;
    } else if (*order == '-') {
      dlclose(module);
    } else if (*order == '?') {
      void (*call)(void);
      *(void**)&call = dlsym(module, "call_tracepoint");
      call();
    } else {
      lttng_ust_tracepoint(modern, first, atoi(order), false);
    }
  }
  return 0;
}
