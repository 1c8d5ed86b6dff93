// A function's frame, from its machine code.
#include "common/array.h"
#include "coredump/arch/flow/layout.h"
#include "coredump/arch/x86_64/decode.h"

#include <sys/param.h>

enum {
  FS_PREFIX = 0x64,
};

// One pass in address order, once the frame's state at each instruction is known.
struct scan {
  struct code_facts *facts;
  const struct function_code *function;
  struct machine machine;
  int64_t size;         // the last that was known, not counting any padding that realigns the frame
  int64_t size_at_rbp;  // when the frame pointer was set
  int64_t largest_size; // the body's, in a leaf
  int64_t smallest_call_size;
  bool falls_through, after_call;
  bool variable; // the size is no constant, or two paths disagree
  bool loads_rsp;
  bool past_prologue;
  bool just_loaded_rsp; // with no other use of the stack since, and no branch
  ZydisRegister canary_register;
  uint64_t canary_store; // the instruction's address
  uint64_t last_sum;     // the bit of a register that a table's entry may have been added into
};

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name) {
  return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

static void take_size(struct scan *scan) {
  struct value rsp = scan->machine.values[X86_RSP];
  scan->variable |= rsp.kind != VALUE_IN_FRAME;
  scan->size = value_is_on_stack(rsp) ? -(int64_t)rsp.number : scan->size;
}

// For an instruction that has just changed the stack pointer.
static void follow_rsp(struct scan *scan, const struct instruction *instruction) {
  const ZydisDecodedOperand *first = &instruction->operands[0], *second = &instruction->operands[1];
  ZydisMnemonic mnemonic = instruction->info.mnemonic;
  bool framed = scan->facts->keeps_frame_pointer;
  bool by_constant = second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
  bool realigns = mnemonic == ZYDIS_MNEMONIC_AND && by_constant;
  bool is_relative = (by_constant && !realigns) || first->type == ZYDIS_OPERAND_TYPE_MEMORY ||
                     !(is_register(first, ZYDIS_REGISTER_RSP) || mnemonic == ZYDIS_MNEMONIC_XCHG) ||
                     (mnemonic == ZYDIS_MNEMONIC_LEA && is_offset_from(second, ZYDIS_REGISTER_RSP));
  bool is_from_frame = framed && (is_register(second, ZYDIS_REGISTER_RBP) ||
                                  is_offset_from(second, ZYDIS_REGISTER_RBP));

  if (mnemonic == ZYDIS_MNEMONIC_CMP)
    return take_size(scan); // it ends a loop of probes
  scan->just_loaded_rsp = mnemonic == ZYDIS_MNEMONIC_MOV;
  scan->facts->copies_return_address |= mnemonic == ZYDIS_MNEMONIC_PUSH && scan->variable &&
                                        !framed && first->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                                        first->mem.disp.value == -WORD_BYTES;
  if (realigns && !scan->variable) {
    scan->facts->realigns.alignment = -second->imm.value.u;
    scan->facts->realigns.size = (uint64_t)scan->size;
  }
  if (!is_relative && !is_from_frame && machine_frame_size(&scan->machine) == SIZE_VARIES) {
    scan->facts->allocates |= framed && !realigns;
    scan->past_prologue |= framed && !realigns;
    scan->loads_rsp = true;
  }
  take_size(scan);
}

static void follow_rbp(struct scan *scan, const struct instruction *instruction) {
  ZydisMnemonic mnemonic = instruction->info.mnemonic;
  // Later in a prologue, the same move merely takes the address of a local.
  bool sets_frame = mnemonic == ZYDIS_MNEMONIC_MOV &&
                    is_register(&instruction->operands[1], ZYDIS_REGISTER_RSP) &&
                    (scan->size == 2 * (int64_t)WORD_BYTES || scan->variable);
  if (sets_frame) {
    scan->facts->keeps_frame_pointer = true;
    scan->size_at_rbp = scan->size;
  } else if (mnemonic != ZYDIS_MNEMONIC_POP && mnemonic != ZYDIS_MNEMONIC_LEAVE) {
    scan->facts->reuses_frame_pointer = true;
  }
}

// The prologue loads the canary from the thread's control block, then stores it in the frame.
static void follow_canary(struct scan *scan, const struct instruction *instruction,
                          const struct effect *effect) {
  const ZydisDecodedOperand *to = &instruction->operands[0], *from = &instruction->operands[1];
  if (scan->canary_register &&
      effect_written(effect) & REGISTER_BIT(x86_register_number(scan->canary_register)))
    scan->canary_register = ZYDIS_REGISTER_NONE;
  if (instruction->info.mnemonic != ZYDIS_MNEMONIC_MOV || scan->facts->canary)
    return;
  if (is_offset_from(from, ZYDIS_REGISTER_NONE) && from->mem.segment == ZYDIS_REGISTER_FS &&
      from->mem.disp.value == X86_CANARY_OFFSET) {
    scan->canary_register = to->reg.value;
  } else if (is_register(from, scan->canary_register) && !scan->variable) {
    scan->canary_store = effect->address;
    if (is_offset_from(to, ZYDIS_REGISTER_RSP))
      scan->facts->canary = to->mem.disp.value - scan->size;
    else if (is_offset_from(to, ZYDIS_REGISTER_RBP) && scan->facts->keeps_frame_pointer)
      scan->facts->canary = to->mem.disp.value - scan->size_at_rbp;
  }
}

static void follow_call(struct scan *scan, const struct instruction *instruction) {
  scan->facts->instrumented |= x86_calls_entry_hook(scan->function, instruction);
  if (scan->size == WORD_BYTES || x86_slot_nop_follows(scan->function, instruction))
    return; // only hooks are called with no frame
  scan->facts->makes_calls = true;
  // Arguments that were pushed make some calls' frames larger.
  if (!scan->smallest_call_size || scan->size < scan->smallest_call_size)
    scan->smallest_call_size = scan->size;
}

// Only a jump with no frame can be a tail call.
static bool goes_by_table(const struct scan *scan, const struct instruction *jump) {
  const ZydisDecodedOperand *operand = jump->operands;
  return (scan->size > WORD_BYTES && !scan->variable) ||
         jump->info.attributes & ZYDIS_ATTRIB_HAS_NOTRACK ||
         (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
          scan->last_sum >> x86_register_number(operand->reg.value) & 1);
}

static void visit_branch(struct scan *scan, const struct instruction *instruction) {
  const ZydisDecodedOperand *operands = instruction->operands;
  ZydisInstructionCategory category = instruction->info.meta.category;
  if (category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_COND_BR ||
      category == ZYDIS_CATEGORY_UNCOND_BR) {
    struct branch branch = {next_address(instruction), branch_target(instruction),
                            .frame_size = (uint64_t)MAX(machine_frame_size(&scan->machine), 0),
                            .is_call = category == ZYDIS_CATEGORY_CALL,
                            .by_table = goes_by_table(scan, instruction)};
    if (is_offset_from(operands, ZYDIS_REGISTER_RIP))
      branch.through = branch.next + (uint64_t)operands->mem.disp.value;
    scan->function->visit(scan->function->context, &branch);
    scan->last_sum = 0;
  }
}

static void follow_sum(struct scan *scan, const struct effect *effect) {
  bool adds = effect->operation_count && effect->operations->scale == 1;
  scan->last_sum = adds ? effect_written(effect) : scan->last_sum & ~effect_written(effect);
}

// Most instructions bear on nothing but the machine, and need not be decoded again.
static bool is_plain(const struct scan *scan, const struct effect *effect, uint8_t first_byte) {
  return effect->control == CONTROL_NEXT && first_byte != FS_PREFIX &&
         !(effect_written(effect) & (REGISTER_BIT(X86_RSP) | REGISTER_BIT(X86_RBP))) &&
         (!scan->canary_register || scan->facts->canary);
}

static void execute(struct scan *scan, const struct instruction *instruction,
                    const struct effect *effect) {
  ZydisInstructionCategory category = instruction->info.meta.category;
  if (scan->function->visit)
    visit_branch(scan, instruction);
  scan->facts->has_return |= category == ZYDIS_CATEGORY_RET;
  scan->after_call = category == ZYDIS_CATEGORY_CALL;
  scan->falls_through = effect_goes_on(effect);
  machine_execute(&scan->machine, effect);
  if (category == ZYDIS_CATEGORY_CALL) {
    follow_call(scan, instruction);
  } else if (category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR) {
    scan->facts->jumps_up |= scan->just_loaded_rsp && !branch_target(instruction);
  } else if (category != ZYDIS_CATEGORY_RET) {
    follow_canary(scan, instruction, effect);
    if (effect_written(effect) & REGISTER_BIT(X86_RBP))
      follow_rbp(scan, instruction);
    if (effect_written(effect) & REGISTER_BIT(X86_RSP))
      follow_rsp(scan, instruction);
  }
  bool branches = !scan->falls_through || scan->after_call || category == ZYDIS_CATEGORY_COND_BR;
  scan->just_loaded_rsp &= !branches;
  if (scan->facts->keeps_frame_pointer && !scan->past_prologue) {
    scan->facts->fixed_size = (uint64_t)MAX(scan->size - scan->size_at_rbp, 0);
    scan->past_prologue = branches;
  }
}

static uint64_t constant_size(const struct scan *scan, int64_t size) {
  return !scan->variable && size >= WORD_BYTES ? (uint64_t)size : 0;
}

void x86_scan_function(const struct function_code *function, uint64_t address,
                       struct code_facts *facts) {
  struct range range = function->range;
  AUTO_FLOW struct flow flow;
  if (!flow_open(&flow, function))
    return;
  facts->layout = layout_in_flow(&flow, address);
  facts->return_slot_depth = WORD_BYTES;
  facts->frame_pointer_depth = sizeof(struct frame_record);

  struct scan scan = {.facts = facts, .function = function};
  bool has_entry_size = machine_frame_size(flow.points->state) != SIZE_VARIES;
  int64_t size_at_address = 0;
  ARRAY_FOR_EACH (point, flow.points, flow.count) {
    uint64_t at = point->effect.address;
    struct instruction instruction;
    if (point->state)
      scan.machine = *point->state;
    if (point->is_reached)
      take_size(&scan);
    scan.largest_size = MAX(scan.largest_size, scan.size);
    if (at <= address) {
      size_at_address = scan.size;
      facts->has_switched = scan.loads_rsp;
    }
    const uint8_t *bytes = function->bytes + (at - range.start);
    follow_sum(&scan, &point->effect);
    if (is_plain(&scan, &point->effect, *bytes)) {
      machine_execute(&scan.machine, &point->effect);
      scan.falls_through = true;
      scan.after_call = false;
    } else if (!decode(bytes, range.end - at, at, &instruction)) {
      return;
    } else if (point->is_reached && point->effect.control != CONTROL_PADDING) {
      execute(&scan, &instruction, &point->effect);
    }
  }
  scan.variable |= flow.disagrees;
  if (function->visit && scan.falls_through && !scan.after_call && scan.size == WORD_BYTES)
    function->visit(function->context, &(struct branch){range.end, range.end, .falls = true});
  facts->known = true;
  facts->has_stored_canary = facts->canary && flow_passes_first(&flow, scan.canary_store, address);
  facts->awaits_entry = facts->instrumented && x86_awaits_entry(function, address);
  facts->frame_size = constant_size(&scan, size_at_address);
  facts->has_frame_size = facts->frame_size != 0;
  facts->body_size =
      constant_size(&scan, facts->makes_calls ? scan.smallest_call_size : scan.largest_size);
  facts->switches_stack = scan.loads_rsp && has_entry_size && !facts->keeps_frame_pointer;
  facts->has_switched &= facts->switches_stack;
}
