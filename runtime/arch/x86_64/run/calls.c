/* Calls of the entry hooks, as they look in a file of x86-64 code. */
#include "runtime/run/calls.h"

#include <string.h>

#define DIRECT_CALL "\xe8"
#define CALL_THROUGH_GOT "\xff\x15"

/* An eight-byte nop that no assembler pads with. Its last four bytes are data. */
#define MARKER_BY_SP "\x0f\x1f\x84\x24"
#define MARKER_BY_FP "\x0f\x1f\x84\x25"

/* The hooks of every release compare the newest entry's slot with the function's own. */
#define COMPARES_SP "\x4b\x39\x24\x0a" /* cmp %rsp, (%r10, %r9) */
#define COMPARES_FP "\x4b\x39\x2c\x0a" /* cmp %rbp, (%r10, %r9) */

/* `offset` is no greater than the size. */
static inline bool has_at(const struct file *code, size_t offset, const char *bytes) {
  return code->size - offset >= strlen(bytes) &&
         memcmp(code->bytes + offset, bytes, strlen(bytes)) == 0;
}

bool arch_next_call(const struct span *code, size_t *offset, struct call *call) {
  const struct file *content = &code->content;
  for (size_t at = *offset; at < content->size; at++) {
    bool direct = has_at(content, at, DIRECT_CALL);
    if (!direct && !has_at(content, at, CALL_THROUGH_GOT))
      continue;
    int32_t distance;
    size_t operand = at + strlen(direct ? DIRECT_CALL : CALL_THROUGH_GOT);
    if (!file_read(content, operand, &distance, sizeof distance))
      break;
    size_t end = operand + sizeof distance;
    *call = (struct call){
        .address = code->address + at,
        .target = code->address + end + (uint64_t)distance,
        .through_got = !direct,
        .marked =
            direct && (has_at(content, end, MARKER_BY_SP) || has_at(content, end, MARKER_BY_FP)),
    };
    *offset = at + 1;
    return true;
  }
  return false;
}

static bool has(const struct file *code, const char *bytes) {
  return memmem(code->bytes, code->size, bytes, strlen(bytes)) != NULL;
}

bool arch_hooks_compiler(const struct file *block, enum hook_kind *kind) {
  *kind = has(block, COMPARES_SP) ? HOOK_GCC : HOOK_CLANG;
  return *kind == HOOK_GCC || has(block, COMPARES_FP);
}
