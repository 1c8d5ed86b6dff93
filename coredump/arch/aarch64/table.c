// Linux on AArch64: where the kernel puts a thread's registers, and what it and the processor write
// on its stacks.
#include "coredump/arch/aarch64/aarch64.h"

#include <elf.h>
#include <string.h>

// DWARF, the kernel's user_pt_regs and its sigcontext all have x0 to x30, then SP and PC.
// clang-format off
#define FOR_EACH_X(DO)                                                                             \
  DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) DO(9) DO(10) DO(11) DO(12) DO(13) DO(14)   \
  DO(15) DO(16) DO(17) DO(18) DO(19) DO(20) DO(21) DO(22) DO(23) DO(24) DO(25) DO(26) DO(27)       \
  DO(28) DO(29) DO(30)
// clang-format on

enum {
  SP_INDEX = 31,
  PC_INDEX = 32,
  DWARF_VG = 46,
};

struct record_header {
  uint32_t magic, size;
};

// The start of the kernel's rt_sigframe: a siginfo, a ucontext, and the first two of its records.
struct signal_frame {
  uint64_t info[16];
  uint64_t flags, link, alternate_stack[3], mask[16], padding;
  uint64_t fault_address, general[AARCH64_REGISTER_COUNT], pstate, more_padding;
  struct record_header vectors_header;
  uint8_t vectors[520];
  struct record_header syndrome_header; // or that of a later record, if there has been no fault
  uint64_t syndrome;
};

#define IN_REGSET(index) (WORD_BYTES * (index))
#define IN_CONTEXT(index) offsetof(struct signal_frame, general[index])
// Microsoft's context and Breakpad's older one differ only before and after the general registers.
#define IN_MINIDUMP(index) (WORD_BYTES * ((index) + 1))
#define NUMBER(n) AARCH64_X(n),
#define NAME(n) [AARCH64_X(n)] = "x" #n,
#define REGSET_OFFSET(n) [AARCH64_X(n)] = IN_REGSET(n),
#define CONTEXT_OFFSET(n) [AARCH64_X(n)] = IN_CONTEXT(n),
#define MINIDUMP_OFFSET(n) [AARCH64_X(n)] = IN_MINIDUMP(n),

static const uint8_t from_dwarf[] = {FOR_EACH_X(NUMBER) AARCH64_SP, AARCH64_PC};
static const char *const names[] = {[AARCH64_PC] = "pc", [AARCH64_SP] = "sp", FOR_EACH_X(NAME)};
static const uint16_t regset_offsets[] = {[AARCH64_PC] = IN_REGSET(PC_INDEX),
                                          [AARCH64_SP] = IN_REGSET(SP_INDEX),
                                          FOR_EACH_X(REGSET_OFFSET)};
static const uint16_t signal_frame_offsets[] = {[AARCH64_PC] = IN_CONTEXT(PC_INDEX),
                                                [AARCH64_SP] = IN_CONTEXT(SP_INDEX),
                                                FOR_EACH_X(CONTEXT_OFFSET)};
static const uint16_t minidump_offsets[] = {[AARCH64_PC] = IN_MINIDUMP(PC_INDEX),
                                            [AARCH64_SP] = IN_MINIDUMP(SP_INDEX),
                                            FOR_EACH_X(MINIDUMP_OFFSET)};

enum {
  REGSET_BYTES = 34 * WORD_BYTES,
  REGSET_THREAD_POINTER = 0x401, // NT_ARM_TLS
  REGSET_VECTORS = 0x405,        // NT_ARM_SVE: its header has two sizes, then the vector length
  REGSET_SIGNATURE_MASK = 0x406, // NT_ARM_PAC_MASK: for data, then for code
  REGSET_SHADOW_POINTER = 0x410, // NT_ARM_GCS: the features enabled, those locked, the pointer
  SHADOW_STACK_ENABLE = 1,

  VECTORS_MAGIC = 0x46508001,
  SYNDROME_MAGIC = 0x45535201,
  PSTATE_MODE = 0x1f, // all clear in a 64-bit program

  TOKEN_BITS = 0xfff, // of a word on the shadow stack, whatever the size of a page
  TOKEN_CAP = 1,

  // glibc's struct pthread ends at the thread pointer. Its size varies, and is just under this.
  CONTROL_BLOCK_BYTES = 2048,
  HOOK_SCRATCH_BYTES = 16,
};

// The top bits of an exception's syndrome.
enum exception_class {
  CLASS_SHIFT = 26,
  CLASS_MASK = 0x3f,
  CLASS_INSTRUCTION_ABORT = 0x20,
  CLASS_PC_ALIGNMENT = 0x22,
  CLASS_DATA_ABORT = 0x24,
};

// Any bad address is a page fault, and the kernel says which it was.
static bool is_canonical(uint64_t address) {
  (void)address;
  return true;
}

// The token is its own address, with the low bits clear.
static bool parse_signal_token(uint64_t address, uint64_t word, uint64_t *resume) {
  *resume = address + WORD_BYTES;
  return word == (address & ~(uint64_t)TOKEN_BITS);
}

static uint64_t restore_token(uint64_t address) {
  return (address & ~(uint64_t)TOKEN_BITS) | TOKEN_CAP;
}

static void read_exception(const struct signal_frame *frame, struct signal_context *context) {
  uint64_t class = frame->syndrome >> CLASS_SHIFT & CLASS_MASK;
  if (frame->syndrome_header.magic != SYNDROME_MAGIC) {
    context->trap = TRAP_OPCODE; // which leaves no syndrome
  } else if (class == CLASS_INSTRUCTION_ABORT || class == CLASS_DATA_ABORT) {
    context->trap = TRAP_PAGE_FAULT;
    context->fault_address = frame->fault_address;
  } else if (class == CLASS_PC_ALIGNMENT) {
    context->trap = TRAP_PAGE_FAULT;
    context->fault_address = frame->general[PC_INDEX];
  }
}

static bool parse_signal_frame(const void *bytes, uint64_t address,
                               struct signal_context *context) {
  (void)address;
  struct signal_frame frame;
  memcpy(&frame, bytes, sizeof frame);
  if (frame.flags || frame.link || (frame.pstate & PSTATE_MODE) ||
      frame.vectors_header.magic != VECTORS_MAGIC ||
      frame.vectors_header.size != sizeof frame.vectors_header + sizeof frame.vectors)
    return false;

  *context = (struct signal_context){0};
  read_exception(&frame, context);
  registers_load(&context->registers, AARCH64_REGISTER_COUNT, bytes, signal_frame_offsets);
  return true;
}

_Static_assert(sizeof(struct signal_frame) <= MAX_SIGNAL_FRAME_BYTES, "room to read one");

const struct arch arch_aarch64 = {
    .machine = EM_AARCH64,
    .name = "aarch64",

    .abi =
        {
            .count = AARCH64_REGISTER_COUNT,
            .from_dwarf = from_dwarf,
            .callee_saved = REGISTER_BIT(AARCH64_X30) - REGISTER_BIT(AARCH64_X29),
            .exception_data = REGISTER_BIT(AARCH64_X0 + 4) - REGISTER_BIT(AARCH64_X0),
            .return_address = AARCH64_X30,
            .base_pointer = AARCH64_X19,
            .vector_length = DWARF_VG,
        },
    .register_names = names,
    .frame_pointer_name = "x29",
    .frame_pointer_reused_key = "x29-as-register",
    .regset_size = REGSET_BYTES,
    .regset_offsets = regset_offsets,
    .thread_pointer = {"tpidr", REGSET_THREAD_POINTER, WORD_BYTES, 0},
    .shadow_pointer = {"gcspr", REGSET_SHADOW_POINTER, 3 * (size_t)WORD_BYTES,
                       2 * (size_t)WORD_BYTES},
    .signature_mask = {"pauth_cmask", REGSET_SIGNATURE_MASK, 2 * (size_t)WORD_BYTES, WORD_BYTES},
    .vector_length = {"vg", REGSET_VECTORS, 2 * (size_t)WORD_BYTES, WORD_BYTES},
    .minidump = {.processors = {12, 0x8003},
                 .flags = 0x400000 | 0x80000000,
                 .size = IN_MINIDUMP((size_t)PC_INDEX + 1),
                 .offsets = minidump_offsets},

    .signature_bits = UINT64_C(0x7f) << 48,
    .saves_below_locals = true,
    .rules_may_be_stale = true,
    .thread_exit_code = 0xd4000001d2800ba8, // mov x8, #SYS_exit; svc #0
    .argument_registers = {AARCH64_X(0), AARCH64_X(1), AARCH64_X(2), AARCH64_X(3), AARCH64_X(4),
                           AARCH64_X(5), AARCH64_X(6), AARCH64_X(7)},
    .argument_count = 8,
    .result_register = AARCH64_X0,
    .instructions = &a64_instructions,

    .default_page_size = SMALLEST_PAGE,
    .address_limit = UINT64_C(1) << 52,
    .is_canonical = is_canonical,
    .control_block_offset = -CONTROL_BLOCK_BYTES,

    .signal_frame_size = sizeof(struct signal_frame),
    .signal_frame_offsets = signal_frame_offsets,
    .parse_signal_frame = parse_signal_frame,

    .parse_signal_token = parse_signal_token,
    .restore_token = restore_token,
    .shadow_end_bytes = WORD_BYTES,
    .shadow_enabled_bit = SHADOW_STACK_ENABLE,

    .system_call = {.number = 8, .result = 0, .loses_argument = true, .instruction_bytes = 4},
    // The kernel turns a thread's breakpoints off while it steps over one. A tracer that lets the
    // thread go on cancels that step, and they then stay off for good. So none is used.
    .breakpoint_length = 0,
    .set_traps = a64_set_traps,
    .trapped_word = a64_trapped_word,
    .traps_before_store = true,

    .hook_writes = {{HOOK_SCRATCH_BYTES, HOOK_SCRATCH_BYTES}},
    .lost_in_hook_abort =
        REGISTER_BIT(AARCH64_X(16)) | REGISTER_BIT(AARCH64_X(17)) | REGISTER_BIT(AARCH64_X30),
};
