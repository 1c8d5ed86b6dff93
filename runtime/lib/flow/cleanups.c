/* For pthread_exit and cancellation, glibc jumps to clean-up buffers without passing our wrappers.
 * Those that were set before the shadow stack was on hold no pointer to pop to. The buffers form a
 * list, and registering one more reveals its head. */
#include "runtime/lib/flow/flow.h"
#include "runtime/lib/trace/hardware.h"

void shstk_jumps_mend_cleanups(void) {
  if (!ARCH_LIBC_ALWAYS_POPS)
    return;
  __pthread_unwind_buf_t newest;
  __pthread_register_cancel(&newest);
  __pthread_unregister_cancel(&newest);
  for (__pthread_unwind_buf_t *cleanup = &newest; (cleanup = cleanup->__pad[0]);) {
    struct arch_jump_buffer *buffer = (struct arch_jump_buffer *)cleanup;
    arch_jump_set_libc_shadow_sp(buffer, shstk_hardware_pointer_for(arch_jump_sp(buffer)));
  }
}
