/* The constants and types of arch.h, for AArch64. Its shadow stack is the guarded control stack. */
#ifndef RUNTIME_LIB_ARCH_AARCH64_TYPES_H
#define RUNTIME_LIB_ARCH_AARCH64_TYPES_H

#include <linux/audit.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/lib/arch/aarch64/offsets.h"

#define ARCH_INLINE_HEADER "runtime/lib/arch/aarch64/inline.h"

#define PAGE_BYTES ((uintptr_t)4096)
#define LARGEST_PAGE_BYTES ((uintptr_t)65536)
#define ARCH_ADDRESS_BITS JUMP_ADDRESS_BITS
#define ARCH_AUDIT AUDIT_ARCH_AARCH64
#define ARCH_MAPPED_BITS 48
#define ARCH_PUSHED_BY_CALL 0
#define ARCH_DIRECT_CALL_BYTES 4
#define ARCH_CANARY_OFFSET 0
#define ARCH_SHADOW_END_BYTES 8 /* a word of 0 */
#define ARCH_STACK_PER_SHADOW 2

#define ARCH_NAME "AArch64"
#define ARCH_FEATURE "GCS"
#define ARCH_TUNABLE "glibc.cpu.aarch64_gcs=3"
#define ARCH_KERNEL_OPTION "CONFIG_ARM64_GCS"
#define ARCH_KERNEL_RELEASE "6.13"
#define ARCH_BOOT_OPTION "arm64.nogcs"
#define ARCH_LOCKED "is locked, by glibc or by having been turned off once"

#define ARCH_LIBC_ALWAYS_POPS 1
#define ARCH_ACTION_FLAGS 0
#define ARCH_MAP_SHADOW_STACK_FLAGS 3 /* SHADOW_STACK_SET_TOKEN and SHADOW_STACK_SET_MARKER */

#define ARCH_DWARF_BASE 19
#define ARCH_DWARF_FP 29
#define ARCH_DWARF_RETURN 30
#define ARCH_DWARF_SP 31

#define ARCH_SIGNAL_CONTEXT 128 /* past the siginfo_t */
#define ARCH_KERNEL_HAS_TRAMPOLINE 1
#define ARCH_TRAMPOLINE_BYTES 8
#define ARCH_TRAMPOLINE_ALIGNMENT 4

/* Clang's __builtin_dwarf_cfa gives the frame pointer here. The caller's frame lies above the two
 * words that it points to. */
#ifdef __clang__
#define ARCH_CALLER_SP() ((uintptr_t)__builtin_frame_address(0) + 2 * sizeof(void *))
#else
#define ARCH_CALLER_SP() ((uintptr_t)__builtin_dwarf_cfa())
#endif

/* Laid out as the kernel's record of them. */
struct arch_vector_state {
  _Alignas(16) char bytes[VECTORS_BYTES];
};

/* glibc's pthread_cleanup_push hands __sigsetjmp no more than this. */
struct __attribute__((may_alias)) arch_jump_buffer {
  uint64_t x19, x20_to_x29[10], scrambled_pc;
  uint64_t context;
  uint64_t scrambled_sp, d8_to_d15[8];
#ifdef __GLIBC__
  int mask_was_saved;
  uint32_t tag;
  uint64_t mask;
  uint64_t shadow_sp;
  uint64_t unused;
  uint64_t glibc_shadow_sp; /* written by glibc from 2.41, whoever turned the shadow stack on */
#else
  uint64_t of_sigsetjmp[3];
  uint64_t shadow_sp;
  uint32_t tag;
  int mask_was_saved;       /* never set */
  uint64_t glibc_shadow_sp; /* never read */
#endif
};
_Static_assert(offsetof(struct arch_jump_buffer, scrambled_sp) == JUMP_SP &&
                   offsetof(struct arch_jump_buffer, scrambled_pc) == JUMP_PC &&
                   offsetof(struct arch_jump_buffer, context) == JUMP_CONTEXT &&
                   offsetof(struct arch_jump_buffer, shadow_sp) == JUMP_GCSPR,
               "offsets.h");

#endif
