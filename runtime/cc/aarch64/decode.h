/* The parts of an instruction, from its text. */
#ifndef RUNTIME_CC_AARCH64_DECODE_H
#define RUNTIME_CC_AARCH64_DECODE_H

#include "runtime/cc/as/listing.h"

/* DWARF's numbers. */
enum {
  IP0 = 16,
  IP1,
  FP = 29,
  LR,
  SP
};

#define MOST_OPERANDS 5

struct parsed {
  const char *mnemonic;
  size_t length;
  /* Each runs on to the end of the line, and is empty where there is none. An address counts as
   * one for each of its parts, and its bracket is left off. */
  const char *operands[MOST_OPERANDS];
  int count;
  int address; /* the first operand that is part of one, or 0 */
};

/* An asm statement has no mnemonic. */
struct parsed parse_instruction(const struct listing *listing,
                                const struct instruction *instruction);

bool parsed_is(const struct parsed *parsed, const char *mnemonics);

/* The general register that an operand names, or -1. */
int parsed_register(const struct parsed *parsed, int operand);

/* Whether the operand is a plain number. A shift in the next one is applied. */
bool parsed_number(const struct parsed *parsed, int operand, long *number);

#endif
