#include "preload/loader/trampolines.hpp"

namespace allfold::preload {
[[gnu::used]] constinit std::array<std::atomic<void*>, symbols.size()> allfold_targets{};
}

// No replaced function takes a float by value, so only the integer registers are saved.
// clang-format off
#if defined(__x86_64__)
asm(R"(
  .macro allfold_jump index
  endbr64
  movq allfold_targets+8*\index(%rip), %r11
  testq %r11, %r11
  jz 1f
  jmp *%r11
1:movl $\index, %r11d
  jmp allfold_ask
  .endm

  .pushsection .text
allfold_ask:
  .cfi_startproc
  .irp register, rax, rdi, rsi, rdx, rcx, r8, r9
  pushq %\register
  .cfi_adjust_cfa_offset 8
  .endr
  movq %r11, %rdi
  movq 56(%rsp), %rsi
  call allfold_find_target
  movq %rax, %r11
  .irp register, r9, r8, rcx, rdx, rsi, rdi, rax
  popq %\register
  .cfi_adjust_cfa_offset -8
  .endr
  jmp *%r11
  .cfi_endproc
  .popsection
)");
#elif defined(__aarch64__)
asm(R"(
  .macro allfold_jump index
  hint 34
  adrp x16, allfold_targets+8*\index
  add x16, x16, :lo12:allfold_targets+8*\index
  ldar x16, [x16]
  cbz x16, 1f
  br x16
1:mov x17, \index
  b allfold_ask
  .endm

  .pushsection .text
  .p2align 2
allfold_ask:
  .cfi_startproc
  stp x29, x30, [sp, -80]!
  .cfi_def_cfa_offset 80
  .cfi_offset x29, -80
  .cfi_offset x30, -72
  stp x0, x1, [sp, 16]
  stp x2, x3, [sp, 32]
  stp x4, x5, [sp, 48]
  stp x6, x7, [sp, 64]
  mov x0, x17
  mov x1, x30
  bl allfold_find_target
  mov x16, x0
  ldp x0, x1, [sp, 16]
  ldp x2, x3, [sp, 32]
  ldp x4, x5, [sp, 48]
  ldp x6, x7, [sp, 64]
  ldp x29, x30, [sp], 80
  .cfi_restore x29
  .cfi_restore x30
  .cfi_def_cfa_offset 0
  br x16
  .cfi_endproc
  .popsection
)");
#else
#error "The drop-in runs on x86-64 and aarch64. Configure with -DALLFOLD_BUILD_COMMAND=OFF."
#endif

#define ALLFOLD_EXPORTED(index, name)      \
  asm(".pushsection .text\n"               \
      ".p2align 5\n"                       \
      ".globl " #name "\n"                 \
      ".type " #name ", %function\n"       \
      #name ":\n"                          \
      ".cfi_startproc\n"                   \
      "allfold_jump " #index "\n"          \
      ".cfi_endproc\n"                     \
      ".size " #name ", . - " #name "\n"   \
      ".popsection");
#include "symbols.inc"
// clang-format on
