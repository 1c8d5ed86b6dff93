/* Numbers that assembly shares with C. The C files that own the types check them. */
#ifndef RUNTIME_LIB_ARCH_AARCH64_OFFSETS_H
#define RUNTIME_LIB_ARCH_AARCH64_OFFSETS_H

#include "runtime/lib/libc/libc.h"

/* struct process */
#define PROCESS_ENABLED_BY_GLIBC 1

/* struct arch_jump_buffer */
#define JUMP_X19 0
#define JUMP_PC 88
#define JUMP_CONTEXT 96
#define JUMP_SP 104
#define JUMP_ADDRESS_BITS 48
#ifdef __GLIBC__
#define JUMP_GCSPR 192
#else
#define JUMP_GCSPR 200
#endif

/* ucontext_t. Its records start with that of the vector registers. */
#define UC_X(number) (184 + 8 * (number))
#define UC_SP 432
#define UC_PC 440
#define UC_RECORDS 464
#define VECTORS_MAGIC 0x46508001
#define VECTORS_BYTES 528
#define VECTORS_FPSR 8
#define VECTORS_Q(number) (16 + 16 * (number))

/* struct arch_frame */
#define FRAME_PC 0
#define FRAME_FP 16

#define VFORK_FLAGS 0x4111 /* CLONE_VM, CLONE_VFORK and SIGCHLD */

/* The versions of glibc's symbols. */
// clang-format off
#define FIRST_GLIBC GLIBC_2.17
#define GLIBC_WITH_CHECKED_JUMP GLIBC_2.17
// clang-format on

/* prctl */
#define GCS_GET_STATUS 74
#define GCS_SET_STATUS 75
#define GCS_ENABLE 1
#define GCS_WRITE 2
#define GCS_PUSH 4

#endif
