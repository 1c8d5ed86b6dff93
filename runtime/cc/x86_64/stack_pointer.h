/* Holding a function's CFI to what its instructions do to the stack pointer. Gates find
 * the return address by the CFI, and compilers leave some moves out of it. */
#ifndef RUNTIME_CC_X86_64_STACK_POINTER_H
#define RUNTIME_CC_X86_64_STACK_POINTER_H

#include "runtime/cc/as/listing.h"

/* Glues the instructions where the rules are wrong, and makes one return of each pop and jump that
 * stands for one. Returns false if the rules are wrong at a label, a call, a jump or a return. */
bool stack_pointer_follow(struct listing *listing, const struct function *function);

#endif
