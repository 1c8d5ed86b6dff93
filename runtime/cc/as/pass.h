/* The pass that adds gates to a compiler's assembly. A gate is the code that pushes a function's
 * entry on the software shadow stack, or checks and pops it.
 *
 * It must never change what a program does. So it knows no calling convention of a compiler's,
 * takes what it does not understand to read every register, and leaves a function alone unless it
 * can follow it. abi/coverage.h has the record that it makes of each. */
#ifndef RUNTIME_CC_AS_PASS_H
#define RUNTIME_CC_AS_PASS_H

#include <stdbool.h>
#include <stdio.h>

struct pass_options {
  bool for_clang; /* the file goes to Clang's own assembler */
  bool trashes;   /* each gate overwrites all that it takes to be free */
};

/* Writes the file with its gates, and says so if it can have none. `text` is changed, and has room
 * for one more byte. */
void pass_run(char *text, size_t size, struct pass_options options, FILE *out);

#endif
