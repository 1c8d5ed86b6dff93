/* A switch of stacks by hand, as a coroutine library makes it. */
#ifndef SWITCH_STACKS_H
#define SWITCH_STACKS_H

/* Saves the registers and the stack pointer at `from`, and loads those at `to`. */
void switch_stacks(void **from, void *to);
#ifdef __aarch64__
#define SAVED_WORDS 12
#define RETURN_WORD 11
__asm__(".text\nswitch_stacks: stp x19, x20, [sp, #-96]!; stp x21, x22, [sp, #16]\n"
        "stp x23, x24, [sp, #32]; stp x25, x26, [sp, #48]; stp x27, x28, [sp, #64]\n"
        "stp x29, x30, [sp, #80]; mov x2, sp; str x2, [x0]; mov sp, x1\n"
        "ldp x21, x22, [sp, #16]; ldp x23, x24, [sp, #32]; ldp x25, x26, [sp, #48]\n"
        "ldp x27, x28, [sp, #64]; ldp x29, x30, [sp, #80]; ldp x19, x20, [sp], #96; ret");
#else
#define SAVED_WORDS 8
#define RETURN_WORD 6
__asm__(".text\nswitch_stacks: push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
#endif

#endif
