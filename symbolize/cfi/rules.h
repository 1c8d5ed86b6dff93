// Call frame information (CFI), from .eh_frame or .debug_frame: how to find a
// caller's registers from those of the function that it called.
#ifndef SYMBOLIZE_CFI_RULES_H
#define SYMBOLIZE_CFI_RULES_H

#include "common/range.h"
#include "symbolize/cfi/registers.h"
#include "symbolize/symbolize.h"

struct word_reader {
  bool (*read)(void *context, uint64_t address, uint64_t *word);
  void *context;
  // A frame that holds scalable vectors has CFI that asks for their length, in words. It is the
  // same in every frame, so it goes with the memory and not with the registers. 0 where unknown.
  uint64_t vector_words;
};

// The rules in force at one address. The canonical frame address (CFA) is the stack pointer as it
// was before the call.
struct sym_rules {
  unsigned cfa_register; // or NO_REGISTER where the CFA takes a longer expression
  int64_t cfa_offset;
  uint64_t return_slot_depth; // below the CFA, where the rule is that simple; else 0
  bool outermost;             // there is no caller
  bool signal_frame;          // the caller was interrupted, and made no call
  bool saves_exception_data;  // and no other scratch register, as an unwinder that lands one does
  struct sym_rule_set *set;
};

// False where the file has no rules for the address. The ABI must outlive them.
bool sym_rules_open(struct sym_file *file, const struct register_abi *abi, uint64_t address,
                    struct sym_rules *rules);
void sym_rules_close(struct sym_rules *rules);

bool sym_rules_cfa(const struct sym_rules *rules, const struct registers *registers,
                   struct word_reader memory, uint64_t *cfa);

// Where the rules load the CFA from memory, as for a realigned frame: the address of that word.
bool sym_rules_cfa_slot(const struct sym_rules *rules, const struct registers *registers,
                        struct word_reader memory, uint64_t *slot);

struct sym_caller {
  struct registers registers;       // the PC is the return address
  uint64_t saved_at[MAX_REGISTERS]; // where each was in memory; 0 if it was not
};

// The CFA is a parameter, since the caller may know it better than damaged registers do.
void sym_rules_caller(const struct sym_rules *rules, const struct registers *registers,
                      struct word_reader memory, uint64_t cfa, struct sym_caller *caller);

// The piece of code around an address: the extent of its CFI, or else of its symbol.
bool sym_code_range(struct sym_file *file, uint64_t address, struct range *range);

#endif
