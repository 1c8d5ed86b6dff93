// One A64 instruction, and the readings of machine code that are built on that.
//
// It is decoded by hand. The questions are about branches, memory and a few sums, each of which is
// a fixed field of one word. Debian 12's Capstone knows nothing of pointer authentication or the
// atomics, and LLVM is too large to load for this.
#ifndef COREDUMP_ARCH_AARCH64_DECODE_H
#define COREDUMP_ARCH_AARCH64_DECODE_H

#include "coredump/arch/aarch64/aarch64.h"

enum {
  A64_BYTES = 4,

  // Registers, after x0 to x28. The encoding has one number for the last two.
  A64_FP = 29,
  A64_LINK,
  A64_SP,
  A64_ZERO,
  A64_NONE, // or a vector register
};

enum a64_operation {
  A64_OTHER,        // only `written` is known
  A64_HINT,         // it changes nothing that is followed here
  A64_SIGN,         // the link register
  A64_AUTHENTICATE, // likewise
  A64_SYSTEM_CALL,
  A64_TRAP,

  // To `immediate`, or to what is in `base`.
  A64_CALL,
  A64_JUMP,
  A64_CONDITIONAL_JUMP,
  A64_RETURN,

  // Into `data`.
  A64_PAGE,     // `immediate`, the first half of an address
  A64_CONSTANT, // `immediate`
  A64_INSERT,   // 16 bits of `immediate`, at `shift`
  A64_ADD,      // `base` + `immediate` + `index`; also a move, or a subtraction
  A64_MASK,     // `base` & `immediate`
  A64_COMPARE,  // of `base` with `index`

  // Between `data` and `second_data`, and `size` bytes at `base` + `immediate` + `index`.
  A64_LOAD,
  A64_STORE,
  A64_ATOMIC,

  // Of `index` bytes, at `data`, and from `base`.
  A64_COPY,
  A64_FILL,
};

// How an index is widened, as the encoding numbers it.
enum a64_extension {
  A64_UXTW = 2,
  A64_UXTX = 3,
  A64_SXTW = 6,
  A64_SXTX = 7,
};

enum a64_writeback {
  A64_NO_WRITEBACK,
  A64_PRE_INDEX,
  A64_POST_INDEX, // so the access itself is at `base`
};

struct a64_instruction {
  uint64_t address;
  uint32_t word;
  enum a64_operation operation;
  uint32_t written; // one bit for each general register, and for the stack pointer
  unsigned data, second_data, base, index;
  uint64_t immediate;
  enum a64_extension extension;
  unsigned shift;
  bool subtracts; // the index
  enum a64_writeback writeback;
  unsigned size; // in all; 0 where the address is not known either
  bool needs_alignment;
  bool authenticates; // a branch, its target
};

static inline uint32_t a64_field(uint32_t word, unsigned lowest, unsigned width) {
  return word >> lowest & ((1U << width) - 1);
}

static inline uint64_t a64_signed_field(uint32_t word, unsigned lowest, unsigned width) {
  uint64_t sign = UINT64_C(1) << (width - 1);
  return (a64_field(word, lowest, width) ^ sign) - sign;
}

// A register's field in which 31 is the zero register.
static inline unsigned a64_register_or_zero(uint32_t word, unsigned lowest) {
  unsigned number = a64_field(word, lowest, 5);
  return number == A64_SP ? A64_ZERO : number;
}

static inline uint32_t a64_bit(unsigned number) {
  return number <= A64_SP ? 1U << number : 0;
}

// The engine's number for a register. The zero register is NO_REGISTER.
static inline unsigned a64_register_number(unsigned number) {
  return number <= A64_SP ? AARCH64_X(number) : NO_REGISTER;
}

static inline bool a64_is_branch(const struct a64_instruction *instruction) {
  return instruction->operation >= A64_CALL && instruction->operation <= A64_RETURN;
}

// 0 for one through a register.
static inline uint64_t a64_branch_target(const struct a64_instruction *branch) {
  return branch->base == A64_NONE ? branch->immediate : 0;
}

// What the index adds, given the value of its register.
uint64_t a64_index_value(const struct a64_instruction *instruction, uint64_t value);

// Every word is some instruction, if only A64_OTHER.
struct a64_instruction a64_decode(uint32_t word, uint64_t address);
void a64_decode_memory(struct a64_instruction *out);

bool a64_fetch(const struct code_reader *reader, uint64_t address,
               struct a64_instruction *instruction);

// The address must be that of one of the function's instructions.
struct a64_instruction a64_decode_in(const struct function_code *function, uint64_t address);

// Whether the call at this address is a gate's call of its hook.
bool a64_slot_nop_follows(const struct function_code *function, uint64_t address);

// Members of a64_instructions that have files of their own.
void a64_describe(const uint8_t *bytes, size_t size, uint64_t address, struct effect *effect);
void a64_describe_data(const uint8_t *bytes, size_t size, uint64_t address,
                       struct data_effect *out);
void a64_scan_function(const struct function_code *function, uint64_t address,
                       struct code_facts *facts);
void a64_find_references(struct span code, uint64_t address, bool is_fixed,
                         reference_visitor *visit, void *context);
uint64_t a64_guess_callee(const struct code_reader *reader, struct range before,
                          const struct registers *registers);
bool a64_examine(const struct code_reader *reader, uint64_t address,
                 const struct registers *registers, uint64_t thread_pointer,
                 struct instruction_facts *facts);
struct instruction_text a64_format(const struct code_reader *reader, uint64_t address);

#endif
