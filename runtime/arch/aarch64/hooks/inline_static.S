/* The hooks of inline code for a static program, whose ifunc resolvers run before there is
 * thread-local storage. shstk-cc asks for them by the name shstk_static_inline_hooks, and they then
 * override the weak ones. */
#define WAIT_FOR_CONSTRUCTORS
#include "runtime/arch/aarch64/hooks/inline.S"

START_WITH_CONSTRUCTORS shstk_static_inline_hooks
