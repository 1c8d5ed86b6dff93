/* libgcc pops the hardware shadow stack for an exception, but knows of no software one. So an
 * instrumented module's C++ personality routine is wrapped. This is linked into the module, not the
 * runtime, so that it uses the module's own C++ library and unwinder.
 *
 * A static C++ library comes after ours in a link, so every link takes this in, of C too. That is
 * why it refers to those libraries weakly. The flags pull the real routine out of a static C++
 * library by asking for its neighbour, __cxa_call_unexpected. */
#include <dlfcn.h>
#include <stddef.h>
#include <unwind.h>

#include "runtime/abi/hooks.h"

typedef _Unwind_Reason_Code personality(int version, _Unwind_Action actions,
                                        _Unwind_Exception_Class language,
                                        struct _Unwind_Exception *exception,
                                        struct _Unwind_Context *frame);

__attribute__((weak)) personality __real___gxx_personality_v0;
#pragma weak _Unwind_GetCFA

/* A library that is wanted only weakly may be left out of a link, and be loaded all the same. */
static void *find(void **found, void *linked, const char *name) {
  void *function = linked ?: __atomic_load_n(found, __ATOMIC_RELAXED);
  if (!function)
    __atomic_store_n(found, function = dlsym(RTLD_DEFAULT, name), __ATOMIC_RELAXED);
  return function;
}
#define FIND(linked, name)                                                                         \
  ({                                                                                               \
    static void *found;                                                                            \
    find(&found, (void *)(linked), name);                                                          \
  })

_Unwind_Reason_Code __wrap___gxx_personality_v0(int version, _Unwind_Action actions,
                                                _Unwind_Exception_Class language,
                                                struct _Unwind_Exception *exception,
                                                struct _Unwind_Context *frame) {
  /* With no C++ library at all, the module can have only clean-ups. C's routine runs those. */
  personality *real = FIND(__real___gxx_personality_v0, "__gxx_personality_v0")
                          ?: FIND(NULL, "__gcc_personality_v0");
  _Unwind_Reason_Code reason =
      real ? real(version, actions, language, exception, frame) : _URC_CONTINUE_UNWIND;
  if (reason != _URC_INSTALL_CONTEXT)
    return reason;
  /* The exception is about to land in a catch or a clean-up of this frame. */
  __typeof__(&_Unwind_GetCFA) get_cfa = FIND(_Unwind_GetCFA, "_Unwind_GetCFA");
  if (get_cfa)
    shstk_soft_catch(get_cfa(frame));
  return reason;
}
