/* Jump tables whose entries are bytes or halfwords. The assembler would let some that no longer fit
 * wrap around in silence. */
#ifndef RUNTIME_CC_AARCH64_TABLES_H
#define RUNTIME_CC_AARCH64_TABLES_H

#include "runtime/cc/as/listing.h"

/* Gives the function's tables entries of 32 bits. Returns false, with nothing changed, if one is
 * used in an unknown way. */
bool tables_widen(struct listing *listing, const struct function *function);

#endif
