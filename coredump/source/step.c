#include "coredump/source/step.h"

enum {
  MAX_SAVE_DISTANCE = 8 << 10 // of a saved register from the CFA, realignment included
};

static bool is_in_frame(uint64_t slot, uint64_t cfa) {
  return slot < cfa && cfa - slot <= MAX_SAVE_DISTANCE;
}

// Compilers leave a register's rule in force after the epilogue has popped it. Its slot is then
// below the stack pointer, where a hook's call may have reused it. In a realigned frame, the frame
// pointer's rule counts from the frame pointer itself, and so now points outside the frame. The
// register knows better.
static bool was_popped(const struct arch *arch, const struct registers *registers, uint64_t cfa,
                       unsigned number, uint64_t slot) {
  uint64_t stack_pointer = registers->value[REGISTER_SP];
  if (number == REGISTER_FP && slot == registers->value[REGISTER_FP])
    return !is_in_frame(slot, cfa);
  return slot < stack_pointer && cfa - stack_pointer <= arch->red_zone;
}

static void keep_popped_registers(const struct arch *arch, const struct registers *registers,
                                  uint64_t cfa, struct sym_caller *caller) {
  for (unsigned number = 0; number < arch->abi.count; number++) {
    uint64_t slot = caller->saved_at[number];
    if (!slot || !register_is_callee_saved(&arch->abi, number) ||
        !was_popped(arch, registers, cfa, number, slot))
      continue;
    if (register_known(registers, number))
      register_set(&caller->registers, number, registers->value[number]);
    else
      register_forget(&caller->registers, number);
  }
}

static void set_return_address(const struct arch *arch, struct step *step, uint64_t word) {
  step->word = word;
  step->found = arch_strip_signature(arch, word);
  register_set(&step->caller, REGISTER_PC, step->found);
}

static bool apply_rules(struct engine *engine, const struct site *site,
                        const struct registers *registers, struct step *step) {
  struct sym_caller caller;
  sym_rules_caller(&site->rules, registers, target_word_reader(engine->target), step->cfa, &caller);
  if (!site->rules.signal_frame)
    keep_popped_registers(engine->target->arch, registers, step->cfa, &caller);
  step->caller = caller.registers;
  step->slot = caller.saved_at[REGISTER_PC];

  step->frame_pointer_slot =
      is_in_frame(caller.saved_at[REGISTER_FP], step->cfa) ? caller.saved_at[REGISTER_FP] : 0;
  if (!register_known(&caller.registers, REGISTER_PC))
    return false;
  set_return_address(engine->target->arch, step, caller.registers.value[REGISTER_PC]);
  return true;
}

bool step_by_rules(struct engine *engine, struct site *site, const struct registers *registers,
                   struct step *step) {
  *step = (struct step){.placement = PLACED_BY_RULES};
  return site && site->has_rules &&
         sym_rules_cfa(&site->rules, registers, target_word_reader(engine->target), &step->cfa) &&
         apply_rules(engine, site, registers, step);
}

// Rules that count from the frame pointer, or from a stack pointer that is unknown, still say where
// the frame saved what. Rules that put the CFA elsewhere are wrong, and say nothing.
static bool rules_fit(struct engine *engine, const struct site *site,
                      const struct registers *registers, uint64_t cfa) {
  uint64_t own_cfa;
  if (!site || !site->has_rules || site->rules.outermost)
    return false;
  if (site_is_based_on(site, REGISTER_FP) ||
      (site_is_based_on(site, REGISTER_SP) && !register_known(registers, REGISTER_SP)))
    return true;
  return sym_rules_cfa(&site->rules, registers, target_word_reader(engine->target), &own_cfa) &&
         own_cfa == cfa;
}

uint64_t site_realigned_frame_pointer(struct site *site, uint64_t cfa) {
  const struct code_facts *facts = site_facts(site);
  if (!facts->copies_return_address || !facts->realigns.alignment)
    return 0;
  return ((cfa - facts->realigns.size) & -facts->realigns.alignment) - sizeof(struct frame_record);
}

// For a frame that no rules describe, though its CFA is known.
static bool step_without_rules(struct target *target, struct site *site,
                               const struct registers *registers, struct step *step) {
  const struct arch *arch = target->arch;
  bool is_innermost = site && site->exact;
  bool nothing_saved = is_innermost && register_known(registers, REGISTER_SP) &&
                       registers->value[REGISTER_SP] + arch->pushed_by_call == step->cfa;
  if (nothing_saved) {
    step->caller = *registers;
    step->caller.known &= arch->abi.callee_saved;
  }
  uint64_t depth = nothing_saved ? arch->pushed_by_call : site_slot_depth(arch, site), word;
  step->slot = depth ? step->cfa - depth : 0;
  bool is_in_link_register = !depth && is_innermost && (nothing_saved || site_facts(site)->known);
  if (is_in_link_register ? !target_read_pending_return(target, registers, &word)
                          : !depth || !target_read_word(target, step->slot, &word))
    return false;
  register_set(&step->caller, REGISTER_SP, step->cfa);
  set_return_address(arch, step, word);
  return true;
}

bool step_at(struct engine *engine, struct site *site, const struct registers *registers,
             uint64_t cfa, enum placement placement, struct step *step) {
  *step = (struct step){.placement = placement, .cfa = cfa};
  if (rules_fit(engine, site, registers, cfa))
    return apply_rules(engine, site, registers, step);
  if (site && site_loads_cfa(site) && site_realigned_frame_pointer(site, cfa)) {
    struct registers derived = *registers;
    register_set(&derived, REGISTER_FP, site_realigned_frame_pointer(site, cfa));
    return apply_rules(engine, site, &derived, step);
  }
  return step_without_rules(engine->target, site, registers, step);
}

static bool find_frame_size(struct engine *engine, struct site *site, uint64_t *size) {
  // Where there is no code, nothing has run since the call that led there.
  bool as_on_entry = site->exact && (!modules_hold_code(&engine->modules, site->pc) ||
                                     code_is_return(&engine->modules, site->pc) == ANSWER_YES);
  *size = as_on_entry ? engine->target->arch->pushed_by_call : site_facts(site)->frame_size;
  return as_on_entry || site_facts(site)->has_frame_size;
}

bool step_by_size(struct engine *engine, struct site *site, const struct registers *registers,
                  struct step *step) {
  uint64_t size;
  return site && !site_is_outermost(site) && register_known(registers, REGISTER_SP) &&
         find_frame_size(engine, site, &size) &&
         step_at(engine, site, registers, registers->value[REGISTER_SP] + size, PLACED_BY_SIZE,
                 step);
}

bool step_expecting(struct engine *engine, struct site *site, const struct registers *registers,
                    uint64_t expected, bool fp_in_doubt, struct step *step) {
  bool ruled = step_by_rules(engine, site, registers, step);
  if (ruled && step->found == expected)
    return true;

  struct step sized;
  bool has_size = step_by_size(engine, site, registers, &sized);
  if (ruled && has_size && sized.cfa == step->cfa)
    return true;
  if (ruled && !site_is_based_on(site, REGISTER_SP)) {
    // Such rules are only as good as the register that they start from.
    const struct region *stack = target_region(engine->target, registers->value[REGISTER_SP]);
    ruled = !fp_in_doubt && stack && range_holds(stack->range, step->slot) &&
            step->slot >= registers->value[REGISTER_SP];
  }
  if (has_size && (!ruled || sized.found == expected))
    *step = sized;
  return ruled || has_size;
}

struct site *step_hidden_caller(struct engine *engine, struct site *site, const struct step *step,
                                struct site *next) {
  if (step->found == next->pc)
    return NULL;
  uint64_t start = site_facts(site)->range.start;
  if (!start || !code_follows_empty_call(&engine->modules, start))
    return NULL;
  struct site *hidden = sites_get(&engine->sites, start, false);
  return step->found == start || site_calls(next, hidden) == ANSWER_YES ? hidden : NULL;
}

bool step_over_signal(struct engine *engine, const struct registers *registers,
                      struct registers *interrupted) {
  struct signal_context context;
  if (!target_read_signal_context(engine->target, registers, &context))
    return false;
  *interrupted = context.registers;
  uint64_t pc = context.registers.value[REGISTER_PC];
  bool fetch_faulted = context.trap == TRAP_PAGE_FAULT && context.fault_address == pc;
  return fetch_faulted || modules_hold_code(&engine->modules, pc);
}
