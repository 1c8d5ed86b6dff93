/* Inline assembly for generated programs. It ties values to the registers that a gate would like to
 * use, and reads them in ways that are easy to overlook. Both architectures compute the same. */
#ifndef GENERATED_ASSEMBLY_H
#define GENERATED_ASSEMBLY_H

#include <sys/syscall.h>

typedef unsigned long u64;
#define INLINE static inline __attribute__((always_inline))

/* in_N(x) is x, which the compiler tends to leave in that register until its next use. twice_N(x)
 * adds the register to itself by an instruction that is given as a number. low_N(x, y) replaces the
 * low 16 bits of x with those of y, which is a write that needs the old value. */
#define TIE_TO_REGISTER(number, name, doubling)                                                    \
  INLINE u64 in_##number(u64 x) {                                                                  \
    register u64 tied __asm__(name) = x;                                                           \
    __asm__ volatile("" : "+r"(tied));                                                             \
    return tied;                                                                                   \
  }                                                                                                \
  INLINE u64 twice_##number(u64 x) {                                                               \
    register u64 tied __asm__(name) = x;                                                           \
    __asm__ volatile(doubling : "+r"(tied) : : "cc");                                              \
    return tied;                                                                                   \
  }                                                                                                \
  INLINE u64 low_##number(u64 x, u64 y) {                                                          \
    register u64 tied __asm__(name) = x;                                                           \
    __asm__ volatile(REPLACE_LOW_BITS : "+r"(tied) : "r"(y));                                      \
    return tied;                                                                                   \
  }

#ifdef __x86_64__

#define REPLACE_LOW_BITS "movw %w1, %w0"
#define JUMP_IF_ODD(x, label) __asm__ goto("testb $1, %b0; jnz %l1" : : "r"(x) : "cc" : label)
TIE_TO_REGISTER(0, "r11", ".byte 0x4d, 0x01, 0xdb")
TIE_TO_REGISTER(1, "r10", ".byte 0x4d, 0x01, 0xd2")
TIE_TO_REGISTER(2, "r9", ".byte 0x4d, 0x01, 0xc9")
TIE_TO_REGISTER(3, "rcx", ".byte 0x48, 0x01, 0xc9")

/* The kernel takes only 8 as the size of a set of signals. */
INLINE u64 ask_kernel(u64 size) {
  register u64 fourth __asm__("r10") = size;
  u64 result = SYS_rt_sigprocmask;
  __asm__ volatile("syscall"
                   : "+a"(result)
                   : "D"(0L), "S"(0L), "d"(0L), "r"(fourth)
                   : "rcx", "r11");
  return result;
}

INLINE u64 high_product(u64 x, u64 y) {
  u64 high;
  __asm__("mulq %2" : "=d"(high), "+a"(x) : "r"(y) : "cc");
  return high;
}

INLINE int is_below(u64 x, u64 y) {
  int carry;
  __asm__("cmpq %2, %1" : "=@ccb"(carry) : "r"(x), "r"(y));
  return carry;
}

INLINE void copy_words(u64 *to, const u64 *from, u64 count) {
  __asm__ volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
}

/* Calls a NO_CALLER_SAVED function, with values in registers that only that convention keeps. The
 * call steps over the red zone and aligns the stack. */
INLINE u64 call_unseen(void *function, u64 x) {
  register u64 r10 __asm__("r10") = x + 1, r11 __asm__("r11") = x + 2;
  __asm__ volatile("movq %%rsp, %%r15; addq $-128, %%rsp; andq $-16, %%rsp\n"
                   "\tcall *%3; movq %%r15, %%rsp"
                   : "+D"(x), "+r"(r10), "+r"(r11)
                   : "a"(function)
                   : "r15", "cc", "memory");
  return r10 + 2 * r11;
}
#define CALL_UNSEEN(function, x) call_unseen((void *)function, x)

#else

#define REPLACE_LOW_BITS "bfxil %0, %1, #0, #16"
#define JUMP_IF_ODD(x, label) __asm__ goto("tbnz %0, #0, %l1" : : "r"(x) : : label)
TIE_TO_REGISTER(0, "x16", ".inst 0x8b100210")
TIE_TO_REGISTER(1, "x17", ".inst 0x8b110231")
TIE_TO_REGISTER(2, "x9", ".inst 0x8b090129")
TIE_TO_REGISTER(3, "x30", ".inst 0x8b1e03de")

INLINE u64 ask_kernel(u64 size) {
  register u64 result __asm__("x0") = 0, set __asm__("x1") = 0, old __asm__("x2") = 0;
  register u64 fourth __asm__("x3") = size, number __asm__("x8") = SYS_rt_sigprocmask;
  __asm__ volatile("svc #0" : "+r"(result) : "r"(set), "r"(old), "r"(fourth), "r"(number));
  return result;
}

INLINE u64 high_product(u64 x, u64 y) {
  return (unsigned __int128)x * y >> 64;
}

INLINE int is_below(u64 x, u64 y) {
  return x < y;
}

INLINE void copy_words(u64 *to, const u64 *from, u64 count) {
  while (count--)
    *to++ = *from++;
}

#define CALL_UNSEEN(function, x) (function(x), 3 * (x) + 5)

#endif
#endif
