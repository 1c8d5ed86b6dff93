/* The inline functions of arch.h, for x86-64. Only arch.h includes this. */
#ifndef RUNTIME_LIB_ARCH_X86_64_INLINE_H
#define RUNTIME_LIB_ARCH_X86_64_INLINE_H

#include <sys/syscall.h>
#ifndef SHSTK_NO_VECTORS
#include <emmintrin.h>
#endif

#include "runtime/lib/arch/x86_64/copy.h"

ALWAYS_INLINE long arch_syscall(long number, long a, long b, long c, long d, long e, long f) {
  register long r10 __asm__("r10") = d;
  register long r8 __asm__("r8") = e;
  register long r9 __asm__("r9") = f;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return number;
}

ALWAYS_INLINE long arch_poll(struct pollfd *file, int milliseconds) {
  return arch_syscall(SYS_poll, (long)file, 1, milliseconds, 0, 0, 0);
}

ALWAYS_INLINE long arch_dup2(long from, int to) {
  return arch_syscall(SYS_dup2, from, to, 0, 0, 0, 0);
}

ALWAYS_INLINE long arch_vfork(void) {
  return arch_syscall(SYS_vfork, 0, 0, 0, 0, 0, 0);
}

ALWAYS_INLINE void arch_pause(void) {
  arch_syscall(SYS_pause, 0, 0, 0, 0, 0, 0);
}

ALWAYS_INLINE uintptr_t arch_thread_pointer(void) {
  uintptr_t pointer;
  __asm__("mov %%fs:0, %0" : "=r"(pointer));
  return pointer;
}

/* Without a shadow stack the instruction does nothing. */
ALWAYS_INLINE uintptr_t arch_shadow_sp(void) {
  uintptr_t ssp = 0;
  __asm__ volatile("rdsspq %0" : "+r"(ssp));
  return ssp;
}

#define TOKEN_BIT (UINT64_C(1) << 63)

ALWAYS_INLINE bool arch_is_token(const uint64_t *entry) {
  return *entry & TOKEN_BIT;
}

ALWAYS_INLINE const uint64_t *arch_token_target(const uint64_t *token) {
  return (const uint64_t *)(*token & ~TOKEN_BIT);
}

/* A real processor may find fault with a non-canonical address before it compares it. */
ALWAYS_INLINE bool arch_may_be_return_fault(const siginfo_t *info) {
  return info->si_signo == SIGSEGV && (info->si_code == SEGV_CPERR || info->si_code == SI_KERNEL);
}

#ifndef SHSTK_NO_VECTORS
ALWAYS_INLINE size_t arch_copy_entries(void **to, const uint64_t *from, size_t count) {
  return shstk_copy(to, from, count);
}

ALWAYS_INLINE void arch_hex_digits(uint64_t number, char digits[16]) {
  __m128i bytes = _mm_cvtsi64_si128((long long)__builtin_bswap64(number));
  __m128i values = _mm_unpacklo_epi8(_mm_srli_epi64(bytes, 4), bytes) & _mm_set1_epi8(15);
  __m128i letters = _mm_cmpgt_epi8(values, _mm_set1_epi8(9)) & _mm_set1_epi8('a' - '0' - 10);
  _mm_storeu_si128((void *)digits, _mm_add_epi8(_mm_add_epi8(values, letters), _mm_set1_epi8('0')));
}
#endif

ALWAYS_INLINE struct arch_frame arch_frame_of(const ucontext_t *context) {
  const greg_t *registers = context->uc_mcontext.gregs;
  return (struct arch_frame){(uintptr_t)registers[REG_RIP], (uintptr_t)registers[REG_RSP],
                             (uintptr_t)registers[REG_RBP], (uintptr_t)registers[REG_RBX], 0};
}

ALWAYS_INLINE uintptr_t arch_strip(uintptr_t address) {
  return address;
}

ALWAYS_INLINE size_t arch_slot_depth_for_hook(const uint8_t *pc) {
  (void)pc;
  return ARCH_PUSHED_BY_CALL;
}

/* glibc XORs an address in a jmp_buf with this secret, and rotates it. musl does neither. */
extern uint64_t shstk_jump_guard __attribute__((visibility("hidden")));
__attribute__((visibility("hidden"))) void shstk_jump_landing(void);

ALWAYS_INLINE uint64_t jump_unscramble(uint64_t word) {
  return (word >> JUMP_ROTATION | word << (64 - JUMP_ROTATION) % 64) ^ shstk_jump_guard;
}

ALWAYS_INLINE uintptr_t arch_jump_sp(const struct arch_jump_buffer *buffer) {
  return jump_unscramble(buffer->scrambled_rsp);
}

ALWAYS_INLINE uintptr_t arch_jump_pc(const struct arch_jump_buffer *buffer) {
  return jump_unscramble(buffer->scrambled_rip);
}

ALWAYS_INLINE void arch_jump_divert(struct arch_jump_buffer *copy,
                                    const struct arch_jump_buffer *original) {
  uint64_t landing = (uintptr_t)shstk_jump_landing ^ shstk_jump_guard;
  copy->scrambled_rip = landing << JUMP_ROTATION | landing >> (64 - JUMP_ROTATION) % 64;
  copy->rbx = (uintptr_t)original;
}

ALWAYS_INLINE void arch_jump_set_libc_shadow_sp(struct arch_jump_buffer *buffer,
                                                uintptr_t shadow_sp) {
  buffer->glibc_shadow_sp = shadow_sp;
}

ALWAYS_INLINE void *arch_context_spare(const ucontext_t *context) {
  return (void *)context->uc_mcontext.__reserved1;
}

/* mov $SYS_rt_sigreturn, %rax; syscall */
ALWAYS_INLINE bool arch_is_signal_trampoline(const void *code) {
  typedef uint64_t __attribute__((may_alias, aligned(1))) eight_bytes;
  static const char bytes[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05";
  return *(const eight_bytes *)code == *(const eight_bytes *)bytes &&
         ((const char *)code)[8] == bytes[8];
}

#endif
