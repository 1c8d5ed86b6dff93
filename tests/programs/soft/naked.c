/* A naked function has no frame, and must get no gate. */
#include <stdio.h>

#include "../entries.h"

#define ADD "lea (%rdi, %rsi), %rax; ret"
#define CALL_ADD                                                                                   \
  "push %rbp; push %rbp; xor %ebp, %ebp; mov %rdi, %rax; mov $20, %edi; mov $30, %esi\n"           \
  "call *%rax; pop %rbp; pop %rbp; ret"

__attribute__((naked, noinline)) static long add(long a, long b) {
  __asm__(ADD);
}

/* As a coroutine starts: with no frame pointer, and the stack aligned the other way. */
__attribute__((naked, noinline)) static long add_from_assembly(long (*function)(long, long)) {
  __asm__(CALL_ADD);
}

int main(void) {
  printf("%ld %ld ", add(2, 3), add_from_assembly(add));
  printf("%zu entry\n", count_entries());
}
