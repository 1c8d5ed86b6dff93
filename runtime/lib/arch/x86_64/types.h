/* The constants and types of arch.h, for x86-64. */
#ifndef RUNTIME_LIB_ARCH_X86_64_TYPES_H
#define RUNTIME_LIB_ARCH_X86_64_TYPES_H

#include <linux/audit.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/lib/arch/x86_64/offsets.h"

#define ARCH_INLINE_HEADER "runtime/lib/arch/x86_64/inline.h"

#define PAGE_BYTES ((uintptr_t)4096)
#define LARGEST_PAGE_BYTES PAGE_BYTES
#define ARCH_ADDRESS_BITS JUMP_ADDRESS_BITS
#define ARCH_AUDIT AUDIT_ARCH_X86_64
#define ARCH_MAPPED_BITS 47
#define ARCH_PUSHED_BY_CALL 8
#define ARCH_DIRECT_CALL_BYTES 5
#define ARCH_CANARY_OFFSET 0x28
#define ARCH_SHADOW_END_BYTES 0
#define ARCH_STACK_PER_SHADOW 1

#define ARCH_NAME "x86-64"
#define ARCH_FEATURE "CET"
#define ARCH_TUNABLE "glibc.cpu.hwcaps=SHSTK"
#define ARCH_KERNEL_OPTION "CONFIG_X86_USER_SHADOW_STACK"
#define ARCH_KERNEL_RELEASE "6.6"
#define ARCH_BOOT_OPTION "nousershstk"
#define ARCH_LOCKED "is locked, usually by glibc"

#define ARCH_LIBC_ALWAYS_POPS 0
#define ARCH_ACTION_FLAGS 0x04000000  /* SA_RESTORER */
#define ARCH_MAP_SHADOW_STACK_FLAGS 1 /* SHADOW_STACK_SET_TOKEN */

#define ARCH_DWARF_BASE 3    /* rbx */
#define ARCH_DWARF_FP 6      /* rbp */
#define ARCH_DWARF_SP 7      /* rsp */
#define ARCH_DWARF_RETURN 16 /* rip */

#define ARCH_SIGNAL_CONTEXT 0
#define ARCH_KERNEL_HAS_TRAMPOLINE 0
#define ARCH_TRAMPOLINE_BYTES 9
#define ARCH_TRAMPOLINE_ALIGNMENT 16

#define ARCH_CALLER_SP() ((uintptr_t)__builtin_dwarf_cfa())

/* x87, SSE, AVX and the three parts of AVX-512, as XSAVE writes them. */
struct arch_vector_state {
  _Alignas(64) char bytes[2688];
};

/* glibc's pthread_cleanup_push hands __sigsetjmp no more than this. */
struct __attribute__((may_alias)) arch_jump_buffer {
  uint64_t rbx, other_registers[5], scrambled_rsp, scrambled_rip;
#ifdef __GLIBC__
  int mask_was_saved;
  uint32_t tag;
  uint64_t mask;
  uint64_t context;
  uint64_t glibc_shadow_sp; /* written by a glibc built with CET */
  uint64_t shadow_sp;
#else
  uint64_t of_sigsetjmp[3];
  uint64_t context, shadow_sp;
  uint32_t tag;
  int mask_was_saved;       /* never set */
  uint64_t glibc_shadow_sp; /* never read */
#endif
};
_Static_assert(offsetof(struct arch_jump_buffer, scrambled_rsp) == JUMP_RSP &&
                   offsetof(struct arch_jump_buffer, scrambled_rip) == JUMP_RIP &&
                   offsetof(struct arch_jump_buffer, context) == JUMP_CONTEXT &&
                   offsetof(struct arch_jump_buffer, shadow_sp) == JUMP_SSP,
               "offsets.h");

#endif
