/* What the machine code around an address says of calls. The address may be any number. Where the
 * code cannot be decoded for sure, each errs towards yes. */
#ifndef RUNTIME_LIB_UNWIND_CALLS_H
#define RUNTIME_LIB_UNWIND_CALLS_H

#include "runtime/lib/sys/system.h"

/* Whether a call or a signal could have left this word on a stack. It calls no library. */
bool shstk_is_return_address(uintptr_t word);

/* Whether the function that is running at `pc` could have been given this return address: the call
 * before it leads there, or to code that may make a tail call. */
bool shstk_may_return_to(uintptr_t pc, uintptr_t word);

/* Whether a jump to this address could run. */
bool shstk_may_be_code(uintptr_t address);

#endif
