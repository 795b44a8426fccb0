/* A plugin with OWN_BYTES of thread-local data, which records on two threads. */
#include <pthread.h>

#include <lookback/lookback.h>

void run_plugin(int round);

static _Thread_local volatile char own[OWN_BYTES];

static void* work(void* unused) {
  LOOKBACK_SPAN("outer");
  for (int at = 0; at < 3; ++at) {
    LOOKBACK_SPAN("inner", "at", own[0]++, "text", "abc");
  }
  return unused;
}

void run_plugin(int round) {
  pthread_t thread;
  (void)round;
  work(NULL);
  if (pthread_create(&thread, NULL, work, NULL) == 0) pthread_join(thread, NULL);
}
