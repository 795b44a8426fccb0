/* plugin_host ROUNDS local|global PLUGIN...: loads, runs and unloads the plugins in each round. It
 * knows nothing of Lookback. Says how many rounds left the first plugin loaded. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PLUGINS = 16 };

static char** paths;
static int count;
static int scope;
static int rounds_begun;

/* On a thread that ends after the plugins have gone. */
static void* run_round(void* unused) {
  void* plugins[MOST_PLUGINS];
  for (int at = 0; at < count; ++at) {
    void (*run)(int) = NULL;
    plugins[at] = dlopen(paths[at], RTLD_NOW | scope);
    if (plugins[at] == NULL) {
      fprintf(stderr, "%s\n", dlerror());
      exit(1);
    }
    *(void**)&run = dlsym(plugins[at], "run_plugin");
    run(rounds_begun);
  }
  for (int at = 0; at < count; ++at) dlclose(plugins[at]);
  return unused;
}

int main(int argc, char** argv) {
  int stayed = 0;
  if (argc < 4 || argc > 3 + MOST_PLUGINS) return 2;
  scope = strcmp(argv[2], "global") == 0 ? RTLD_GLOBAL : RTLD_LOCAL;
  paths = argv + 3;
  count = argc - 3;
  while (rounds_begun++ < atoi(argv[1])) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_round, NULL) != 0) return 1;
    pthread_join(thread, NULL);
    stayed += dlopen(paths[0], RTLD_NOW | RTLD_NOLOAD) != NULL;
  }
  printf("%d\n", stayed);
  return 0;
}
