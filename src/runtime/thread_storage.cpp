#include "runtime/thread_storage.hpp"

#ifdef LOOKBACK_DETAIL_ASKS_FOR_OFFSET

// The linker rewrites these instructions, so they are as each processor's ABI gives them.
#ifdef __x86_64__
#define LOOKBACK_CALL_DESCRIPTOR(variable) \
  "push %rbx\n"                            \
  ".cfi_adjust_cfa_offset 8\n"             \
  ".cfi_offset %rbx, -16\n"                \
  "lea " variable                          \
  "@tlsdesc(%rip), %rax\n"                 \
  "mov %rax, %rbx\n"                       \
  "call *" variable                        \
  "@tlscall(%rax)\n"                       \
  "mov %rbx, %rdx\n"                       \
  "pop %rbx\n"                             \
  ".cfi_adjust_cfa_offset -8\n"            \
  ".cfi_restore %rbx\n"
#else
#define LOOKBACK_CALL_DESCRIPTOR(variable) \
  "stp x19, x30, [sp, -16]!\n"             \
  ".cfi_adjust_cfa_offset 16\n"            \
  ".cfi_offset x19, -16\n"                 \
  ".cfi_offset x30, -8\n"                  \
  "adrp x0, :tlsdesc:" variable            \
  "\n"                                     \
  "ldr x1, [x0, #:tlsdesc_lo12:" variable  \
  "]\n"                                    \
  "add x0, x0, #:tlsdesc_lo12:" variable   \
  "\n"                                     \
  "mov x19, x0\n"                          \
  ".tlsdesccall " variable                 \
  "\n"                                     \
  "blr x1\n"                               \
  "mov x1, x19\n"                          \
  "ldp x19, x30, [sp], 16\n"               \
  ".cfi_adjust_cfa_offset -16\n"           \
  ".cfi_restore x19\n"                     \
  ".cfi_restore x30\n"
#endif

// clang-format off
#define LOOKBACK_DEFINE_DESCRIBE(function, variable) \
  asm(".pushsection .text\n"                         \
      ".balign 16\n"                                 \
      ".globl " function "\n"                        \
      ".hidden " function "\n"                       \
      ".type " function ", %function\n"              \
      function ":\n"                                 \
      ".cfi_startproc\n"                             \
      LOOKBACK_CALL_DESCRIPTOR(variable)             \
      "ret\n"                                        \
      ".cfi_endproc\n"                               \
      ".size " function ", . - " function "\n"       \
      ".popsection")
// clang-format on

LOOKBACK_DEFINE_DESCRIBE("lookback_describe_thread", "lookback_thread");
LOOKBACK_DEFINE_DESCRIBE("lookback_describe_v1_thread", "lookback_v1_thread");

#endif
