// The call or jump that led to an address with no code. It changed no register but the stack
// pointer or a link register, so its target can be worked out again, and must be that address.
#include "coredump/blame/cause_parts.h"

enum {
  MAX_FUNCTION_BYTES = 1 << 20,
};

static bool function_range(const struct site *site, struct range *range) {
  return site_function_range(site, range) && range_size(*range) <= MAX_FUNCTION_BYTES;
}

// The kernel leaves out of a core a .bss that was never written, and so is all zeros.
static bool reads_untouched_global(struct engine *engine, uint64_t address) {
  struct instruction_facts instruction;
  if (!CODE_ASK(&engine->modules, examine, address, &(struct registers){0}, 0, &instruction) ||
      !instruction.accesses[0].known)
    return false;
  uint64_t variable = instruction.accesses[0].range.start;
  return !target_is_partial(engine->target) && target_region(engine->target, variable) &&
         !target_mapping(engine->target, variable);
}

static bool examine(struct engine *engine, const struct fault *fault, uint64_t address,
                    struct instruction_facts *instruction) {
  if (!CODE_ASK(&engine->modules, examine, address, &fault->registers, fault->thread_pointer,
                instruction))
    return false;
  if (instruction->indirect && !instruction->has_value && reads_untouched_global(engine, address)) {
    instruction->has_value = true;
    instruction->value = 0;
  }
  return true;
}

static bool leads_to_fault(const struct instruction_facts *instruction, const struct fault *fault) {
  return instruction->has_value && instruction->value == fault->registers.value[REGISTER_PC];
}

// Instructions cannot be decoded backwards with certainty, so start at the function's start.
static bool find_call(struct engine *engine, const struct fault *before, uint64_t return_address,
                      struct instruction_facts *call) {
  struct range function;
  if (function_range(sites_get(&engine->sites, return_address, false), &function)) {
    for (uint64_t at = function.start; at < return_address && examine(engine, before, at, call);
         at = call->range.end)
      if (call->range.end == return_address)
        return call->kind == INSTRUCTION_CALL;
    return false;
  }
  size_t fitting = 0;
  for (uint64_t length = 1; length <= engine->target->arch->instructions->longest_call; length++) {
    struct instruction_facts candidate;
    if (examine(engine, before, return_address - length, &candidate) &&
        candidate.range.end == return_address && candidate.kind == INSTRUCTION_CALL &&
        leads_to_fault(&candidate, before)) {
      *call = candidate;
      fitting++;
    }
  }
  return fitting == 1;
}

// The address of the function's one indirect jump that fits, or 0.
static uint64_t find_tail_call(struct engine *engine, const struct fault *fault, uint64_t callee) {
  struct range function;
  if (!function_range(sites_get(&engine->sites, callee, true), &function))
    return 0;
  uint64_t found = 0;
  struct instruction_facts instruction;
  for (uint64_t at = function.start; at < function.end; at = instruction.range.end) {
    if (!examine(engine, fault, at, &instruction))
      return 0;
    if (instruction.kind != INSTRUCTION_JUMP)
      continue;
    if (instruction.indirect && leads_to_fault(&instruction, fault) && !found)
      found = at;
    else if (instruction.indirect ? leads_to_fault(&instruction, fault)
                                  : !range_holds(function, instruction.value))
      return 0; // there is a second way out, which may have been taken instead
  }
  return found;
}

void cause_find_branch(struct engine *engine, const struct fault *fault,
                       struct crash_cause *cause) {
  struct fault before = *fault;
  before.registers.value[REGISTER_SP] += engine->target->arch->pushed_by_call;
  uint64_t return_address;
  struct instruction_facts call;
  if (!target_read_pending_return(engine->target, &fault->registers, &return_address) ||
      !modules_hold_code(&engine->modules, return_address - 1) ||
      !find_call(engine, &before, return_address, &call))
    return;
  if (leads_to_fault(&call, fault)) {
    cause->kind = SHSTK_CRASH_BAD_CALL;
    cause->site = sites_get(&engine->sites, call.range.start, true);
    return;
  }
  uint64_t jump = call.indirect || !call.has_value ? 0 : find_tail_call(engine, fault, call.value);
  if (jump)
    cause->site = sites_get(&engine->sites, jump, true);
}
