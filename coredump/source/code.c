#include "coredump/source/code.h"

#include "coredump/arch/x86_64/x86_64.h"
#include "symbolize/base/array.h"

#include <Zydis/Zydis.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
  MAX_FUNCTION_BYTES = 1 << 20,
  STUB_BYTES = 11, // endbr64, then a jump with a prefix
  SHORTEST_CALL = 2,
  DIRECT_CALL = 5,
  LONGEST_CALL = 7, // not counting prefixes
};

struct instruction {
  uint64_t address;
  ZydisDecodedInstruction info;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

// One pass in address order. Forward jumps carry the frame's size to their targets.
struct scan {
  struct code_facts *facts;
  const struct module *module;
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
};

static bool decode(const uint8_t *bytes, size_t size, uint64_t address,
                   struct instruction *instruction) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  instruction->address = address;
  return ZYAN_SUCCESS(
      ZydisDecoderDecodeFull(&decoder, bytes, size, &instruction->info, instruction->operands));
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name) {
  return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

static bool is_offset_from(const ZydisDecodedOperand *operand, ZydisRegister base) {
  return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == base &&
         operand->mem.index == ZYDIS_REGISTER_NONE;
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

// 0 for an indirect call or jump.
static uint64_t branch_target(const struct instruction *instruction) {
  const ZydisDecodedOperand *operand = &instruction->operands[0];
  if (!instruction->info.operand_count || operand->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
    return 0;
  return instruction->address + instruction->info.length + operand->imm.value.u;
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
    scan->facts->uses_rbp = true;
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
  uint64_t target = branch_target(instruction);
  if (!scan->facts->instrumented && module_hook_at(scan->module, target) == HOOK_ENTRY) {
    scan->facts->instrumented = true;
    scan->facts->entry_hook_return = instruction->address + instruction->info.length;
  }
  scan->facts->jumps_out |= target == scan->facts->range.end; // see code_follows_empty_call
  if (scan->size == WORD_BYTES)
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
  if (!range_holds(scan->facts->range, target)) {
    scan->facts->jumps_out = true;
    return;
  }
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

static void execute(struct scan *scan, const struct instruction *instruction) {
  ZydisInstructionCategory category = instruction->info.meta.category;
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

void code_scan(struct modules *modules, struct range range, uint64_t entry_size, uint64_t address,
               struct code_facts *facts) {
  *facts = (struct code_facts){.range = range};
  size_t length = range_size(range);
  if (length > MAX_FUNCTION_BYTES)
    return;
  AUTO_FREE uint8_t *bytes = malloc(length);
  AUTO_FREE int64_t *sizes = calloc(length, sizeof *sizes);
  const struct module *module = modules_find(modules, address);
  if (!bytes || !sizes || !module || !modules_read_code(modules, range.start, bytes, length))
    return;

  struct scan scan = {.facts = facts, .module = module, .sizes = sizes};
  scan.resume_size = (int64_t)entry_size;
  scan.variable = !entry_size;
  int64_t size_at_address = 0;
  struct instruction instruction;
  for (size_t at = 0; at < length; at += instruction.info.length) {
    if (!decode(bytes + at, length - at, range.start + at, &instruction))
      return;
    bool padding = instruction.info.mnemonic == ZYDIS_MNEMONIC_NOP && !sizes[at];
    if (!padding)
      arrive(&scan, &instruction);
    if (address - instruction.address < instruction.info.length)
      size_at_address = scan.size;
    if (!padding)
      execute(&scan, &instruction);
  }
  facts->known = true;
  facts->frame_size = constant_size(&scan, size_at_address);
  facts->body_size =
      constant_size(&scan, facts->makes_calls ? scan.smallest_call_size : scan.largest_size);
  facts->switches_stack = scan.loads_rsp && entry_size && !facts->keeps_frame_pointer;
}

enum answer code_is_return(struct modules *modules, uint64_t address) {
  uint8_t byte;
  do {
    if (!modules_read_code(modules, address++, &byte, 1))
      return ANSWER_UNKNOWN;
  } while (byte == 0xf2 || byte == 0xf3); // "bnd ret" and "rep ret"
  return byte == 0xc3 ? ANSWER_YES : ANSWER_NO;
}

uint64_t code_stub_target(struct modules *modules, uint64_t address) {
  uint8_t bytes[STUB_BYTES];
  struct instruction jump;
  if (!modules_read_code(modules, address, bytes, sizeof bytes) ||
      !decode(bytes, sizeof bytes, address, &jump))
    return 0;
  size_t at = jump.info.mnemonic == ZYDIS_MNEMONIC_ENDBR64 ? jump.info.length : 0;
  uint64_t target;
  if (!decode(bytes + at, sizeof bytes - at, address + at, &jump) ||
      jump.info.mnemonic != ZYDIS_MNEMONIC_JMP ||
      !is_offset_from(jump.operands, ZYDIS_REGISTER_RIP))
    return 0;
  uint64_t slot = jump.address + jump.info.length + (uint64_t)jump.operands->mem.disp.value;
  return target_read_word(modules->target, slot, &target) ? target : 0;
}

static bool code_matches(struct modules *modules, uint64_t address, const uint8_t *wanted,
                         size_t size) {
  uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
  return modules_read_code(modules, address, bytes, size) && memcmp(bytes, wanted, size) == 0;
}

bool code_is_restorer(struct modules *modules, uint64_t address) {
  static const uint8_t sigreturn[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
  return code_matches(modules, address, sigreturn, sizeof sigreturn);
}

bool code_follows_empty_call(struct modules *modules, uint64_t address) {
  static const uint8_t call[DIRECT_CALL] = {0xe8};
  return code_matches(modules, address - sizeof call, call, sizeof call);
}

bool code_follows_system_call(struct modules *modules, uint64_t address) {
  static const uint8_t system_call[] = {0x0f, 0x05};
  return code_matches(modules, address - sizeof system_call, system_call, sizeof system_call);
}

enum answer code_follows_call(struct modules *modules, uint64_t address, uint64_t *callee) {
  enum answer answer = ANSWER_UNKNOWN;
  *callee = 0;
  for (size_t length = SHORTEST_CALL; length <= LONGEST_CALL; length++) {
    uint8_t bytes[LONGEST_CALL];
    struct instruction instruction;
    if (!modules_read_code(modules, address - length, bytes, length))
      break;
    if (decode(bytes, length, address - length, &instruction) &&
        instruction.info.length == length && instruction.info.mnemonic == ZYDIS_MNEMONIC_CALL) {
      answer = ANSWER_YES;
      if (length == DIRECT_CALL)
        *callee = branch_target(&instruction);
    } else if (answer == ANSWER_UNKNOWN) {
      answer = ANSWER_NO;
    }
  }
  return answer;
}
