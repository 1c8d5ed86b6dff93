// Recognising calls, returns and stubs; and the table of all that reads A64 code.
#include "coredump/arch/aarch64/decode.h"
#include "symbolize/arch/machines.h"

#include <string.h>

enum {
  MAX_STUB_INSTRUCTIONS = 6,
};

#define SAVE_X16_AND_LINK UINT32_C(0xa9bf7bf0) // stp x16, x30, [sp, #-16]!

static enum answer has_operation(const struct code_reader *reader, uint64_t address,
                                 enum a64_operation operation, struct a64_instruction *found) {
  if (address % A64_BYTES)
    return ANSWER_NO;
  if (!a64_fetch(reader, address, found))
    return ANSWER_UNKNOWN;
  return found->operation == operation ? ANSWER_YES : ANSWER_NO;
}

static enum answer is_return(const struct code_reader *reader, uint64_t address) {
  return has_operation(reader, address, A64_RETURN, &(struct a64_instruction){0});
}

static bool checks_signature(const struct code_reader *reader, uint64_t address) {
  struct a64_instruction instruction;
  return a64_fetch(reader, address, &instruction) &&
         (instruction.operation == A64_AUTHENTICATE ||
          (instruction.operation == A64_RETURN && instruction.authenticates));
}

// The first instruction at an address, not counting a BTI.
static bool fetch_first(const struct code_reader *reader, uint64_t address,
                        struct a64_instruction *first) {
  return a64_fetch(reader, address, first) &&
         (first->operation != A64_HINT || a64_fetch(reader, address + A64_BYTES, first));
}

// A PLT stub is ADRP, LDR, ADD and BR, all in x16 and x17. A linker's veneer for a far call has no
// LDR.
static uint64_t stub_target(const struct code_reader *reader, uint64_t address) {
  struct a64_instruction page, next;
  if (!fetch_first(reader, address, &page) || page.operation != A64_PAGE || page.data != 16)
    return 0;
  uint64_t slot = 0, sum = 0, target;
  for (uint64_t i = 1; i < MAX_STUB_INSTRUCTIONS; i++) {
    if (!a64_fetch(reader, page.address + i * A64_BYTES, &next))
      return 0;
    bool is_from_page = next.base == 16 && next.index == A64_NONE && !sum;
    if (next.operation == A64_LOAD && is_from_page && next.data == 17)
      slot = page.immediate + next.immediate;
    else if (next.operation == A64_ADD && is_from_page && next.data == 16)
      sum = page.immediate + next.immediate;
    else if (next.operation != A64_HINT)
      break;
  }
  if (next.operation != A64_JUMP || next.base != (slot ? 17 : 16))
    return 0;
  return !slot                                                              ? sum
         : reader->read_data(reader->context, slot, &target, sizeof target) ? target
                                                                            : 0;
}

// All of a PLT's stubs lead to its header.
static bool is_lazy_stub(const struct code_reader *reader, uint64_t address) {
  struct a64_instruction first;
  return fetch_first(reader, address, &first) && first.word == SAVE_X16_AND_LINK;
}

static bool starts_signal_trampoline(const struct code_reader *reader, uint64_t address) {
  uint8_t bytes[2 * A64_BYTES];
  return reader->read_code(reader->context, address, bytes, sizeof bytes) &&
         memcmp(bytes, aarch64_machine.signal_trampoline.bytes, sizeof bytes) == 0;
}

// The vDSO has no CFI for the trampoline, so its second instruction must be recognised too.
static bool is_signal_trampoline(const struct code_reader *reader, uint64_t address) {
  return starts_signal_trampoline(reader, address) ||
         starts_signal_trampoline(reader, address - A64_BYTES);
}

static enum answer follows_call(const struct code_reader *reader, uint64_t address,
                                uint64_t *callee) {
  struct a64_instruction call;
  enum answer answer = has_operation(reader, address - A64_BYTES, A64_CALL, &call);
  *callee = answer == ANSWER_YES ? a64_branch_target(&call) : 0;
  return answer;
}

// Unlike x86-64, this processor pushes a shadow entry for every call.
static bool follows_empty_call(const struct code_reader *reader, uint64_t address) {
  (void)reader, (void)address;
  return false;
}

static bool follows_system_call(const struct code_reader *reader, uint64_t address) {
  return has_operation(reader, address - A64_BYTES, A64_SYSTEM_CALL,
                       &(struct a64_instruction){0}) == ANSWER_YES;
}

const struct instruction_set a64_instructions = {
    .longest_call = A64_BYTES,
    .describe = a64_describe,
    .describe_data = a64_describe_data,
    .scan_function = a64_scan_function,
    .find_references = a64_find_references,
    .guess_callee = a64_guess_callee,
    .examine = a64_examine,
    .format = a64_format,
    .is_return = is_return,
    .checks_signature = checks_signature,
    .is_signal_trampoline = is_signal_trampoline,
    .stub_target = stub_target,
    .is_lazy_stub = is_lazy_stub,
    .follows_call = follows_call,
    .follows_empty_call = follows_empty_call,
    .follows_system_call = follows_system_call,
};
