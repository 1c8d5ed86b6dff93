// Unwind rules: how to find a caller's registers from those of the function that it called.
#ifndef SYMBOLIZE_CFI_RULES_H
#define SYMBOLIZE_CFI_RULES_H

#include "symbolize/base/range.h"
#include "symbolize/symbolize.h"

// x86-64's registers, as DWARF numbers them.
enum dwarf_register {
  DWARF_RAX,
  DWARF_RDX,
  DWARF_RCX,
  DWARF_RBX,
  DWARF_RSI,
  DWARF_RDI,
  DWARF_RBP,
  DWARF_RSP,
  DWARF_R8,
  DWARF_R9,
  DWARF_R10,
  DWARF_R11,
  DWARF_R12,
  DWARF_R13,
  DWARF_R14,
  DWARF_R15,
  DWARF_RIP,
  REGISTER_COUNT,
};

enum {
  ALL_REGISTERS = (1 << REGISTER_COUNT) - 1,
  CALLEE_SAVED_REGISTERS = 1 << DWARF_RBX | 1 << DWARF_RBP | 0xf << DWARF_R12,
};

struct registers {
  uint64_t value[REGISTER_COUNT];
  uint32_t known; // one bit a register
};

static inline bool register_known(const struct registers *registers, uint64_t number) {
  return number < REGISTER_COUNT && (registers->known >> number & 1);
}

static inline void register_set(struct registers *registers, unsigned number, uint64_t value) {
  registers->value[number] = value;
  registers->known |= 1U << number;
}

static inline void register_forget(struct registers *registers, unsigned number) {
  registers->value[number] = 0;
  registers->known &= ~(1U << number);
}

struct word_reader {
  bool (*read)(void *context, uint64_t address, uint64_t *word);
  void *context;
};

// The rules in force at one address. The canonical frame address (CFA) is the stack pointer as it
// was before the call, so the return address lies just below it.
struct sym_rules {
  int cfa_register; // or -1 where the CFA takes a longer expression
  int64_t cfa_offset;
  bool outermost;    // there is no caller
  bool signal_frame; // the caller was interrupted, and made no call
  struct sym_rule_set *set;
};

// False where the file has no rules for the address.
bool sym_rules_open(struct sym_file *file, uint64_t address, struct sym_rules *rules);
void sym_rules_close(struct sym_rules *rules);

bool sym_rules_cfa(const struct sym_rules *rules, const struct registers *registers,
                   struct word_reader memory, uint64_t *cfa);

// Where the rules load the CFA from memory, as for a realigned frame: the address of that word.
bool sym_rules_cfa_slot(const struct sym_rules *rules, const struct registers *registers,
                        struct word_reader memory, uint64_t *slot);

struct sym_caller {
  struct registers registers;        // RIP is the return address
  uint64_t saved_at[REGISTER_COUNT]; // where each was in memory; 0 if it was not
};

// The CFA is a parameter, since the caller may know it better than damaged registers do.
void sym_rules_caller(const struct sym_rules *rules, const struct registers *registers,
                      struct word_reader memory, uint64_t cfa, struct sym_caller *caller);

// The piece of code around an address: the extent of its unwind rules, or else of its symbol.
bool sym_code_range(struct sym_file *file, uint64_t address, struct range *range);

#endif
