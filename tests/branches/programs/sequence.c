// Counts to five in a restartable sequence that has branches inside, and retries after each abort.
// It exits with 77 where the C library has registered no area for such sequences.
#include <stdio.h>
#include <unistd.h>

#if __has_include(<sys/rseq.h>)
#include <sys/rseq.h>

static long counter;

void committed(void) {}
void refused(void) {}

void count(void) {
  struct rseq* const area = (struct rseq*)((char*)__builtin_thread_pointer() + __rseq_offset);
retry:
  __asm__ goto(
      ".pushsection .data\n .balign 32\n"
      "9: .long 0, 0\n .quad 1f, 2f - 1f, 3f\n"
      ".popsection\n"
      "   lea 9b(%%rip), %%rax\n"
      "   mov %%rax, 8(%[area])\n"
      "1: mov (%[counter]), %%rax\n"
      "   cmp $5, %%rax\n"
      "   je %l[full]\n"
      "   jmp 4f\n"
      "4: inc %%rax\n"
      "   mov %%rax, (%[counter])\n"
      "2: jmp 5f\n"
      "   .long 0x53053053\n"
      "3: jmp %l[retry]\n"
      "5:\n"
      :
      : [area] "r"(area), [counter] "r"(&counter)
      : "rax", "memory", "cc"
      : retry, full);
  committed();
  return;
full:
  refused();
}

int main(void) {
  if (__rseq_size == 0) return 77;
  alarm(20);  // ends a loop of retries
  for (int at = 0; at < 7; ++at) count();
  printf("%ld\n", counter);
  return 0;
}
#else
int main(void) { return 77; }
#endif
