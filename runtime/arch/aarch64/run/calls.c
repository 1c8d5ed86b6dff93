/* Calls of the entry hooks, as they look in a file of AArch64 code. */
#include "runtime/run/calls.h"

#include "runtime/abi/hooks.h"

#define BL 0x94000000
#define BL_MASK 0xfc000000

/* Clang's hooks find the slot by the frame pointer. */
#define ADDRESSES_SLOT 0x910023b1 /* add x17, x29, #8 */

bool arch_next_call(const struct span *code, size_t *offset, struct call *call) {
  uint32_t word, next;
  for (size_t at = *offset + -(code->address + *offset) % sizeof word;
       file_read(&code->content, at, &word, sizeof word); at += sizeof word) {
    if ((word & BL_MASK) != BL)
      continue;
    *offset = at + sizeof word;
    *call = (struct call){
        .address = code->address + at,
        .target = code->address + at + (uint64_t)((int32_t)(word << 6) >> 4),
        .marked = file_read(&code->content, *offset, &next, sizeof next) &&
                  (next & A64_MARKER_MASK) == A64_MARKER,
    };
    return true;
  }
  return false;
}

/* GCC has none here. */
bool arch_hooks_compiler(const struct file *block, enum hook_kind *kind) {
  *kind = HOOK_CLANG;
  uint32_t word;
  for (size_t at = 0; file_read(block, at, &word, sizeof word); at += sizeof word)
    if (word == ADDRESSES_SLOT)
      return true;
  return false;
}
