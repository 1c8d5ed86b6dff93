#include "runtime/lib/sys/peek.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

bool shstk_peek(void *to, uintptr_t from, size_t size) {
  memset(to, 0, size); /* Checkers cannot see a bare system call fill it. */
  struct iovec local = {to, size}, remote = {(void *)from, size};
  long count = SYSCALL(SYS_process_vm_readv, SYSCALL(SYS_gettid), &local, 1, &remote, 1, 0);
  if (count >= 0 || count == -EFAULT)
    return count == (long)size;
  /* A sandbox forbids that call. This way loses a race with dlclose, so it comes second. */
  if (!shstk_range_readable(from, size))
    return false;
  memcpy(to, (const void *)from, size);
  return true;
}
