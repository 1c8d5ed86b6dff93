// AArch64. Every PLT stub loads its slot and jumps, and may be padded:
//
//   bti   c                with branch target identification
//   adrp  x16, SLOT
//   ldr   x17, [x16, SLOT]
//   add   x16, x16, SLOT   for lazy binding
//   autia1716              with -z pac-plt
//   br    x17
#include "symbolize/arch/machines.h"

#include <elf.h>

enum {
  INSTRUCTION_BYTES = 4,
  PAGE_SHIFT = 12,
};

// Consumes the next instruction, if it has these bits. Returns it, or else 0.
static uint32_t take(struct span *code, uint32_t mask, uint32_t bits) {
  struct span rest = *code;
  uint32_t word = (uint32_t)span_integer(&rest, INSTRUCTION_BYTES);
  if (rest.overrun || (word & mask) != bits)
    return 0;
  *code = rest;
  return word;
}

static size_t decode(struct span stub, uint64_t address, uint64_t got, uint64_t *slot) {
  (void)got;
  struct span code = stub;
  take(&code, UINT32_MAX, 0xd503245f); // bti c
  uint64_t page = (address + stub.size - code.size) >> PAGE_SHIFT;
  uint32_t adrp = take(&code, 0x9f00001f, 0x90000010);
  uint32_t ldr = take(&code, 0xffc003ff, 0xf9400211);
  take(&code, 0xffc003ff, 0x91000210); // add
  take(&code, UINT32_MAX, 0xd503219f); // autia1716
  if (!adrp || !ldr || !take(&code, UINT32_MAX, 0xd61f0220))
    return 0;
  while (take(&code, UINT32_MAX, 0xd503201f)) // nop
    continue;

  uint64_t sign = 1 << 20, pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
  *slot = ((page + (pages ^ sign) - sign) << PAGE_SHIFT) + (ldr >> 10 & 0xfff) * sizeof *slot;
  return stub.size - code.size;
}

// This is in the vDSO, or in musl.
static const unsigned char signal_trampoline[] = {
    0x68, 0x11, 0x80, 0xd2, // mov x8, #__NR_rt_sigreturn
    0x01, 0x00, 0x00, 0xd4, // svc #0
};

static const struct data_relocation data_relocations[] = {
    {R_AARCH64_ABS64, 8, .is_relative = false},
    {R_AARCH64_ABS32, 4, .is_relative = false},
    {R_AARCH64_PREL64, 8, .is_relative = true},
    {R_AARCH64_PREL32, 4, .is_relative = true},
    {0},
};

const struct machine_table aarch64_machine = {
    .data_relocations = data_relocations,
    .signal_trampoline = {.bytes = signal_trampoline, .size = sizeof signal_trampoline},
    .jump_slot = R_AARCH64_JUMP_SLOT,
    .glob_dat = R_AARCH64_GLOB_DAT,
    .irelative = R_AARCH64_IRELATIVE,
    .stub_alignment = INSTRUCTION_BYTES,
    .decode_stub = decode,
};
