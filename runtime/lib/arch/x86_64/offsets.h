/* Numbers that assembly shares with C. The C files that own the types check them. */
#ifndef RUNTIME_LIB_ARCH_X86_64_OFFSETS_H
#define RUNTIME_LIB_ARCH_X86_64_OFFSETS_H

#include "runtime/lib/libc/libc.h"

/* struct process */
#define PROCESS_ENABLED_BY_GLIBC 1

/* struct arch_jump_buffer */
#define JUMP_RBX 0
#define JUMP_RSP 48
#define JUMP_RIP 56
#define JUMP_SSP 96
#define JUMP_ADDRESS_BITS 48
#ifdef __GLIBC__
#define JUMP_CONTEXT 80
#define JUMP_ROTATION 17
#else
#define JUMP_CONTEXT 88
#define JUMP_ROTATION 0
#endif

/* ucontext_t */
#define UC_R8 40
#define UC_R9 48
#define UC_R12 72
#define UC_R13 80
#define UC_R14 88
#define UC_R15 96
#define UC_RDI 104
#define UC_RSI 112
#define UC_RBP 120
#define UC_RBX 128
#define UC_RDX 136
#define UC_RCX 152
#define UC_RSP 160
#define UC_RIP 168
#define UC_FPREGS 224
#define UC_FPREGS_MEM 424
#define UC_MXCSR 448

/* struct arch_frame */
#define FRAME_PC 0
#define FRAME_SP 8
#define FRAME_RBP 16
#define FRAME_RBX 24

/* The versions of glibc's symbols. */
// clang-format off
#define FIRST_GLIBC GLIBC_2.2.5
#define GLIBC_WITH_CHECKED_JUMP GLIBC_2.11
// clang-format on

/* arch_prctl */
#define SHADOW_STACK_ENABLE 0x5001
#define SHADOW_STACK_DISABLE 0x5002
#define SHADOW_STACK_STATUS 0x5005
#define FEATURE_SHSTK 1
#define FEATURE_WRSS 2

#endif
