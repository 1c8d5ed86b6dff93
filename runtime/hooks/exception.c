/* libgcc pops the hardware shadow stack for an exception, but knows of no software one. So an
 * instrumented module's C++ personality routine is wrapped. This is linked into the module, not the
 * runtime, so that it uses the module's own C++ library and unwinder.
 *
 * A build system may put our flags before the objects, so every link takes this in, of C too. That
 * is why it refers to those libraries weakly. The flags pull the real routine out of a static C++
 * library by asking for its neighbour, __cxa_call_unexpected. */
#include <unwind.h>

#include "runtime/soft/soft.h"

typedef _Unwind_Reason_Code personality(int version, _Unwind_Action actions,
                                        _Unwind_Exception_Class language,
                                        struct _Unwind_Exception *exception,
                                        struct _Unwind_Context *frame);

__attribute__((weak)) personality __real___gxx_personality_v0, __gcc_personality_v0;
#pragma weak _Unwind_GetCFA

_Unwind_Reason_Code __wrap___gxx_personality_v0(int version, _Unwind_Action actions,
                                                _Unwind_Exception_Class language,
                                                struct _Unwind_Exception *exception,
                                                struct _Unwind_Context *frame) {
  /* A module that has only clean-ups may need nothing else of the C++ library, and be linked without
   * it. C's routine runs those. */
  personality *real = __real___gxx_personality_v0 ?: __gcc_personality_v0;
  _Unwind_Reason_Code reason =
      real ? real(version, actions, language, exception, frame) : _URC_CONTINUE_UNWIND;
  /* The exception is about to land in a catch or a clean-up of this frame. */
  if (reason == _URC_INSTALL_CONTEXT && _Unwind_GetCFA)
    shstk_soft_land(_Unwind_GetCFA(frame));
  return reason;
}
