/* With -fprofile -mfentry -minstrument-return=call, GCC calls these before a function's prologue
 * and after its epilogue. The function's return address is then just above the hook's own. */
#include "runtime/arch/x86_64/hooks/hooks.inc"

HOOKS __fentry__, __return__, %rsp
