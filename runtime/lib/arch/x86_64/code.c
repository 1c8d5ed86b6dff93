/* Reading x86-64 machine code. It cannot be decoded backwards, and the runtime links no decoder, so
 * these look for patterns of bytes. The hooks call this, with the vector registers live. */
#include "runtime/lib/sys/system.h"

#define DIRECT_CALL 0xe8
#define DIRECT_CALL_BYTES ARCH_DIRECT_CALL_BYTES
#define LONGEST_CALL_BYTES 7 /* without prefixes */

/* An opcode whose next byte, the ModRM, says which operation it is. */
#define INDIRECT 0xff
#define INDIRECT_CALL 2
#define INDIRECT_JUMP 4
#define THROUGH_GOT 0x15

typedef int32_t __attribute__((may_alias, aligned(1))) displacement_t;

#define CODE_IS(address, literal) code_is(address, literal, sizeof(literal) - 1)

static bool code_is(uintptr_t address, const char *bytes, size_t size) {
  if (!shstk_range_readable(address, size))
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

uintptr_t shstk_arch_call_target(uintptr_t address, size_t size) {
  const uint8_t *code = (const uint8_t *)address;
  if (size >= DIRECT_CALL_BYTES && code[0] == DIRECT_CALL)
    return past_displacement(code + 1);
  bool through_got = size > DIRECT_CALL_BYTES && code[0] == INDIRECT && code[1] == THROUGH_GOT;
  return through_got ? got_entry(code + 2) : 0;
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

bool shstk_arch_follows_call(uintptr_t address) {
  const uint8_t *end = (const uint8_t *)address;
  return shstk_range_readable(address - LONGEST_CALL_BYTES, LONGEST_CALL_BYTES) &&
         (end[-DIRECT_CALL_BYTES] == DIRECT_CALL || follows_indirect_call(end));
}

uintptr_t shstk_arch_callee_before(uintptr_t address, bool *indirect) {
  *indirect = follows_indirect_call((const uint8_t *)address);
  return *indirect ? 0 : shstk_arch_call_target(address - DIRECT_CALL_BYTES, DIRECT_CALL_BYTES);
}

uintptr_t shstk_arch_jump_target(uintptr_t address, size_t size, bool *indirect) {
  const uint8_t *code = (const uint8_t *)address;
  *indirect = size >= 2 && is_indirect(code, INDIRECT_JUMP);
  if (size < 2)
    return 0;
  if (code[0] == 0xeb || (code[0] & 0xf0) == 0x70)
    return (uintptr_t)code + 2 + (uintptr_t)(int8_t)code[1];
  if (code[0] == 0xe9 && size >= 5)
    return past_displacement(code + 1);
  return code[0] == 0x0f && (code[1] & 0xf0) == 0x80 && size >= 6 ? past_displacement(code + 2) : 0;
}

uintptr_t shstk_arch_stub_target(uintptr_t address) {
  address += CODE_IS(address, "\xf3\x0f\x1e\xfa") ? 4 : 0; /* endbr64 */
  address += CODE_IS(address, "\xf2");                     /* bnd */
  return CODE_IS(address, "\xff\x25") ? got_entry((const uint8_t *)address + 2) : 0;
}

bool shstk_arch_in_signal_trampoline(uintptr_t pc) {
  return shstk_range_readable(pc, ARCH_TRAMPOLINE_BYTES) &&
         arch_is_signal_trampoline((const void *)pc);
}

static bool is_retpoline_trap(uintptr_t address) {
  return CODE_IS(address, "\xf3\x90\x0f\xae\xe8"); /* pause; lfence */
}

bool shstk_arch_return_is_jump(uintptr_t pc, uintptr_t expected) {
  (void)pc;
  return is_retpoline_trap(expected);
}

bool shstk_arch_is_retpoline(uintptr_t address) {
  return is_retpoline_trap(address + DIRECT_CALL_BYTES);
}

/* Whether the code has these bytes in it, as far as `mask` picks them. */
static bool contains(const char *code, size_t size, const char *bytes, const char *mask) {
  for (size_t at = 0; at < size; at++) {
    size_t i = 0;
    while (mask[i] && at + i < size && (code[at + i] & mask[i]) == bytes[i])
      i++;
    if (!mask[i])
      return true;
  }
  return false;
}

bool shstk_arch_has_system_call(uintptr_t start, size_t size) {
  return contains((const char *)start, size, "\x0f\x05", "\xff\xff");
}

/* RDSSP, with any register. */
bool shstk_arch_reads_shadow_sp(uintptr_t start, size_t size) {
  return contains((const char *)start, size, "\xf3\x48\x0f\x1e\xc8", "\xff\xfe\xff\xff\xf8");
}

/* How many bytes the RET at `pc` pops. 0 if it is some other instruction. */
static size_t bytes_popped(uintptr_t pc) {
  pc += CODE_IS(pc, "\xf2") || CODE_IS(pc, "\xf3");
  const uint8_t *code = (const uint8_t *)pc;
  if (CODE_IS(pc, "\xc2"))
    return sizeof(void *) + (code[1] | code[2] << 8);
  return CODE_IS(pc, "\xc3") ? sizeof(void *) : 0;
}

bool shstk_arch_decode_return(const ucontext_t *context, uintptr_t *target, uintptr_t *sp_after) {
  uintptr_t sp = (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
  size_t popped = bytes_popped((uintptr_t)context->uc_mcontext.gregs[REG_RIP]);
  if (!popped || !shstk_range_readable(sp, sizeof *target))
    return false;
  __builtin_memcpy(target, (const void *)sp, sizeof *target);
  *sp_after = sp + popped;
  return true;
}

/* libgcc pops the shadow stack itself. */
uintptr_t shstk_arch_exception_sp(const ucontext_t *context) {
  (void)context;
  return 0;
}

bool shstk_arch_lands_unseen(uintptr_t start, size_t size) {
  (void)start, (void)size;
  return false;
}
