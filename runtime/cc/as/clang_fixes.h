/* Clang's assembler does not take all that Clang writes: a plain build never passes through text.
 */
#ifndef RUNTIME_CC_AS_CLANG_FIXES_H
#define RUNTIME_CC_AS_CLANG_FIXES_H

#include <stddef.h>

/* Replaces such lines with ones that make what a plain build has. */
void clang_fixes_apply(char **lines, size_t count);

#endif
