/* Reading A64 machine code. Only branches and a few fixed sequences matter here. The hooks call
 * this, with the vector registers live. */
#include "runtime/lib/arch/aarch64/code.h"

#define BL 0x94000000, 0xfc000000
#define B 0x14000000, 0xfc000000
#define B_CONDITIONAL 0x54000000, 0xff000000
#define CBZ_OR_CBNZ 0x34000000, 0x7e000000
#define TBZ_OR_TBNZ 0x36000000, 0x7e000000
/* These two match the forms that check a signature too. */
#define BLR 0xd63f0000, 0xfefff000
#define BR 0xd61f0000, 0xfefff000
#define RET 0xd65f0000, 0xfffffc1f
#define RETAA_OR_RETAB 0xd65f0bff, 0xfffffbff
#define BTI 0xd503241f, 0xffffff3f
#define SVC 0xd4000001, 0xffffffff
#define MRS_GCSPR 0xd53b2520, 0xffffffe0
#define ADD_X4_TO_SP 0x8b2463ff, 0xffffffff
#define ADRP_X16 0x90000010, 0x9f00001f
#define LDR_X17_AT_X16 0xf9400211, 0xffc003ff
#define ADD_TO_X16 0x91000210, 0xffc003ff

/* A signed field of an instruction. */
static uintptr_t field(uint32_t instruction, unsigned low, unsigned bits) {
  return (uintptr_t)((int64_t)((uint64_t)instruction << (64 - low - bits)) >> (64 - bits));
}

/* For an address that comes with a size. */
static uint32_t instruction_within(uintptr_t address, size_t size) {
  return address % INSTRUCTION_BYTES == 0 && size >= INSTRUCTION_BYTES ? *(const uint32_t *)address
                                                                       : 0;
}

bool shstk_arch_follows_call(uintptr_t address) {
  uint32_t before = instruction_at(address - INSTRUCTION_BYTES);
  return is(before, BL) || is(before, BLR);
}

uintptr_t shstk_arch_call_target(uintptr_t address, size_t size) {
  uint32_t call = instruction_within(address, size);
  return is(call, BL) ? address + field(call, 0, 26) * INSTRUCTION_BYTES : 0;
}

uintptr_t shstk_arch_callee_before(uintptr_t address, bool *indirect) {
  uintptr_t callee = shstk_arch_call_target(address - INSTRUCTION_BYTES, INSTRUCTION_BYTES);
  *indirect = !callee;
  return callee;
}

uintptr_t shstk_arch_jump_target(uintptr_t address, size_t size, bool *indirect) {
  uint32_t jump = instruction_within(address, size);
  *indirect = is(jump, BR);
  if (is(jump, B))
    return address + field(jump, 0, 26) * INSTRUCTION_BYTES;
  if (is(jump, B_CONDITIONAL) || is(jump, CBZ_OR_CBNZ))
    return address + field(jump, 5, 19) * INSTRUCTION_BYTES;
  return is(jump, TBZ_OR_TBNZ) ? address + field(jump, 5, 14) * INSTRUCTION_BYTES : 0;
}

/* A PLT stub loads its target. A veneer, which the linker adds for a far branch, computes it. */
uintptr_t shstk_arch_stub_target(uintptr_t address) {
  if (is(instruction_at(address), BTI))
    address += INSTRUCTION_BYTES;
  uint32_t first = instruction_at(address);
  if (!is(first, ADRP_X16))
    return 0;
  uintptr_t page = ((address >> 12) + (field(first, 5, 19) << 2 | (first >> 29 & 3))) << 12;
  uint32_t second = instruction_at(address + INSTRUCTION_BYTES);
  uintptr_t offset = second >> 10 & 0xfff;
  if (is(second, LDR_X17_AT_X16) && shstk_readable(page + offset * sizeof(uintptr_t)))
    return ((const uintptr_t *)page)[offset];
  bool is_veneer =
      is(second, ADD_TO_X16) && is(instruction_at(address + 2 * INSTRUCTION_BYTES), BR);
  return is_veneer ? page + offset : 0;
}

bool shstk_arch_in_signal_trampoline(uintptr_t pc) {
  if (is(instruction_at(pc), SVC))
    pc -= INSTRUCTION_BYTES;
  return shstk_range_readable(pc, ARCH_TRAMPOLINE_BYTES) &&
         arch_is_signal_trampoline((const void *)pc);
}

/* Compilers load a slot into the link register, and return by that alone. */
bool shstk_arch_return_is_jump(uintptr_t pc, uintptr_t expected) {
  (void)expected;
  uint32_t instruction = instruction_at(pc);
  return is(instruction, RET) && (instruction >> 5 & 31) != ARCH_DWARF_RETURN;
}

bool shstk_arch_is_retpoline(uintptr_t address) {
  (void)address;
  return false;
}

static bool contains(uintptr_t start, size_t size, uint32_t bits, uint32_t mask) {
  for (size_t at = 0; at < size; at += INSTRUCTION_BYTES)
    if (is(instruction_within(start + at, size - at), bits, mask))
      return true;
  return false;
}

bool shstk_arch_has_system_call(uintptr_t start, size_t size) {
  return contains(start, size, SVC);
}

bool shstk_arch_reads_shadow_sp(uintptr_t start, size_t size) {
  return contains(start, size, MRS_GCSPR);
}

bool shstk_arch_decode_return(const ucontext_t *context, uintptr_t *target, uintptr_t *sp_after) {
  const mcontext_t *saved = &context->uc_mcontext;
  uint32_t instruction = instruction_at(saved->pc);
  unsigned number = instruction >> 5 & 31;
  if (is(instruction, RET))
    *target = number < 31 ? saved->regs[number] : 0;
  else if (is(instruction, RETAA_OR_RETAB))
    *target = arch_strip(saved->regs[ARCH_DWARF_RETURN]);
  else
    return false;
  *sp_after = saved->sp;
  return true;
}

/* Up to GCC 13, the unwinder ends by adding x4 to the stack pointer, and returns to the landing
 * pad. From GCC 14 it jumps there, and from GCC 15 it pops the shadow stack first. */
uintptr_t shstk_arch_exception_sp(const ucontext_t *context) {
  const mcontext_t *saved = &context->uc_mcontext;
  bool lands = saved->regs[4] && is(instruction_at(saved->pc - INSTRUCTION_BYTES), ADD_X4_TO_SP);
  return lands ? saved->sp - saved->regs[4] : 0;
}

bool shstk_arch_lands_unseen(uintptr_t start, size_t size) {
  return !contains(start, size, ADD_X4_TO_SP) && !contains(start, size, MRS_GCSPR);
}
