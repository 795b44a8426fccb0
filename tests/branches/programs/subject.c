/* Built plain, with blocks and with calls. The first argument says what it does. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef UNLINKED
#include <lookback/lookback.h>
#endif

#define APART __attribute__((noinline))
#define UNTRACED __attribute__((no_instrument_function))

static volatile int sum;
static sigjmp_buf way_out;
static int turns = 5;

APART void leaf(void) { sum = sum + 1; }

APART int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

APART void branchy(int n) {
  if (n % 2 == 0) leaf();
  sum = sum + fib(n);
}

APART void work(void) {
  for (int n = 0; n < 5; ++n) branchy(n);
#ifndef UNLINKED
  LOOKBACK_EVENT("worked");
#endif
}

APART void spin(void) {
  for (int n = 0; n < turns; ++n) leaf();
}

APART void jump_wild(uintptr_t address) {
  ((void (*)(void))address)();
  sum = 0;
}

APART void smash(void) {
  leaf();
  if (sum != 0) ((volatile uintptr_t*)__builtin_frame_address(0))[1] = 0x4141414141414141;
}

APART void doze(void) { usleep(20000); }

APART void dive(int depth) {
  if (depth == 0) siglongjmp(way_out, 1);
  if (depth > 0) dive(depth - 1);
}

/* Its frame is larger than those of the calls that the jump leaves. */
APART void roomy(void) {
  volatile char room[900];
  room[0] = 1;
  sum = sum + room[0];
}

APART void escape(void) {
  if (sigsetjmp(way_out, 1) == 0) dive(2);
  roomy();
}

APART void on_signal(int number) {
  leaf();
  if (number == SIGUSR2) siglongjmp(way_out, 1);
}

APART void interrupted(int number) {
  raise(number);
  leaf();
}

APART void signalled(void) {
  interrupted(SIGUSR1);
  if (sigsetjmp(way_out, 1) == 0) interrupted(SIGUSR2);
  roomy();
}

/* On a stack above that of the calls that they interrupt. */
UNTRACED static void handle_signals(char* stack, size_t size) {
  const stack_t alternate = {.ss_sp = stack, .ss_size = size};
  const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
  sigaltstack(&alternate, NULL);
  sigaction(SIGUSR1, &action, NULL);
  sigaction(SIGUSR2, &action, NULL);
}

APART void* in_thread(void* unused) {
  spin();
  return unused;
}

/* Two threads, a child that stays and one that executes this program again. */
APART int family(char* program) {
  pthread_t threads[2];
  int status = 0;
  for (int n = 0; n < 2; ++n) pthread_create(&threads[n], NULL, in_thread, NULL);
  for (int n = 0; n < 2; ++n) pthread_join(threads[n], NULL);
  if (fork() == 0) {
    spin();
    _exit(3);
  }
  wait(&status);
  if (WEXITSTATUS(status) != 3) return 1;
  if (fork() == 0) execl(program, program, "spin", NULL);
  wait(&status);
  return status;
}

APART void load(const char* path) {
  void* const plugin = dlopen(path, RTLD_NOW);
  int (*entry)(int) = NULL;
  *(void**)&entry = dlsym(plugin, "plugin_entry");
  sum = entry(sum);
  dlclose(plugin);
}

/* Works once for each line that it reads, and says so. */
APART void serve(void) {
  char letter = 0;
  while (write(STDOUT_FILENO, "ready\n", 6) == 6 && read(STDIN_FILENO, &letter, 1) == 1) work();
}

static void* await_input(void* unused) {
  while (getchar() != EOF) continue;
  turns = 0;
  return unused;
}

/* Is nearly always in spin(), or about to enter it, until its input ends. */
APART void busy(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, await_input, NULL);
  spin();
  printf("%d\n", getpid());
  fflush(stdout);
  while (*(volatile int*)&turns != 0) spin();
  puts("unharmed");
}

UNTRACED static int is(char** words, const char* verb) { return strcmp(words[1], verb) == 0; }

int main(int count, char** words) {
  const struct rlimit no_core = {0, 0};
  char stack[1 << 16];
  setrlimit(RLIMIT_CORE, &no_core);
  /* A sanitizer would catch it. */
  if (getenv("LOOKBACK_PANIC") == NULL) signal(SIGSEGV, SIG_DFL);
  if (is(words, "work")) work();
  if (is(words, "spin") && count > 2) turns = (int)strtol(words[2], NULL, 10);
  if (is(words, "spin")) spin();
  if (is(words, "fib")) sum = fib((int)strtol(words[2], NULL, 10));
  if (is(words, "wild")) jump_wild(strtoull(words[2], NULL, 16));
  if (is(words, "smash")) smash();
  if (is(words, "escape")) escape();
  if (is(words, "signals")) handle_signals(stack, sizeof stack);
  if (is(words, "signals")) signalled();
  if (is(words, "doze")) work();
  if (is(words, "doze")) doze();
  if (is(words, "serve")) serve();
  if (is(words, "busy")) busy();
  for (int at = 2; is(words, "load") && at < count; ++at) load(words[at]);
  return is(words, "family") ? family(words[0]) : 0;
}
