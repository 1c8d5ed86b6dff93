/* With -finstrument-functions-after-inlining, Clang calls these from inside a function's frame. It
 * is made to keep frame pointers, so the return address is just above where %rbp points. */
#include "runtime/hooks/hooks.inc"

HOOKS __cyg_profile_func_enter, __cyg_profile_func_exit, %rbp
