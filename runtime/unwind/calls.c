#include "runtime/unwind/calls.h"

#include "runtime/sys/own_maps.h"
#include "runtime/unwind/rules.h"

#define DIRECT_CALL 0xe8
#define DIRECT_CALL_BYTES 5
#define LONGEST_CALL_BYTES 7 /* without prefixes */

/* An opcode whose next byte, the ModRM, says which operation it is. */
#define INDIRECT 0xff
#define INDIRECT_CALL 2
#define INDIRECT_JUMP 4
#define THROUGH_GOT 0x15

typedef int32_t __attribute__((may_alias, aligned(1))) displacement_t;

static bool range_is_readable(uintptr_t start, size_t size) {
  uintptr_t last = start + size - 1;
  return start >= PAGE_BYTES && shstk_readable(start) &&
         (last / PAGE_BYTES == start / PAGE_BYTES || shstk_readable(last));
}

bool shstk_code_is(uintptr_t address, const char *bytes, size_t size) {
  if (!range_is_readable(address, size))
    return false;
  while (size > 0 && ((const volatile char *)address)[size - 1] == bytes[size - 1])
    size--;
  return size == 0;
}

static uintptr_t past_displacement(const uint8_t *field) {
  return (uintptr_t)field + sizeof(int32_t) + (uintptr_t) * (const displacement_t *)field;
}

static uintptr_t got_entry(const uint8_t *field) {
  uintptr_t entry = past_displacement(field);
  return entry % sizeof entry == 0 && shstk_readable(entry) ? *(const uintptr_t *)entry : 0;
}

uintptr_t shstk_call_target(uintptr_t address, size_t room) {
  const uint8_t *code = (const uint8_t *)address;
  if (room >= DIRECT_CALL_BYTES && code[0] == DIRECT_CALL)
    return past_displacement(code + 1);
  bool through_got = room > DIRECT_CALL_BYTES && code[0] == INDIRECT && code[1] == THROUGH_GOT;
  return through_got ? got_entry(code + 2) : 0;
}

bool shstk_function_contains(uintptr_t pc, const char *bytes, const char *mask, size_t size) {
  struct rules rules;
  if (!shstk_rules_find(pc, &rules) || !shstk_readable(rules.start))
    return false;
  for (const char *code = (const char *)rules.start; (uintptr_t)code + size <= rules.end; code++) {
    size_t i = 0;
    while (i < size && (code[i] & mask[i]) == bytes[i])
      i++;
    if (i == size)
      return true;
  }
  return false;
}

static bool is_indirect(const uint8_t *code, unsigned operation) {
  return code[0] == INDIRECT && (code[1] >> 3 & 7) == operation;
}

/* Of the `room` bytes at `code`, how many an indirect call takes; or 0. */
static size_t indirect_call_length(const uint8_t *code, size_t room) {
  unsigned mode = code[1] >> 6, base = code[1] & 7;
  bool indexed = mode != 3 && base == 4;
  if (!is_indirect(code, INDIRECT_CALL) || (indexed && room < 3))
    return 0;
  bool has_no_base = mode == 0 && (indexed ? code[2] & 7 : base) == 5;
  return 2 + indexed + (mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0);
}

static bool follows_indirect_call(const uint8_t *end) {
  for (size_t length = 2; length <= LONGEST_CALL_BYTES; length++)
    if (indirect_call_length(end - length, length) == length)
      return true;
  return false;
}

/* mov $SYS_rt_sigreturn, %rax; syscall */
static bool is_signal_trampoline(uintptr_t address) {
  return CODE_IS(address, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05");
}

bool shstk_is_return_address(uintptr_t word) {
  const uint8_t *end = (const uint8_t *)word;
  return (range_is_readable(word - LONGEST_CALL_BYTES, LONGEST_CALL_BYTES) &&
          (end[-DIRECT_CALL_BYTES] == DIRECT_CALL || follows_indirect_call(end))) ||
         is_signal_trampoline(word);
}

/* pause; lfence */
bool shstk_is_retpoline_trap(uintptr_t word) {
  return CODE_IS(word, "\xf3\x90\x0f\xae\xe8");
}

/* Where the bytes at `code` would lead as a direct jump, conditional or not; or 0. */
static uintptr_t jump_target(const uint8_t *code, size_t room) {
  if (code[0] == 0xeb || (code[0] & 0xf0) == 0x70)
    return (uintptr_t)code + 2 + (uintptr_t)(int8_t)code[1];
  if (code[0] == 0xe9 && room >= 5)
    return past_displacement(code + 1);
  return code[0] == 0x0f && (code[1] & 0xf0) == 0x80 && room >= 6 ? past_displacement(code + 2) : 0;
}

/* Where the PLT stub at `address` leads. 0 if that is no stub. */
static uintptr_t stub_target(uintptr_t address) {
  address += CODE_IS(address, "\xf3\x0f\x1e\xfa") ? 4 : 0; /* endbr64 */
  address += CODE_IS(address, "\xf2");                     /* bnd */
  return CODE_IS(address, "\xff\x25") ? got_entry((const uint8_t *)address + 2) : 0;
}

static bool is_tail_call_target(uintptr_t target, const struct rules *wanted) {
  struct rules rules;
  return shstk_rules_find(target, &rules) &&
         (rules.start == target || rules.start == wanted->start || stub_target(target));
}

static bool may_jump_out(const struct rules *from, const struct rules *wanted) {
  for (uintptr_t at = from->start; at && at + 1 < from->end; at++) {
    const uint8_t *code = (const uint8_t *)at;
    uintptr_t target = jump_target(code, from->end - at);
    bool leaves = target && (target < from->start || target >= from->end);
    if (is_indirect(code, INDIRECT_JUMP) || (leaves && is_tail_call_target(target, wanted)))
      return true;
  }
  return false;
}

bool shstk_may_return_to(uintptr_t pc, uintptr_t word) {
  struct rules caller, called, running;
  if (is_signal_trampoline(word))
    return true;
  /* A function may start just after another's last call, which does not return. */
  if (!shstk_is_return_address(word) || (shstk_rules_find(word, &caller) && caller.start == word))
    return false;
  if (follows_indirect_call((const uint8_t *)word))
    return true;
  uintptr_t callee = shstk_call_target(word - DIRECT_CALL_BYTES, DIRECT_CALL_BYTES);
  callee = stub_target(callee) ?: callee;
  if (!shstk_readable(callee))
    return false;
  return !shstk_rules_find(callee, &called) || !shstk_rules_find(pc, &running) ||
         called.start == running.start || called.start != callee ||
         shstk_is_retpoline_trap(callee + DIRECT_CALL_BYTES) || may_jump_out(&called, &running);
}

bool shstk_may_be_code(uintptr_t address) {
  struct rules rules;
  if (shstk_rules_find(address, &rules))
    return true;
  struct mapping mapping;
  return shstk_readable(address) &&
         (shstk_mapping_find(address, &mapping) < 0 || mapping.executable);
}
