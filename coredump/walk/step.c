#include "coredump/walk/step.h"

#include "coredump/arch/flow/layout.h"

enum {
  MAX_SAVE_DISTANCE = 8 << 10, // of a saved register from the CFA, realignment included
  LANDING_PAD_BYTES = 4,
};

static bool is_in_frame(const struct arch *arch, uint64_t slot, uint64_t cfa) {
  return slot < cfa && (arch->saves_below_locals || cfa - slot <= MAX_SAVE_DISTANCE);
}

// Compilers leave a register's CFI in force after the epilogue has popped it. Its slot is then
// below the stack pointer, where a hook's call may have reused it. In a realigned frame, the CFI
// finds the saved frame pointer by the frame pointer itself, and so now points outside the frame.
// In both cases the register holds the right value.
static bool was_popped(const struct arch *arch, const struct registers *registers, uint64_t cfa,
                       unsigned number, uint64_t slot) {
  uint64_t stack_pointer = registers->value[REGISTER_SP];
  if (number == REGISTER_FP && slot == registers->value[REGISTER_FP])
    return !is_in_frame(arch, slot, cfa);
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

// In a function that signs nothing, a stray byte must not pass for a signature.
static void set_return_address(const struct target *target, struct site *site, struct step *step,
                               uint64_t word) {
  step->word = word;
  step->found = target_strip_signature(target, word);
  if (step->found != word && site && site_facts(site)->never_signs)
    step->found = word;
  register_set(&step->caller, REGISTER_PC, step->found);
}

// The CFI of AArch64's lazy binder leaves out what the PLT has pushed, though the return slot is
// there. It names that slot only after the landing pad with which the binder starts.
static bool is_in_lazy_binder(struct site *site, const struct step *step) {
  if (site_arch(site)->pushed_by_call)
    return false;
  uint64_t slot = step->slot;
  if (site->exact && site->pc == site_facts(site)->range.start) {
    struct site *next = sites_get(site->owner, site->pc + LANDING_PAD_BYTES, true);
    slot = site_saved_registers(next, step->cfa).saved_at[REGISTER_PC];
  }
  return slot == step->cfa + WORD_BYTES;
}

static bool apply_rules(struct engine *engine, struct site *site, const struct registers *registers,
                        struct step *step) {
  struct sym_caller caller;
  sym_rules_caller(&site->rules, registers, target_word_reader(engine->target), step->cfa, &caller);
  if (!site->rules.signal_frame)
    keep_popped_registers(engine->target->arch, registers, step->cfa, &caller);
  step->caller = caller.registers;
  step->slot = caller.saved_at[REGISTER_PC];
  if (is_in_lazy_binder(site, step)) {
    step->slot = step->cfa + WORD_BYTES;
    step->cfa = step->slot + WORD_BYTES;
    register_set(&step->caller, REGISTER_SP, step->cfa);
  }
  step->frame_pointer_slot =
      is_in_frame(engine->target->arch, caller.saved_at[REGISTER_FP], step->cfa)
          ? caller.saved_at[REGISTER_FP]
          : 0;
  if (!register_known(&caller.registers, REGISTER_PC))
    return false;
  set_return_address(engine->target, site, step, caller.registers.value[REGISTER_PC]);
  return true;
}

bool step_by_any_rules(struct engine *engine, struct site *site, const struct registers *registers,
                       struct step *step) {
  *step = (struct step){.placement = PLACED_BY_RULES};
  return site && (site->has_rules || site->has_stale_rules) &&
         sym_rules_cfa(&site->rules, registers, target_word_reader(engine->target), &step->cfa) &&
         apply_rules(engine, site, registers, step);
}

bool step_by_rules(struct engine *engine, struct site *site, const struct registers *registers,
                   struct step *step) {
  return step_by_any_rules(engine, site, registers, step) && site->has_rules;
}

// CFI that counts from the frame pointer, or from a stack pointer that is unknown, still says where
// the frame saved each register. CFI that puts the CFA elsewhere is wrong, and is not used.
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

// Sets the caller's frame pointer, if the machine code tells where that is.
static void find_callers_frame_pointer(struct target *target, struct site *site,
                                       const struct registers *registers, struct step *step) {
  const struct code_facts *facts = site_facts(site);
  uint64_t slot = step->cfa - facts->frame_pointer_slot_depth, saved;
  if (facts->frame_pointer_is_callers) {
    if (register_known(registers, REGISTER_FP))
      register_set(&step->caller, REGISTER_FP, registers->value[REGISTER_FP]);
  } else if (facts->frame_pointer_slot_depth && target_read_word(target, slot, &saved)) {
    register_set(&step->caller, REGISTER_FP, saved);
    step->frame_pointer_slot = slot;
  }
}

// A register that the function has not changed is a better witness than its slot.
static bool apply_layout(struct target *target, struct site *site,
                         const struct registers *registers, struct step *step) {
  const struct frame_layout *layout = &site_facts(site)->layout;
  unsigned return_address = target->arch->abi.return_address;
  for (unsigned number = 0; number < KEPT_REGISTERS; number++) {
    uint64_t slot = layout_slot(layout, registers, step->cfa, number), word;
    bool is_intact = layout->intact >> number & 1 && register_known(registers, number);
    if (is_intact && !(slot && number == return_address))
      register_set(&step->caller, number, registers->value[number]);
    else if (slot && target_read_word(target, slot, &word))
      register_set(&step->caller, number, word);
  }
  step->slot = layout_slot(layout, registers, step->cfa, return_address);
  step->frame_pointer_slot = layout_slot(layout, registers, step->cfa, REGISTER_FP);
  if (!register_known(&step->caller, return_address) || (!step->slot && !site->exact))
    return false;
  uint64_t word = step->caller.value[return_address];
  register_forget(&step->caller, return_address);
  register_set(&step->caller, REGISTER_SP, step->cfa);
  set_return_address(target, site, step, word);
  return true;
}

static bool step_by_layout(struct engine *engine, struct site *site,
                           const struct registers *registers, struct step *step) {
  const struct frame_layout *layout = &site_facts(site)->layout;
  *step = (struct step){.placement = PLACED_BY_SIZE};
  if (!layout->known || !register_known(registers, layout->base))
    return false;
  step->cfa = registers->value[layout->base] + (uint64_t)(int64_t)layout->cfa_offset;
  return (!layout->loads_cfa || target_read_word(engine->target, step->cfa, &step->cfa)) &&
         apply_layout(engine->target, site, registers, step);
}

bool step_by_description(struct engine *engine, struct site *site,
                         const struct registers *registers, struct step *step) {
  return site && site_lacks_cfi(site) ? step_by_layout(engine, site, registers, step)
                                      : step_by_rules(engine, site, registers, step);
}

// A call that never returns may be followed by a whole function, which then seems to have no frame.
bool step_by_generated_code(struct engine *engine, struct site *site,
                            const struct registers *registers, struct step *step) {
  uint64_t empty = registers->value[REGISTER_SP] + engine->target->arch->pushed_by_call;
  return site_is_generated(site) && !site_facts(site)->layout.is_guess &&
         step_by_layout(engine, site, registers, step) && step->cfa + site->exact > empty;
}

// For a frame that no CFI describes, though its CFA is known.
static bool step_without_rules(struct target *target, struct site *site,
                               const struct registers *registers, struct step *step) {
  const struct arch *arch = target->arch;
  bool is_innermost = site && site->exact;
  bool nothing_saved = is_innermost && register_known(registers, REGISTER_SP) &&
                       registers->value[REGISTER_SP] + arch->pushed_by_call == step->cfa;
  const struct frame_layout *layout = site ? site_layout(site) : NULL;
  if (layout && layout->known && !nothing_saved)
    return apply_layout(target, site, registers, step);
  if (nothing_saved) {
    step->caller = *registers;
    step->caller.known &= arch->abi.callee_saved;
  }
  if (site && !nothing_saved && !arch->pushed_by_call)
    find_callers_frame_pointer(target, site, registers, step);
  bool as_on_entry = nothing_saved || (site && site_returns_by_link(site));
  uint64_t depth = as_on_entry ? arch->pushed_by_call : site_slot_depth(arch, site), word;
  step->slot = depth ? step->cfa - depth : 0;
  bool is_in_link_register = !depth && as_on_entry;
  if (is_in_link_register ? !target_read_pending_return(target, registers, &word)
                          : !depth || !target_read_word(target, step->slot, &word))
    return false;
  register_set(&step->caller, REGISTER_SP, step->cfa);
  set_return_address(target, site, step, word);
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
  bool as_on_entry =
      (site->exact && !modules_hold_code(&engine->modules, site->pc)) || site_is_at_return(site);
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

// With a link register the record may lie anywhere in its frame. The caller's own frame pointer
// then tells where the frame ends.
static uint64_t cfa_above_record(struct engine *engine, uint64_t address, const struct step *step) {
  uint64_t lowest = address + sizeof(struct frame_record);
  if (engine->target->arch->pushed_by_call || !modules_hold_code(&engine->modules, step->found))
    return lowest;
  const struct code_facts *facts = site_facts(sites_get(&engine->sites, step->found, false));
  uint64_t cfa = step->caller.value[REGISTER_FP] + facts->frame_pointer_depth - facts->frame_size;
  return facts->frame_pointer_is_set && facts->frame_size && cfa > lowest ? cfa : lowest;
}

bool step_by_record(struct engine *engine, struct site *site, const struct registers *registers,
                    struct step *step) {
  uint64_t address = registers->value[REGISTER_FP], sp = registers->value[REGISTER_SP];
  const struct region *stack = target_region(engine->target, sp);
  struct frame_record record;
  if (!register_known(registers, REGISTER_FP) || !register_known(registers, REGISTER_SP) ||
      !stack || address % WORD_BYTES ||
      !range_holds((struct range){sp, stack->range.end}, address) ||
      !target_read(engine->target, address, &record, sizeof record))
    return false;
  *step = (struct step){.placement = PLACED_BY_SEARCH,
                        .slot = address + offsetof(struct frame_record, return_address),
                        .frame_pointer_slot = address};
  set_return_address(engine->target, site, step, record.return_address);
  register_set(&step->caller, REGISTER_FP, record.caller_frame_pointer);
  step->cfa = cfa_above_record(engine, address, step);
  register_set(&step->caller, REGISTER_SP, step->cfa);
  return true;
}

bool step_returns_to_generated(struct engine *engine, const struct step *step) {
  return modules_hold_code(&engine->modules, step->found - 1) &&
         target_region(engine->target, step->found) != target_region(engine->target, step->cfa) &&
         site_is_generated(sites_get(&engine->sites, step->found, false));
}

bool step_expecting(struct engine *engine, struct site *site, const struct registers *registers,
                    uint64_t expected, bool fp_in_doubt, struct step *step) {
  bool ruled = step_by_description(engine, site, registers, step);
  if (ruled && step->found == expected)
    return true;

  struct step sized;
  bool has_size = step_by_size(engine, site, registers, &sized);
  if (ruled && has_size && sized.cfa == step->cfa)
    return true;
  if (ruled && !site_counts_from(site, REGISTER_SP)) {
    // Such CFI is only as good as the register that it starts from.
    const struct region *stack = target_region(engine->target, registers->value[REGISTER_SP]);
    ruled = !fp_in_doubt && stack && range_holds(stack->range, step->slot) &&
            step->slot >= registers->value[REGISTER_SP];
  }
  if (has_size && (!ruled || sized.found == expected))
    *step = sized;
  return ruled || has_size;
}

// In a recursion, a caller's record may hold the same address as the frame's own slot below it.
static bool may_be_outer_round(struct engine *engine, const struct trace *trace, size_t index,
                               uint64_t sp, const struct step *step) {
  uint64_t word = 0;
  for (; sp < step->slot && word != step->found; sp += WORD_BYTES)
    if (!engine_spend(engine) || !target_read_return_address(engine->target, sp, &word))
      return true;
  for (size_t i = index + 2; word == step->found && i < trace->frames.count; i++)
    if (!engine_spend(engine) || trace->frames.items[i].site == trace->frames.items[index + 1].site)
      return true;
  return false;
}

bool step_to_next_frame(struct engine *engine, const struct trace *trace, size_t index,
                        struct site *site, const struct registers *registers, bool fp_in_doubt,
                        struct step *step) {
  uint64_t expected = trace->frames.items[index + 1].site->pc;
  if (step_expecting(engine, site, registers, expected, fp_in_doubt, step))
    return true;
  if (!site || site->has_rules)
    return false;
  return (step_by_generated_code(engine, site, registers, step) && step->found == expected) ||
         (step_by_record(engine, site, registers, step) && step->found == expected &&
          !may_be_outer_round(engine, trace, index, registers->value[REGISTER_SP], step));
}

static bool holds(struct engine *engine, uint64_t cfa, uint64_t depth, uint64_t value) {
  uint64_t word;
  return depth && target_read_return_address(engine->target, cfa - depth, &word) &&
         word == target_strip_signature(engine->target, value);
}

void step_trace_to_slots(struct engine *engine, struct site *site, struct site *caller,
                         struct step *step) {
  if (engine->target->arch->pushed_by_call || !site->exact)
    return;
  struct site *origin = site, *first = caller ? site_callee(caller) : NULL;
  uint64_t depth = site_slot_depth(site_arch(site), site);
  uint64_t first_depth = site_slot_depth(site_arch(site), first);
  if (!step->slot && !holds(engine, step->cfa, depth, step->word) &&
      (!depth || holds(engine, step->cfa, first_depth, step->word))) {
    origin = first ?: site;
    depth = first_depth;
  }
  if (!step->slot && holds(engine, step->cfa, depth, step->word)) {
    step->slot = step->cfa - depth;
    target_read_word(engine->target, step->slot, &step->word);
  } else if (!step->slot && depth && !sites_could_return_to(&engine->sites, step->found)) {
    step->slot = step->cfa - depth;
  }
  depth = site_facts(origin)->frame_pointer_slot_depth;
  if (!step->frame_pointer_slot && register_known(&step->caller, REGISTER_FP) &&
      holds(engine, step->cfa, depth, step->caller.value[REGISTER_FP]))
    step->frame_pointer_slot = step->cfa - depth;
}

struct site *step_hidden_caller(struct engine *engine, struct site *site, const struct step *step,
                                struct site *next) {
  if (step->found == next->pc)
    return NULL;
  uint64_t start = site_facts(site)->range.start;
  if (!start || !CODE_ASK(&engine->modules, follows_empty_call, start))
    return NULL;
  struct site *hidden = sites_get(&engine->sites, start, false);
  return step->found == start || callers_link_is_direct(next, hidden) ? hidden : NULL;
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
