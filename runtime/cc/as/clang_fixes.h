/* Corrections to the assembly that Clang writes. Its own assembler rejects or misreads a few kinds
 * of line, which a plain build never notices because it does not pass through text.
 */
#ifndef RUNTIME_CC_AS_CLANG_FIXES_H
#define RUNTIME_CC_AS_CLANG_FIXES_H

#include <stddef.h>

/* Replaces such lines with ones that make what a plain build has. */
void clang_fixes_apply(char **lines, size_t count);

#endif
