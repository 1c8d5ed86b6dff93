/* Clang's assembler does not take all that Clang writes: a plain build never passes through text.
 */
#ifndef RUNTIME_CC_AS_MEND_H
#define RUNTIME_CC_AS_MEND_H

#include <stddef.h>

/* Replaces such lines with ones that make what a plain build has. */
void mend_lines(char **lines, size_t count);

#endif
