/* GCC's hooks for a static program, whose ifunc resolvers run before there is thread-local storage.
 * These do nothing until constructors start. `pkg-config --static` asks for them by the name
 * shstk_static_hooks, and they then override the weak ones of gcc.S. */
#define WAIT_FOR_CONSTRUCTORS
#include "runtime/arch/x86_64/hooks/hooks.inc"

HOOKS __fentry__, __return__, %rsp
START_WITH_CONSTRUCTORS shstk_static_hooks
