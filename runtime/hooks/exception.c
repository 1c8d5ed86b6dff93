/* libgcc pops the hardware shadow stack for an exception, but knows of no software one. So an
 * instrumented module's C++ personality routine is wrapped. This is linked into the module, not the
 * runtime, so that it uses the module's own C++ library and unwinder. */
#include <unwind.h>

#include "runtime/soft/soft.h"

_Unwind_Reason_Code __real___gxx_personality_v0(int, _Unwind_Action, _Unwind_Exception_Class,
                                                struct _Unwind_Exception *,
                                                struct _Unwind_Context *);

_Unwind_Reason_Code __wrap___gxx_personality_v0(int version, _Unwind_Action actions,
                                                _Unwind_Exception_Class language,
                                                struct _Unwind_Exception *exception,
                                                struct _Unwind_Context *frame) {
  _Unwind_Reason_Code reason =
      __real___gxx_personality_v0(version, actions, language, exception, frame);
  /* The exception is about to land in a catch or a clean-up of this frame. */
  if (reason == _URC_INSTALL_CONTEXT)
    shstk_soft_land(_Unwind_GetCFA(frame));
  return reason;
}
