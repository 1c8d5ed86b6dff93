#include "symbolize/cfi/rules.h"

#include "symbolize/cfi/expression.h"
#include "symbolize/sym_file.h"

#include <dwarf.h>
#include <stdlib.h>

struct rule {
  Dwarf_Op *ops; // into `storage`, or into libdw's cache
  size_t count;  // 0 where the register was left alone, or is lost
  Dwarf_Op storage[3];
};

struct sym_rule_set {
  const struct register_abi *abi;
  Dwarf_Frame *frame;
  Dwarf_Op *cfa_ops;
  size_t cfa_count;
  uint64_t ruled; // the registers that have a rule
  struct rule registers[];
};

static Dwarf_Frame *find_frame(Dwarf_CFI *cfi, uint64_t address) {
  Dwarf_Frame *frame = NULL;
  return cfi && dwarf_cfi_addrframe(cfi, address, &frame) == 0 ? frame : NULL;
}

// Where a call pushes its return address, that has to have a rule. A link register needs none for
// as long as the function leaves it alone, which libdw shows by a rule with no `ops` at all.
static bool is_outermost(const struct sym_rule_set *set) {
  const struct rule *rule = &set->registers[set->abi->return_address];
  return !rule->count && (rule->ops || set->abi->return_address == REGISTER_PC);
}

// libdw gives an offset from the CFA as these two operations.
static uint64_t slot_depth(const struct rule *rule) {
  bool is_offset = rule->count == 2 && rule->ops[0].atom == DW_OP_call_frame_cfa &&
                   rule->ops[1].atom == DW_OP_plus_uconst && (int64_t)rule->ops[1].number < 0;
  return is_offset ? -rule->ops[1].number : 0;
}

static bool saves_exception_data(const struct sym_rule_set *set) {
  const struct register_abi *abi = set->abi;
  uint64_t usual = abi->callee_saved | REGISTER_BIT(REGISTER_PC) | REGISTER_BIT(REGISTER_SP) |
                   REGISTER_BIT(abi->return_address);
  return abi->exception_data && (set->ruled & ~usual) == abi->exception_data;
}

static bool read_rules(struct sym_rules *rules) {
  struct sym_rule_set *set = rules->set;
  const struct register_abi *abi = set->abi;
  int return_column = dwarf_frame_info(set->frame, NULL, NULL, &rules->signal_frame);
  if (register_from_dwarf(abi, (uint64_t)return_column) != abi->return_address ||
      dwarf_frame_cfa(set->frame, &set->cfa_ops, &set->cfa_count) != 0 || !set->cfa_count)
    return false;
  for (unsigned column = 0; column < abi->count; column++) {
    unsigned number = abi->from_dwarf[column];
    struct rule *rule = &set->registers[number];
    if (dwarf_frame_register(set->frame, (int)column, rule->storage, &rule->ops, &rule->count) != 0)
      return false;
    if (rule->count)
      set->ruled |= REGISTER_BIT(number);
  }
  rules->outermost = is_outermost(set);
  rules->saves_exception_data = saves_exception_data(set);
  rules->return_slot_depth = slot_depth(&set->registers[abi->return_address]);
  uint64_t base;
  if (set->cfa_count == 1 && expression_register_offset(set->cfa_ops, &base, &rules->cfa_offset))
    rules->cfa_register = register_from_dwarf(abi, base);
  return true;
}

bool sym_rules_open(struct sym_file *file, const struct register_abi *abi, uint64_t address,
                    struct sym_rules *rules) {
  *rules = (struct sym_rules){.cfa_register = NO_REGISTER};
  rules->set = calloc(1, sizeof *rules->set + abi->count * sizeof(struct rule));
  if (!rules->set)
    return false;
  rules->set->abi = abi;
  rules->set->frame = find_frame(sym_file_eh_frame(file), address);
  if (!rules->set->frame)
    rules->set->frame = find_frame(sym_file_debug_frame(file), address);
  if (rules->set->frame && read_rules(rules))
    return true;
  sym_rules_close(rules);
  return false;
}

void sym_rules_close(struct sym_rules *rules) {
  if (rules->set)
    free(rules->set->frame);
  free(rules->set);
  *rules = (struct sym_rules){.cfa_register = NO_REGISTER};
}

bool sym_rules_cfa(const struct sym_rules *rules, const struct registers *registers,
                   struct word_reader memory, uint64_t *cfa) {
  struct expression_inputs inputs = {
      .abi = rules->set->abi, .registers = registers, .memory = memory};
  return expression_evaluate(rules->set->cfa_ops, rules->set->cfa_count, &inputs, cfa);
}

bool sym_rules_cfa_slot(const struct sym_rules *rules, const struct registers *registers,
                        struct word_reader memory, uint64_t *slot) {
  const struct sym_rule_set *set = rules->set;
  struct expression_inputs inputs = {
      .abi = rules->set->abi, .registers = registers, .memory = memory};
  return set->cfa_ops[set->cfa_count - 1].atom == DW_OP_deref &&
         expression_evaluate(set->cfa_ops, set->cfa_count - 1, &inputs, slot);
}

static bool apply_rule(const struct rule *rule, const struct expression_inputs *inputs,
                       uint64_t *value, uint64_t *saved_at) {
  const Dwarf_Op *last = &rule->ops[rule->count - 1];
  if (last->atom == DW_OP_regx) {
    return expression_register(inputs, last->number, value);
  }
  if (last->atom == DW_OP_stack_value)
    return expression_evaluate(rule->ops, rule->count - 1, inputs, value);
  return expression_evaluate(rule->ops, rule->count, inputs, saved_at) &&
         inputs->memory.read(inputs->memory.context, *saved_at, value);
}

// The link register's value on entry is the caller's PC. What the caller had in it is lost.
static void return_through_link(const struct sym_rules *rules, const struct registers *registers,
                                struct sym_caller *caller) {
  unsigned link = rules->set->abi->return_address;
  const struct registers *holder =
      rules->set->registers[link].count ? &caller->registers : registers;
  if (!rules->outermost && register_known(holder, link))
    register_set(&caller->registers, REGISTER_PC, holder->value[link]);
  caller->saved_at[REGISTER_PC] = caller->saved_at[link];
  register_forget(&caller->registers, link);
}

void sym_rules_caller(const struct sym_rules *rules, const struct registers *registers,
                      struct word_reader memory, uint64_t cfa, struct sym_caller *caller) {
  const struct sym_rule_set *set = rules->set;
  // The ABI says which registers survive without a rule. libdw's defaults leave some out.
  caller->registers = *registers;
  caller->registers.known &= set->abi->callee_saved;
  register_set(&caller->registers, REGISTER_SP, cfa);
  memset(caller->saved_at, 0, set->abi->count * sizeof *caller->saved_at);

  struct expression_inputs inputs = {set->abi, registers, memory, &cfa};
  for (uint64_t left = set->ruled; left; left &= left - 1) {
    unsigned number = (unsigned)__builtin_ctzll(left);
    uint64_t value;
    if (apply_rule(&set->registers[number], &inputs, &value, &caller->saved_at[number]))
      register_set(&caller->registers, number, value);
    else
      register_forget(&caller->registers, number);
  }
  if (set->abi->return_address != REGISTER_PC && !register_known(&caller->registers, REGISTER_PC))
    return_through_link(rules, registers, caller);
}

bool sym_code_range(struct sym_file *file, uint64_t address, struct range *range) {
  if (!file->lacks_code && eh_frame_function_range(&file->functions, address, range))
    return true;
  struct sym_symbol symbol;
  if (!sym_file_symbol_at(file, address, &symbol))
    return false;
  *range = (struct range){symbol.address, symbol.address + symbol.size};
  return range_holds(*range, address);
}
