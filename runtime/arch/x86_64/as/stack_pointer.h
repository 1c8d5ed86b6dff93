/* Holding a function's unwind rules to what its instructions do to the stack pointer. Gates find
 * the return address by those rules, and compilers leave some moves out of them. */
#ifndef SHSTK_ARCH_X86_64_AS_STACK_POINTER_H
#define SHSTK_ARCH_X86_64_AS_STACK_POINTER_H

#include "runtime/as/listing.h"

/* Glues the instructions where the rules are wrong, and makes one return of each pop and jump that
 * stands for one. Returns false if the rules are wrong at a label, a call, a jump or a return. */
bool stack_pointer_follow(struct listing *listing, const struct function *function);

#endif
