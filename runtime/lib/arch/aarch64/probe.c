/* Asking the kernel about the guarded control stack. shstk-run has this too. */
#include <errno.h>

#include "runtime/lib/sys/system.h"

/* prctl has one error for a kernel and for a CPU that lack it. The other call tells them apart, and
 * maps nothing with these flags. */
int shstk_arch_probe(void) {
  uint64_t flags;
  long status = SYSCALL(SYS_prctl, GCS_GET_STATUS, &flags);
  if (status != -EINVAL)
    return (int)status;
  return SYSCALL(SYS_map_shadow_stack, 0, 0, -1) == -EOPNOTSUPP ? -EOPNOTSUPP : -ENOSYS;
}
