// Recognising calls, returns and stubs; and the table of all that reads x86-64 code.
#include "coredump/arch/x86_64/decode.h"

#include <string.h>

enum {
  STUB_BYTES = 11, // endbr64, then a jump with a prefix
  SHORTEST_CALL = 2,
  DIRECT_CALL = 5,
  LONGEST_CALL = 7, // not counting prefixes
  CALL_PREFIXES = 2,
};

static enum answer is_return(const struct code_reader *reader, uint64_t address) {
  uint8_t byte;
  do {
    if (!reader->read_code(reader->context, address++, &byte, 1))
      return ANSWER_UNKNOWN;
  } while (byte == 0xf2 || byte == 0xf3); // "bnd ret" and "rep ret"
  return byte == 0xc3 ? ANSWER_YES : ANSWER_NO;
}

static uint64_t stub_target(const struct code_reader *reader, uint64_t address) {
  uint8_t bytes[STUB_BYTES];
  struct instruction jump;
  if (!reader->read_code(reader->context, address, bytes, sizeof bytes) ||
      !decode(bytes, sizeof bytes, address, &jump))
    return 0;
  size_t at = jump.info.mnemonic == ZYDIS_MNEMONIC_ENDBR64 ? jump.info.length : 0;
  uint64_t target;
  if (!decode(bytes + at, sizeof bytes - at, address + at, &jump) ||
      jump.info.mnemonic != ZYDIS_MNEMONIC_JMP ||
      !is_offset_from(jump.operands, ZYDIS_REGISTER_RIP))
    return 0;
  uint64_t slot = next_address(&jump) + (uint64_t)jump.operands->mem.disp.value;
  return reader->read_data(reader->context, slot, &target, sizeof target) ? target : 0;
}

static bool code_matches(const struct code_reader *reader, uint64_t address, const uint8_t *wanted,
                         size_t size) {
  uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
  return reader->read_code(reader->context, address, bytes, size) &&
         memcmp(bytes, wanted, size) == 0;
}

// mov $__NR_rt_sigreturn, %rax; syscall
static bool is_signal_trampoline(const struct code_reader *reader, uint64_t address) {
  static const uint8_t sigreturn[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
  return code_matches(reader, address, sigreturn, sizeof sigreturn);
}

// push $INDEX; jmp
static bool is_lazy_stub(const struct code_reader *reader, uint64_t address) {
  static const uint8_t landing[] = {0xf3, 0x0f, 0x1e, 0xfa};
  uint8_t bytes[7];
  address += code_matches(reader, address, landing, sizeof landing) ? sizeof landing : 0;
  return reader->read_code(reader->context, address, bytes, sizeof bytes) && bytes[0] == 0x68 &&
         bytes[bytes[5] == 0xf2 ? 6 : 5] == 0xe9;
}

// The processor keeps such a call off the shadow stack, taking it for the old way to read the
// program counter. Yet compilers emit one where a function ends by calling the next, as glibc's
// __stack_chk_fail does.
static bool follows_empty_call(const struct code_reader *reader, uint64_t address) {
  static const uint8_t call[DIRECT_CALL] = {0xe8};
  return code_matches(reader, address - sizeof call, call, sizeof call);
}

static bool follows_system_call(const struct code_reader *reader, uint64_t address) {
  static const uint8_t system_call[] = {0x0f, 0x05};
  return code_matches(reader, address - sizeof system_call, system_call, sizeof system_call);
}

static enum answer follows_call(const struct code_reader *reader, uint64_t address,
                                uint64_t *callee) {
  enum answer answer = ANSWER_UNKNOWN;
  *callee = 0;
  for (size_t length = SHORTEST_CALL; length <= LONGEST_CALL; length++) {
    uint8_t bytes[LONGEST_CALL];
    struct instruction instruction;
    if (!reader->read_code(reader->context, address - length, bytes, length))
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

const struct instruction_set x86_instructions = {
    .longest_call = LONGEST_CALL + CALL_PREFIXES,
    .describe = x86_describe,
    .describe_data = x86_describe_data,
    .scan_function = x86_scan_function,
    .find_references = x86_find_references,
    .guess_callee = x86_guess_callee,
    .examine = x86_examine,
    .format = x86_format,
    .is_return = is_return,
    .is_signal_trampoline = is_signal_trampoline,
    .stub_target = stub_target,
    .is_lazy_stub = is_lazy_stub,
    .follows_call = follows_call,
    .follows_empty_call = follows_empty_call,
    .follows_system_call = follows_system_call,
};
