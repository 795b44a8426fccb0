// Spins under a few calls. The argument has two letters: first `w` for a call with a frame wider
// than any copy of the stack, and then `f` for a call through a function without a frame pointer.
#include <time.h>

#define KEPT __attribute__((noinline))

KEPT void leaf(void) {
  for (int at = 0; at < 1000000; ++at) __asm__ volatile("" : "+r"(at));
}

KEPT void inner(void) {
  while (clock() < CLOCKS_PER_SEC / 20) leaf();
}

KEPT void wide(void) {
  char room[100000];
  __asm__ volatile("" : : "r"(room) : "memory");
  inner();
}

// It leaves the frame pointer alone, so a walk by that would leave its caller out.
void frameless(void (*next)(void));
#ifdef __x86_64__
__asm__(
    ".pushsection .text\n"
    ".type frameless, @function\n"
    "frameless:\n"
#ifdef __GCC_HAVE_DWARF2_CFI_ASM
    "  .cfi_startproc\n  push %rax\n  .cfi_adjust_cfa_offset 8\n  call *%rdi\n"
    "  pop %rax\n  .cfi_adjust_cfa_offset -8\n  ret\n  .cfi_endproc\n"
#else
    "  push %rax\n  call *%rdi\n  pop %rax\n  ret\n"
#endif
    ".size frameless, . - frameless\n"
    ".popsection");
#else
void frameless(void (*next)(void)) { next(); }
#endif

KEPT void outer(const char* how) {
  void (*const next)(void) = how[0] == 'w' ? wide : inner;
  if (how[1] == 'f') {
    frameless(next);
  } else {
    next();
  }
}

int main(int count, char** words) {
  outer(words[count - 1]);
  return 0;
}
