/* The inline functions of arch.h, for AArch64. Only arch.h includes this. Newer instructions are
 * written by number, for older assemblers. A CPU takes a hint that it does not know for a NOP. */
#ifndef RUNTIME_LIB_ARCH_AARCH64_INLINE_H
#define RUNTIME_LIB_ARCH_AARCH64_INLINE_H

#include <sys/syscall.h>
#include <time.h>
#ifndef SHSTK_NO_VECTORS
#include <arm_neon.h>
#endif

#include "runtime/abi/hooks.h"

ALWAYS_INLINE long arch_syscall(long number, long a, long b, long c, long d, long e, long f) {
  register long x8 __asm__("x8") = number;
  register long x0 __asm__("x0") = a;
  register long x1 __asm__("x1") = b;
  register long x2 __asm__("x2") = c;
  register long x3 __asm__("x3") = d;
  register long x4 __asm__("x4") = e;
  register long x5 __asm__("x5") = f;
  __asm__ volatile("svc #0"
                   : "+r"(x0)
                   : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                   : "memory");
  return x0;
}

ALWAYS_INLINE long arch_poll(struct pollfd *file, int milliseconds) {
  struct timespec limit = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
  return arch_syscall(SYS_ppoll, (long)file, 1, (long)&limit, 0, 0, 0);
}

ALWAYS_INLINE long arch_dup2(long from, int to) {
  return from == to ? to : arch_syscall(SYS_dup3, from, to, 0, 0, 0, 0);
}

ALWAYS_INLINE long arch_vfork(void) {
  return arch_syscall(SYS_clone, VFORK_FLAGS, 0, 0, 0, 0, 0);
}

ALWAYS_INLINE void arch_pause(void) {
  arch_syscall(SYS_ppoll, 0, 0, 0, 0, 0, 0);
}

ALWAYS_INLINE uintptr_t arch_thread_pointer(void) {
  uintptr_t pointer;
  __asm__("mrs %0, tpidr_el0" : "=r"(pointer));
  return pointer;
}

/* As READ_GCSPR in asm.inc. */
ALWAYS_INLINE uintptr_t arch_shadow_sp(void) {
  register uintptr_t is_off __asm__("x16") = 1;
  __asm__ volatile("hint #40" : "+r"(is_off));
  uintptr_t gcspr = 0;
  if (!is_off)
    __asm__ volatile("hint #19\n\tmrs %0, s3_3_c2_c5_1" : "=r"(gcspr) : : "memory");
  return gcspr;
}

/* A signal's token is its own address, less the low 12 bits. */
ALWAYS_INLINE uint64_t signal_token_at(const uint64_t *entry) {
  return (uintptr_t)entry & ~UINT64_C(0xfff);
}

ALWAYS_INLINE bool arch_is_token(const uint64_t *entry) {
  return *entry == signal_token_at(entry) || (int64_t)*entry < 0;
}

ALWAYS_INLINE const uint64_t *arch_token_target(const uint64_t *token) {
  return token + 1;
}

ALWAYS_INLINE bool arch_may_be_return_fault(const siginfo_t *info) {
  return info->si_signo == SIGSEGV && info->si_code == SEGV_CPERR;
}

#ifndef SHSTK_NO_VECTORS
#include "runtime/lib/arch/aarch64/vectors.h"

ALWAYS_INLINE size_t arch_copy_entries(void **to, const uint64_t *from, size_t count) {
  if (copy_all(to, from, count))
    return count;
  size_t before_token = 0;
  while (before_token < count && !arch_is_token(&from[before_token]))
    before_token++;
  return before_token;
}

ALWAYS_INLINE void arch_hex_digits(uint64_t number, char digits[16]) {
  uint8x8_t bytes = vcreate_u8(__builtin_bswap64(number));
  uint8x8x2_t values = vzip_u8(vshr_n_u8(bytes, 4), vand_u8(bytes, vdup_n_u8(15)));
  vst1q_u8((uint8_t *)digits, vqtbl1q_u8(vld1q_u8((const uint8_t *)"0123456789abcdef"),
                                         vcombine_u8(values.val[0], values.val[1])));
}
#endif

ALWAYS_INLINE struct arch_frame arch_frame_of(const ucontext_t *context) {
  const mcontext_t *saved = &context->uc_mcontext;
  return (struct arch_frame){saved->pc, saved->sp, saved->regs[ARCH_DWARF_FP],
                             saved->regs[ARCH_DWARF_BASE], saved->regs[ARCH_DWARF_RETURN]};
}

ALWAYS_INLINE uintptr_t arch_strip(uintptr_t address) {
  register uintptr_t x30 __asm__("x30") = address;
  __asm__("hint #7" : "+r"(x30)); /* XPACLRI */
  return x30;
}

/* The second no-op after the call tells. */
ALWAYS_INLINE size_t arch_slot_depth_for_hook(const uint8_t *pc) {
  return A64_SLOT_NOP_NUMBER(((const uint32_t *)pc)[1]);
}

/* glibc XORs an address in a jmp_buf with this secret. With musl it is 0. */
extern uint64_t shstk_jump_guard __attribute__((visibility("hidden")));
__attribute__((visibility("hidden"))) void shstk_jump_landing(void);

ALWAYS_INLINE uintptr_t arch_jump_sp(const struct arch_jump_buffer *buffer) {
  return buffer->scrambled_sp ^ shstk_jump_guard;
}

ALWAYS_INLINE uintptr_t arch_jump_pc(const struct arch_jump_buffer *buffer) {
  return buffer->scrambled_pc ^ shstk_jump_guard;
}

ALWAYS_INLINE void arch_jump_divert(struct arch_jump_buffer *copy,
                                    const struct arch_jump_buffer *original) {
  copy->scrambled_pc = (uintptr_t)shstk_jump_landing ^ shstk_jump_guard;
  copy->x19 = (uintptr_t)original;
}

ALWAYS_INLINE void arch_jump_set_libc_shadow_sp(struct arch_jump_buffer *buffer,
                                                uintptr_t shadow_sp) {
  buffer->glibc_shadow_sp = shadow_sp;
}

/* libc's records come nowhere near the end. Only the kernel's can, in a handler's context. */
ALWAYS_INLINE void *arch_context_spare(const ucontext_t *context) {
  return (char *)(context + 1) - ARCH_CONTEXT_SPARE_BYTES;
}

ALWAYS_INLINE bool arch_is_signal_trampoline(const void *code) {
  typedef uint32_t __attribute__((may_alias, aligned(1))) instruction;
  const volatile instruction *words = code;
  return words[0] == 0xd2801168 && words[1] == 0xd4000001; /* mov x8, #SYS_rt_sigreturn; svc #0 */
}

#endif
