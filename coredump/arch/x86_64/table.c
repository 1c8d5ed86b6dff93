// Linux on x86-64: where the kernel puts a thread's registers, and what it and the processor write
// on its stacks.
#include "common/array.h"
#include "coredump/arch/x86_64/x86_64.h"

#include <elf.h>
#include <string.h>

// In DWARF's order, each with its index in the kernel's user_regs_struct, in its sigcontext, and in
// a minidump's context.
#define FOR_EACH_REGISTER(DO)                                                                      \
  DO(X86_RAX, "rax", 10, 13, 15)                                                                   \
  DO(X86_RDX, "rdx", 12, 12, 17)                                                                   \
  DO(X86_RCX, "rcx", 11, 14, 16)                                                                   \
  DO(X86_RBX, "rbx", 5, 11, 18)                                                                    \
  DO(X86_RSI, "rsi", 13, 9, 21)                                                                    \
  DO(X86_RDI, "rdi", 14, 8, 22)                                                                    \
  DO(X86_RBP, "rbp", 4, 10, 20)                                                                    \
  DO(X86_RSP, "rsp", 19, 15, 19)                                                                   \
  DO(X86_R8, "r8", 9, 0, 23)                                                                       \
  DO(X86_R9, "r9", 8, 1, 24)                                                                       \
  DO(X86_R10, "r10", 7, 2, 25)                                                                     \
  DO(X86_R11, "r11", 6, 3, 26)                                                                     \
  DO(X86_R12, "r12", 3, 4, 27)                                                                     \
  DO(X86_R13, "r13", 2, 5, 28)                                                                     \
  DO(X86_R14, "r14", 1, 6, 29)                                                                     \
  DO(X86_R15, "r15", 0, 7, 30)                                                                     \
  DO(X86_RIP, "rip", 16, 16, 31)

// The start of the kernel's ucontext.
struct signal_frame {
  uint64_t flags, link, alternate_stack[3];
  uint64_t general[X86_REGISTER_COUNT], rflags;
  uint16_t cs, gs, fs, ss;
  uint64_t error_code, vector, old_mask, cr2;
  uint64_t float_state, reserved[3];
};

#define NUMBER(number, name, in_regset, in_context, in_minidump) number,
#define NAME(number, name, in_regset, in_context, in_minidump) [number] = (name),
#define REGSET_OFFSET(number, name, in_regset, in_context, in_minidump)                            \
  [number] = WORD_BYTES * (in_regset),
#define CONTEXT_OFFSET(number, name, in_regset, in_context, in_minidump)                           \
  [number] = offsetof(struct signal_frame, general[in_context]),
#define MINIDUMP_OFFSET(number, name, in_regset, in_context, in_minidump)                          \
  [number] = WORD_BYTES * (in_minidump),

static const uint8_t from_dwarf[] = {FOR_EACH_REGISTER(NUMBER)};
static const char *const names[] = {FOR_EACH_REGISTER(NAME)};
static const uint16_t regset_offsets[] = {FOR_EACH_REGISTER(REGSET_OFFSET)};
static const uint16_t signal_frame_offsets[] = {FOR_EACH_REGISTER(CONTEXT_OFFSET)};
static const uint16_t minidump_offsets[] = {FOR_EACH_REGISTER(MINIDUMP_OFFSET)};

enum {
  REGSET_BYTES = 27 * WORD_BYTES,
  FS_BASE_OFFSET = 21 * WORD_BYTES,
  REGSET_SHADOW_POINTER = 0x204, // NT_X86_SHSTK
  RED_ZONE_BYTES = 128,
  USER_CODE_SEGMENT = 0x33,
  CONTEXT_FLAGS = 0x7, // UC_FP_XSTATE, UC_SIGCONTEXT_SS and UC_STRICT_RESTORE_SS
  XSAVE_ALIGNMENT = 64,
  HOOK_SCRATCH_BYTES = 32,
  ADDRESS_BITS = 48, // with five-level paging there are more, but only for those who ask
};

#define SIGNAL_TOKEN_BIT (UINT64_C(1) << 63)

static bool is_canonical(uint64_t address) {
  return (address + (UINT64_C(1) << (ADDRESS_BITS - 1))) >> ADDRESS_BITS == 0;
}

// The token is the shadow stack pointer as it was before the signal, with the top bit set.
static bool parse_signal_token(uint64_t address, uint64_t word, uint64_t *resume) {
  (void)address;
  *resume = word & ~SIGNAL_TOKEN_BIT;
  return word & SIGNAL_TOKEN_BIT;
}

static uint64_t restore_token(uint64_t address) {
  return (address + WORD_BYTES) | 1;
}

static enum trap trap_for_vector(uint64_t vector) {
  switch (vector) {
  case 0: // #DE
    return TRAP_DIVIDE;
  case 6: // #UD
    return TRAP_OPCODE;
  case 12: // #SS
  case 13: // #GP
    return TRAP_PROTECTION;
  case 14: // #PF
    return TRAP_PAGE_FAULT;
  default:
    return TRAP_OTHER;
  }
}

static bool parse_signal_frame(const void *bytes, uint64_t address,
                               struct signal_context *context) {
  struct signal_frame frame;
  memcpy(&frame, bytes, sizeof frame);
  // The kernel puts the floating-point state just above the frame.
  if ((frame.flags & ~(uint64_t)CONTEXT_FLAGS) || frame.link || frame.cs != USER_CODE_SEGMENT ||
      frame.float_state % XSAVE_ALIGNMENT || frame.float_state - address > X86_PAGE_BYTES)
    return false;

  *context =
      (struct signal_context){.trap = trap_for_vector(frame.vector), .fault_address = frame.cr2};
  registers_load(&context->registers, X86_REGISTER_COUNT, bytes, signal_frame_offsets);
  return true;
}

const struct arch arch_x86_64 = {
    .machine = EM_X86_64,
    .name = "x86_64",

    .abi =
        {
            .count = X86_REGISTER_COUNT,
            .from_dwarf = from_dwarf,
            .callee_saved = REGISTER_BIT(X86_RBP) | REGISTER_BIT(X86_RBX) | REGISTER_BIT(X86_R12) |
                            REGISTER_BIT(X86_R13) | REGISTER_BIT(X86_R14) | REGISTER_BIT(X86_R15),
            .exception_data = REGISTER_BIT(X86_RAX) | REGISTER_BIT(X86_RDX),
            .return_address = REGISTER_PC,
            .base_pointer = X86_RBX,
        },
    .register_names = names,
    .frame_pointer_name = "RBP",
    .frame_pointer_reused_key = "rbp-as-register",
    .regset_size = REGSET_BYTES,
    .regset_offsets = regset_offsets,
    .thread_pointer = {"fs_base", NT_PRSTATUS, REGSET_BYTES, FS_BASE_OFFSET},
    .shadow_pointer = {"pl3_ssp", REGSET_SHADOW_POINTER, WORD_BYTES, 0},
    .minidump = {.processors = {9, 9},
                 .flags = 0x100000,
                 .flags_offset = 48,
                 .size = 256,
                 .offsets = minidump_offsets},

    .pushed_by_call = WORD_BYTES,
    .argument_registers = {X86_RDI, X86_RSI, X86_RDX, X86_RCX, X86_R8, X86_R9},
    .argument_count = 6,
    .result_register = X86_RAX,
    .instructions = &x86_instructions,

    .default_page_size = X86_PAGE_BYTES,
    .address_limit = UINT64_C(1) << 56,
    .is_canonical = is_canonical,
    .red_zone = RED_ZONE_BYTES,
    .canary_offset = X86_CANARY_OFFSET,

    .signal_frame_size = sizeof(struct signal_frame),
    .signal_frame_offsets = signal_frame_offsets,
    .parse_signal_frame = parse_signal_frame,

    .parse_signal_token = parse_signal_token,
    .restore_token = restore_token,
    .status_key = "x86_Thread_features:",
    .status_word = "shstk",

    .system_call = {.number = 15, .result = 10, .instruction_bytes = 2}, // orig_rax and rax
    .perf_stack_pointer_and_pc = 1 << 7 | 1 << 8,
    .breakpoint_length = WORD_BYTES,
    .set_traps = x86_set_traps,
    .trapped_word = x86_trapped_word,

    // Its own return address, and the far end of its red zone.
    .hook_writes = {{WORD_BYTES, WORD_BYTES}, {WORD_BYTES + RED_ZONE_BYTES, HOOK_SCRATCH_BYTES}},
    // By its system calls. The hook of version 0.1 does not save them first.
    .lost_in_hook_abort = REGISTER_BIT(X86_RAX) | REGISTER_BIT(X86_RCX) | REGISTER_BIT(X86_RSI) |
                          REGISTER_BIT(X86_RDI) | REGISTER_BIT(X86_R11),
};
