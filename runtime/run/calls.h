/* The machine code by which a function reaches its entry hook. arch/ implements this. */
#ifndef SHSTK_RUN_CALLS_H
#define SHSTK_RUN_CALLS_H

#include "runtime/run/elf_file.h"

struct call {
  uint64_t address;
  uint64_t target;
  bool through_got; /* the target is then the address of the GOT's entry */
  bool marked;      /* as shstk-cc marks each call of its hooks */
};

/* Finds the next call at or after `*offset`, and advances. The code is not decoded from its start,
 * so a call may be an accident of other instructions' bytes: only a known target confirms it. */
bool arch_next_call(const struct span *code, size_t *offset, struct call *call);

enum hook_kind {
  HOOK_INLINE,
  HOOK_GCC,
  HOOK_CLANG,
  HOOK_KINDS,
};

/* Which compiler a block of hooks serves. False if it is neither GCC's nor Clang's. */
bool arch_hooks_compiler(const struct file *block, enum hook_kind *kind);

#endif
