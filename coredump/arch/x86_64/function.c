// A function's frame, from its machine code.
#include "common/array.h"
#include "coredump/arch/x86_64/decode.h"

#include <stdlib.h>
#include <sys/param.h>

// One pass in address order. Forward jumps carry the frame's size to their targets.
struct scan {
  struct code_facts *facts;
  const struct function_code *function;
  int64_t *sizes; // at each byte where an instruction starts; 0 until known
  int64_t size;
  int64_t size_at_rbp;  // when the frame pointer was set
  int64_t resume_size;  // for code that only a jump table or an exception leads to
  int64_t largest_size; // the body's, in a leaf
  int64_t smallest_call_size;
  bool falls_through, after_call;
  bool variable; // the size is no constant, or two paths disagree
  bool loads_rsp;
  bool past_prologue;
  bool just_loaded_rsp; // with no other use of the stack since, and no branch
  ZydisRegister canary_register;
  ZydisRegister last_sum; // that a table's entry may have been added into
};

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name) {
  return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

static bool writes(const struct instruction *instruction, ZydisRegister name) {
  for (size_t i = 0; i < instruction->info.operand_count; i++) {
    const ZydisDecodedOperand *operand = &instruction->operands[i];
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
        (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
        ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) == name)
      return true;
  }
  return false;
}

static void follow_rsp(struct scan *scan, const struct instruction *instruction) {
  const ZydisDecodedOperand *first = &instruction->operands[0], *second = &instruction->operands[1];
  ZydisMnemonic mnemonic = instruction->info.mnemonic;
  bool framed = scan->facts->keeps_frame_pointer;
  bool arithmetic = mnemonic == ZYDIS_MNEMONIC_SUB || mnemonic == ZYDIS_MNEMONIC_ADD;

  scan->just_loaded_rsp = mnemonic == ZYDIS_MNEMONIC_MOV;
  if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_PUSHFQ) {
    scan->size += WORD_BYTES;
    scan->facts->copies_return_address |= scan->variable && !framed &&
                                          first->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                                          first->mem.disp.value == -WORD_BYTES;
  } else if (mnemonic == ZYDIS_MNEMONIC_POPFQ ||
             (mnemonic == ZYDIS_MNEMONIC_POP && !is_register(first, ZYDIS_REGISTER_RSP))) {
    scan->size -= WORD_BYTES;
  } else if (arithmetic && second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    scan->size += mnemonic == ZYDIS_MNEMONIC_SUB ? second->imm.value.s : -second->imm.value.s;
  } else if (mnemonic == ZYDIS_MNEMONIC_LEA && is_offset_from(second, ZYDIS_REGISTER_RSP)) {
    scan->size -= second->mem.disp.value;
  } else if (framed && mnemonic == ZYDIS_MNEMONIC_LEAVE) {
    scan->size = scan->size_at_rbp - WORD_BYTES;
  } else if (framed && mnemonic == ZYDIS_MNEMONIC_MOV && is_register(second, ZYDIS_REGISTER_RBP)) {
    scan->size = scan->size_at_rbp;
  } else if (framed && mnemonic == ZYDIS_MNEMONIC_LEA &&
             is_offset_from(second, ZYDIS_REGISTER_RBP)) {
    scan->size = scan->size_at_rbp - second->mem.disp.value;
  } else {
    bool realigns = mnemonic == ZYDIS_MNEMONIC_AND && second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    if (realigns && !scan->variable) {
      scan->facts->realigns.alignment = -second->imm.value.u;
      scan->facts->realigns.size = (uint64_t)scan->size;
    }
    scan->facts->allocates |= framed && !realigns;
    scan->past_prologue |= framed && !realigns;
    scan->variable = true;
    scan->loads_rsp |= mnemonic != ZYDIS_MNEMONIC_LEAVE;
  }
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
static void follow_canary(struct scan *scan, const struct instruction *instruction) {
  const ZydisDecodedOperand *to = &instruction->operands[0], *from = &instruction->operands[1];
  if (instruction->info.mnemonic != ZYDIS_MNEMONIC_MOV || scan->facts->canary)
    return;
  if (is_offset_from(from, ZYDIS_REGISTER_NONE) && from->mem.segment == ZYDIS_REGISTER_FS &&
      from->mem.disp.value == X86_CANARY_OFFSET) {
    scan->canary_register = to->reg.value;
  } else if (is_register(from, scan->canary_register) && !scan->variable) {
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
  scan->resume_size = scan->size;
  // Arguments that were pushed make some calls' frames larger.
  if (!scan->smallest_call_size || scan->size < scan->smallest_call_size)
    scan->smallest_call_size = scan->size;
}

static void follow_jump(struct scan *scan, uint64_t target) {
  if (scan->size > WORD_BYTES)
    scan->resume_size = scan->size;
  if (!range_holds(scan->facts->range, target))
    return;
  int64_t *size = &scan->sizes[target - scan->facts->range.start];
  scan->variable |= *size && *size != scan->size;
  *size = scan->size;
}

static void arrive(struct scan *scan, const struct instruction *instruction) {
  int64_t *size = &scan->sizes[instruction->address - scan->facts->range.start];
  // A call may not return, so what follows it need not agree with it.
  scan->variable |= *size && *size != scan->size && scan->falls_through && !scan->after_call;
  if (*size)
    scan->size = *size;
  else if (!scan->falls_through)
    scan->size = scan->resume_size;
  *size = scan->size;
  scan->largest_size = MAX(scan->largest_size, scan->size);
}

// Only a jump with no frame can be a tail call.
static bool goes_by_table(const struct scan *scan, const struct instruction *jump) {
  const ZydisDecodedOperand *operand = jump->operands;
  return (scan->size > WORD_BYTES && !scan->variable) ||
         jump->info.attributes & ZYDIS_ATTRIB_HAS_NOTRACK ||
         (scan->last_sum && is_register(operand, scan->last_sum));
}

static void visit_branch(struct scan *scan, const struct instruction *instruction) {
  const ZydisDecodedOperand *operands = instruction->operands;
  ZydisInstructionCategory category = instruction->info.meta.category;
  if (category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_COND_BR ||
      category == ZYDIS_CATEGORY_UNCOND_BR) {
    struct branch branch = {
        next_address(instruction), branch_target(instruction), .frame_size = (uint64_t)scan->size,
        .is_call = category == ZYDIS_CATEGORY_CALL, .by_table = goes_by_table(scan, instruction)};
    if (is_offset_from(operands, ZYDIS_REGISTER_RIP))
      branch.through = branch.next + (uint64_t)operands->mem.disp.value;
    scan->function->visit(scan->function->context, &branch);
    scan->last_sum = ZYDIS_REGISTER_NONE;
  } else if (instruction->info.mnemonic == ZYDIS_MNEMONIC_ADD &&
             operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
             operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER) {
    scan->last_sum = operands[0].reg.value;
  } else if (scan->last_sum && writes(instruction, scan->last_sum)) {
    scan->last_sum = ZYDIS_REGISTER_NONE;
  }
}

static void execute(struct scan *scan, const struct instruction *instruction) {
  ZydisInstructionCategory category = instruction->info.meta.category;
  if (scan->function->visit)
    visit_branch(scan, instruction);
  scan->facts->has_return |= category == ZYDIS_CATEGORY_RET;
  scan->after_call = category == ZYDIS_CATEGORY_CALL;
  scan->falls_through = category != ZYDIS_CATEGORY_RET && category != ZYDIS_CATEGORY_UNCOND_BR &&
                        instruction->info.mnemonic != ZYDIS_MNEMONIC_UD2;
  if (category == ZYDIS_CATEGORY_CALL) {
    follow_call(scan, instruction);
  } else if (category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR) {
    scan->facts->jumps_up |= scan->just_loaded_rsp && !branch_target(instruction);
    follow_jump(scan, branch_target(instruction));
  } else if (category != ZYDIS_CATEGORY_RET) {
    follow_canary(scan, instruction);
    if (writes(instruction, ZYDIS_REGISTER_RBP))
      follow_rbp(scan, instruction);
    if (writes(instruction, ZYDIS_REGISTER_RSP))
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
  size_t length = range_size(range);
  AUTO_FREE int64_t *sizes = calloc(length, sizeof *sizes);
  if (!sizes)
    return;
  facts->return_slot_depth = WORD_BYTES;
  facts->frame_pointer_depth = sizeof(struct frame_record);

  uint64_t entry_size = function->has_entry_size ? function->entry_size : 0;
  struct scan scan = {.facts = facts, .function = function, .sizes = sizes};
  scan.resume_size = (int64_t)entry_size;
  scan.variable = !entry_size;
  int64_t size_at_address = 0;
  struct instruction instruction;
  for (size_t at = 0; at < length; at += instruction.info.length) {
    if (!decode(function->bytes + at, length - at, range.start + at, &instruction))
      return;
    bool padding = instruction.info.mnemonic == ZYDIS_MNEMONIC_NOP && !sizes[at];
    if (!padding)
      arrive(&scan, &instruction);
    if (address - instruction.address < instruction.info.length) {
      size_at_address = scan.size;
      facts->has_switched = scan.loads_rsp;
    }
    if (!padding)
      execute(&scan, &instruction);
  }
  if (function->visit && scan.falls_through && !scan.after_call && scan.size == WORD_BYTES)
    function->visit(function->context, &(struct branch){range.end, range.end, .falls = true});
  facts->known = true;
  facts->awaits_entry = facts->instrumented && x86_awaits_entry(function, address);
  facts->frame_size = constant_size(&scan, size_at_address);
  facts->has_frame_size = facts->frame_size != 0;
  facts->body_size =
      constant_size(&scan, facts->makes_calls ? scan.smallest_call_size : scan.largest_size);
  facts->switches_stack = scan.loads_rsp && entry_size && !facts->keeps_frame_pointer;
  facts->has_switched &= facts->switches_stack;
}
