#include "symbolize/cfi/rules.h"

#include "symbolize/cfi/expression.h"
#include "symbolize/handles.h"

#include <dwarf.h>
#include <gelf.h>
#include <stdlib.h>

struct rule {
  Dwarf_Op *ops; // into `storage`, or into libdw's cache
  size_t count;  // 0 where the register was left alone, or is lost
  Dwarf_Op storage[3];
};

struct sym_rule_set {
  Dwarf_Frame *frame;
  Dwarf_Op *cfa_ops;
  size_t cfa_count;
  struct rule registers[REGISTER_COUNT];
};

static Dwarf_Frame *find_frame(Dwarf_CFI *cfi, uint64_t address) {
  Dwarf_Frame *frame = NULL;
  return cfi && dwarf_cfi_addrframe(cfi, address, &frame) == 0 ? frame : NULL;
}

static bool read_rules(struct sym_rules *rules) {
  struct sym_rule_set *set = rules->set;
  if (dwarf_frame_info(set->frame, NULL, NULL, &rules->signal_frame) != DWARF_RIP ||
      dwarf_frame_cfa(set->frame, &set->cfa_ops, &set->cfa_count) != 0 || !set->cfa_count)
    return false;
  for (int number = 0; number < REGISTER_COUNT; number++) {
    struct rule *rule = &set->registers[number];
    if (dwarf_frame_register(set->frame, number, rule->storage, &rule->ops, &rule->count) != 0)
      return false;
  }
  rules->outermost = set->registers[DWARF_RIP].count == 0;
  uint64_t number;
  if (set->cfa_count == 1 &&
      expression_register_offset(set->cfa_ops, &number, &rules->cfa_offset) &&
      number < REGISTER_COUNT)
    rules->cfa_register = (int)number;
  return true;
}

bool sym_rules_open(struct sym_file *file, uint64_t address, struct sym_rules *rules) {
  *rules = (struct sym_rules){.cfa_register = -1, .set = calloc(1, sizeof *rules->set)};
  if (!rules->set)
    return false;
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
  *rules = (struct sym_rules){.cfa_register = -1};
}

bool sym_rules_cfa(const struct sym_rules *rules, const struct registers *registers,
                   struct word_reader memory, uint64_t *cfa) {
  struct expression_inputs inputs = {.registers = registers, .memory = memory};
  return expression_evaluate(rules->set->cfa_ops, rules->set->cfa_count, &inputs, cfa);
}

bool sym_rules_cfa_slot(const struct sym_rules *rules, const struct registers *registers,
                        struct word_reader memory, uint64_t *slot) {
  const struct sym_rule_set *set = rules->set;
  struct expression_inputs inputs = {.registers = registers, .memory = memory};
  return set->cfa_ops[set->cfa_count - 1].atom == DW_OP_deref &&
         expression_evaluate(set->cfa_ops, set->cfa_count - 1, &inputs, slot);
}

static bool apply_rule(const struct rule *rule, const struct expression_inputs *inputs,
                       uint64_t *value, uint64_t *saved_at) {
  const Dwarf_Op *last = &rule->ops[rule->count - 1];
  if (last->atom == DW_OP_regx) {
    if (!register_known(inputs->registers, last->number))
      return false;
    *value = inputs->registers->value[last->number];
    return true;
  }
  if (last->atom == DW_OP_stack_value)
    return expression_evaluate(rule->ops, rule->count - 1, inputs, value);
  return expression_evaluate(rule->ops, rule->count, inputs, saved_at) &&
         inputs->memory.read(inputs->memory.context, *saved_at, value);
}

void sym_rules_caller(const struct sym_rules *rules, const struct registers *registers,
                      struct word_reader memory, uint64_t cfa, struct sym_caller *caller) {
  // The ABI says which registers survive without a rule. libdw's defaults leave RBX out.
  *caller = (struct sym_caller){.registers = *registers};
  caller->registers.known &= CALLEE_SAVED_REGISTERS;
  register_set(&caller->registers, DWARF_RSP, cfa);

  struct expression_inputs inputs = {.registers = registers, .memory = memory, .cfa = &cfa};
  for (unsigned number = 0; number < REGISTER_COUNT; number++) {
    const struct rule *rule = &rules->set->registers[number];
    uint64_t value;
    if (!rule->count)
      continue;
    if (apply_rule(rule, &inputs, &value, &caller->saved_at[number]))
      register_set(&caller->registers, number, value);
    else
      register_forget(&caller->registers, number);
  }
}

static bool find_frame_index(Elf *elf, uint64_t *address) {
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
    if (segment.p_type == PT_GNU_EH_FRAME) {
      *address = segment.p_vaddr;
      return true;
    }
  }
  return false;
}

// libdw tells the extent of a row of rules but not of its function, so search .eh_frame_hdr, in the
// one encoding that linkers write.
static bool range_from_frame_index(struct sym_file *file, uint64_t address, struct range *range) {
  struct {
    uint8_t version, pointer_encoding, count_encoding, table_encoding;
    int32_t eh_frame;
    uint32_t count;
  } header;
  struct {
    int32_t start, description;
  } row, found = {0};
  uint64_t base;
  if (!find_frame_index(sym_file_elf(file), &base) ||
      !sym_file_read(file, base, &header, sizeof header) || header.version != 1 ||
      header.pointer_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
      header.count_encoding != DW_EH_PE_udata4 ||
      header.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
    return false;

  for (uint64_t low = 0, high = header.count; low < high;) {
    uint64_t middle = low + (high - low) / 2;
    if (!sym_file_read(file, base + sizeof header + middle * sizeof row, &row, sizeof row))
      return false;
    if (base + row.start <= address) {
      found = row;
      low = middle + 1;
    } else {
      high = middle;
    }
  }

  struct {
    uint32_t length, cie;
    int32_t start;
    uint32_t size;
  } description;
  uint64_t at = base + found.description;
  if (!found.description || !sym_file_read(file, at, &description, sizeof description))
    return false;
  *range = (struct range){base + found.start, base + found.start + description.size};
  bool encoded_as_assumed = at + 8 + description.start == range->start;
  return encoded_as_assumed && range_holds(*range, address);
}

bool sym_code_range(struct sym_file *file, uint64_t address, struct range *range) {
  if (range_from_frame_index(file, address, range))
    return true;
  struct sym_symbol symbol;
  if (!sym_file_symbol_at(file, address, &symbol))
    return false;
  *range = (struct range){symbol.address, symbol.address + symbol.size};
  return range_holds(*range, address);
}
