// The text of the instructions that commonly end a program: loads, stores, branches and traps. Any
// other is shown as its word.
#include "coredump/arch/aarch64/decode.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 2, 3))) static void append(struct instruction_text *out,
                                                         const char *format, ...) {
  size_t length = strlen(out->text);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(out->text + length, sizeof out->text - length, format, arguments);
  va_end(arguments);
}

static void append_register(struct instruction_text *out, char prefix, unsigned number) {
  if (number == A64_SP)
    append(out, "sp");
  else if (number == A64_ZERO)
    append(out, "%czr", prefix);
  else
    append(out, "%c%u", prefix, number);
}

// The register whose field starts at this bit, and a comma.
static void append_data(struct instruction_text *out, uint32_t word, unsigned lowest,
                        unsigned size) {
  if (a64_field(word, 26, 1))
    append(out, "%c%u", "bhsdq?"[__builtin_ctz(size)], a64_field(word, lowest, 5));
  else
    append_register(out, size == WORD_BYTES ? 'x' : 'w', a64_register_or_zero(word, lowest));
  append(out, ", ");
}

static void append_index(struct instruction_text *out, const struct a64_instruction *instruction) {
  static const char *const extensions[] = {"?", "?", "uxtw", "lsl", "?", "?", "sxtw", "sxtx"};
  bool is_scaled = a64_field(instruction->word, 12, 1);
  append(out, ", ");
  append_register(out, instruction->extension & 1 ? 'x' : 'w', instruction->index);
  if (is_scaled || instruction->extension != A64_UXTX)
    append(out, ", %s", extensions[instruction->extension]);
  if (is_scaled)
    append(out, " #%u", instruction->shift);
}

static void append_address(struct instruction_text *out,
                           const struct a64_instruction *instruction) {
  int64_t offset = (int64_t)instruction->immediate;
  append(out, "[");
  append_register(out, 'x', instruction->base);
  if (instruction->index != A64_NONE)
    append_index(out, instruction);
  if (instruction->writeback == A64_POST_INDEX)
    append(out, "], #%" PRId64, offset);
  else if (offset || instruction->writeback)
    append(out, ", #%" PRId64 "]%s", offset, instruction->writeback ? "!" : "");
  else
    append(out, "]");
}

static const char *verb(const struct a64_instruction *instruction) {
  return instruction->operation == A64_LOAD ? "ld" : "st";
}

static const char *size_suffix(unsigned size) {
  return size == 1 ? "b" : size == 2 ? "h" : "";
}

static void append_single(struct instruction_text *out, const struct a64_instruction *instruction) {
  uint32_t word = instruction->word, opcode = a64_field(word, 22, 2);
  unsigned size = instruction->size;
  bool is_vector = a64_field(word, 26, 1), is_signed = !is_vector && opcode >= 2;
  bool has_short_offset = !(word & 0x01200000) && !instruction->writeback;
  append(out, "%s%sr", verb(instruction), !has_short_offset ? "" : word & 0x800 ? "t" : "u");
  if (!is_vector)
    append(out, "%s%s", is_signed ? "s" : "", is_signed && size == 4 ? "w" : size_suffix(size));
  append(out, " ");
  append_data(out, word, 0, is_signed && opcode == 2 ? WORD_BYTES : size);
}

static void append_pair(struct instruction_text *out, const struct a64_instruction *instruction) {
  uint32_t word = instruction->word;
  bool is_signed = (word & 0xc4000000) == 0x40000000;
  unsigned each = is_signed ? WORD_BYTES : instruction->size / 2;
  append(out, "%s%sp%s ", verb(instruction), a64_field(word, 23, 2) ? "" : "n",
         is_signed ? "sw" : "");
  append_data(out, word, 0, each);
  append_data(out, word, 10, each);
}

static void append_exclusive(struct instruction_text *out,
                             const struct a64_instruction *instruction) {
  uint32_t word = instruction->word;
  bool loads = instruction->operation == A64_LOAD, is_exclusive = !a64_field(word, 23, 1);
  const char *order = !a64_field(word, 15, 1) ? "" : loads ? "a" : "l";
  append(out, "%s%s%sr%s ", verb(instruction), order, is_exclusive ? "x" : "",
         size_suffix(instruction->size));
  if (is_exclusive && !loads)
    append_data(out, word, 16, sizeof(uint32_t));
  append_data(out, word, 0, instruction->size);
}

static void append_atomic(struct instruction_text *out, const struct a64_instruction *instruction,
                          const char *name, unsigned acquire_bit, unsigned release_bit) {
  uint32_t word = instruction->word;
  append(out, "%s%s%s%s ", name, a64_field(word, acquire_bit, 1) ? "a" : "",
         a64_field(word, release_bit, 1) ? "l" : "", size_suffix(instruction->size));
  append_data(out, word, 16, instruction->size);
  append_data(out, word, 0, instruction->size);
}

static void append_access(struct instruction_text *out, const struct a64_instruction *instruction) {
  static const char *const atomics[16] = {"ldadd",  "ldclr",  "ldeor",  "ldset", "ldsmax",
                                          "ldsmin", "ldumax", "ldumin", "swp"};
  uint32_t word = instruction->word;
  const char *atomic = atomics[a64_field(word, 12, 4)];
  if ((word & 0x3f200c00) == 0x38200000 && atomic)
    append_atomic(out, instruction, atomic, 23, 22);
  else if ((word & 0x3fa00000) == 0x08a00000)
    append_atomic(out, instruction, "cas", 22, 15);
  else if ((word & 0x3fa00000) == 0x08000000 || (word & 0x3fa08000) == 0x08808000)
    append_exclusive(out, instruction);
  else if ((word & 0x3a000000) == 0x28000000 && (word & 0xc4400000) != 0x40000000)
    append_pair(out, instruction);
  else if ((word & 0x3a000000) == 0x38000000 && instruction->size && !instruction->needs_alignment)
    append_single(out, instruction);
  else
    return;
  append_address(out, instruction);
}

static void append_branch(struct instruction_text *out, const struct a64_instruction *branch) {
  const char *name = branch->operation == A64_CALL ? "bl" : "b";
  if (branch->base == A64_NONE) {
    append(out, "%s 0x%" PRIx64, name, branch->immediate);
  } else if (branch->operation == A64_RETURN && branch->base == A64_LINK) {
    append(out, "ret");
  } else {
    append(out, "%sr ", name);
    append_register(out, 'x', branch->base);
  }
}

struct instruction_text a64_format(const struct code_reader *reader, uint64_t address) {
  struct instruction_text out = {""};
  struct a64_instruction instruction;
  if (!a64_fetch(reader, address, &instruction))
    return out;
  uint32_t word = instruction.word;
  enum a64_operation operation = instruction.operation;
  if (word >> 16 == 0)
    append(&out, "udf #%" PRIu32, word);
  else if ((word & 0xffe0001f) == 0xd4200000)
    append(&out, "brk #0x%" PRIx32, a64_field(word, 5, 16));
  else if (operation == A64_LOAD || operation == A64_STORE || operation == A64_ATOMIC)
    append_access(&out, &instruction);
  else if (!instruction.authenticates &&
           (operation == A64_CALL || operation == A64_JUMP ||
            (operation == A64_RETURN && instruction.base == A64_LINK)))
    append_branch(&out, &instruction);
  if (!out.text[0])
    append(&out, ".inst 0x%08" PRIx32, word);
  return out;
}
