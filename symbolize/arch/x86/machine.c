// x86-64 and i386. Every PLT stub is one indirect jump, perhaps after a few instructions, and then
// padding or the code for lazy binding:
//
//   endbr64               with CET's indirect branch tracking
//   mov $INDEX, %r11d     from mold
//   bnd jmp *SLOT(%rip)   bnd was for MPX
//
// Linkers disagree on sh_entsize, so the size of a stub is taken from the code.
#include "symbolize/arch/machines.h"

#include <elf.h>

enum {
  SHORT_STUB = 8, // in .plt.got, and in a static program
  LONG_STUB = 16,
};

// Consumes the opcode, if the code starts with it.
static bool take(struct span *code, const char *opcode) {
  size_t size = strlen(opcode);
  if (code->size < size || memcmp(code->bytes, opcode, size) != 0)
    return false;
  span_take(code, size);
  return true;
}

// Consumes a jump's 32-bit operand, and returns the size of the stub; 0 if it is cut short.
static size_t finish_jump(struct span stub, struct span *code, uint64_t *operand) {
  *operand = (uint64_t)(int32_t)span_integer(code, 4);
  if (code->overrun)
    return 0;
  struct span rest = *code;
  bool is_lazy = take(&rest, "\x68"); // push $INDEX
  size_t size = is_lazy || stub.size - code->size > SHORT_STUB ? LONG_STUB : SHORT_STUB;
  return size < stub.size ? size : stub.size;
}

static size_t decode_x86_64(struct span stub, uint64_t address, uint64_t got, uint64_t *slot) {
  (void)got;
  struct span code = stub;
  take(&code, "\xf3\x0f\x1e\xfa"); // endbr64
  if (take(&code, "\x41\xbb"))     // mov $INDEX, %r11d
    span_take(&code, 4);
  take(&code, "\xf2");          // bnd
  if (!take(&code, "\xff\x25")) // jmp *SLOT(%rip)
    return 0;
  size_t size = finish_jump(stub, &code, slot);
  *slot += address + (stub.size - code.size);
  return size;
}

static size_t decode_i386(struct span stub, uint64_t address, uint64_t got, uint64_t *slot) {
  (void)address;
  struct span code = stub;
  take(&code, "\xf3\x0f\x1e\xfb");           // endbr32
  bool from_got = take(&code, "\xff\xa3");   // jmp *SLOT(%ebx)
  if (!from_got && !take(&code, "\xff\x25")) // jmp *SLOT
    return 0;
  size_t size = finish_jump(stub, &code, slot);
  *slot = (uint32_t)(*slot + (from_got ? got : 0));
  return size;
}

// This is how the C libraries write it.
static const unsigned char signal_trampoline[] = {
    0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, // mov $__NR_rt_sigreturn, %rax
    0x0f, 0x05,                               // syscall
};

static const struct data_relocation data_relocations[] = {
    {R_X86_64_64, 8, .is_relative = false},
    {R_X86_64_32, 4, .is_relative = false},
    {R_X86_64_PC64, 8, .is_relative = true},
    {R_X86_64_PC32, 4, .is_relative = true},
    {0},
};

const struct machine_table x86_64_machine = {
    .data_relocations = data_relocations,
    .signal_trampoline = {.bytes = signal_trampoline, .size = sizeof signal_trampoline},
    .jump_slot = R_X86_64_JUMP_SLOT,
    .glob_dat = R_X86_64_GLOB_DAT,
    .irelative = R_X86_64_IRELATIVE,
    .stub_alignment = SHORT_STUB,
    .decode_stub = decode_x86_64,
};

const struct machine_table i386_machine = {
    .jump_slot = R_386_JMP_SLOT,
    .glob_dat = R_386_GLOB_DAT,
    .irelative = R_386_IRELATIVE,
    .stub_alignment = SHORT_STUB,
    .decode_stub = decode_i386,
};
