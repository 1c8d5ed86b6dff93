/* What the machine code around an address says of calls. The address may be any number.
 *
 * x86 code cannot be decoded backwards, so these look for patterns of bytes. Each errs towards yes.
 */
#ifndef SHSTK_UNWIND_CALLS_H
#define SHSTK_UNWIND_CALLS_H

#include "runtime/sys/system.h"

/* Whether a call or a signal could have left this word on a stack. It calls no library. */
bool shstk_is_return_address(uintptr_t word);

/* Whether the function that is running at `pc` could have been given this return address: the call
 * before it leads there, or to code that may make a tail call. */
bool shstk_may_return_to(uintptr_t pc, uintptr_t word);

/* Whether this is the return address of a retpoline, which is never returned to. */
bool shstk_is_retpoline_trap(uintptr_t word);

/* Whether a jump to this address could run. */
bool shstk_may_be_code(uintptr_t address);

/* Where the call at `address` leads, if it is one with a fixed target. Otherwise 0. The `room`
 * bytes there must be readable. */
uintptr_t shstk_call_target(uintptr_t address, size_t room);

/* Whether the function that holds `pc` has these bytes in it, as far as `mask` picks them. */
bool shstk_function_contains(uintptr_t pc, const char *bytes, const char *mask, size_t size);

/* Whether the code at `address` starts with these bytes. */
bool shstk_code_is(uintptr_t address, const char *bytes, size_t size);
#define CODE_IS(address, literal) shstk_code_is(address, literal, sizeof(literal) - 1)

#endif
