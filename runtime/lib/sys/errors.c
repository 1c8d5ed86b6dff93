#include <errno.h>

#include "runtime/abi/shstk.h"
#include "runtime/lib/arch/arch.h"

const char *shstk_strerror(int error) {
  switch (error > 0 ? -error : error) {
  case 0:
    return "success";
  case -ENOSYS:
    return "the kernel has no user shadow stacks; use Linux " ARCH_KERNEL_RELEASE
           " or later with " ARCH_KERNEL_OPTION ", or build the program with shstk-cc";
  case -EOPNOTSUPP:
    return "the CPU has no shadow stack, or a hypervisor or the " ARCH_BOOT_OPTION
           " boot option hides it; "
           "see shstk-run --check, or build the program with shstk-cc";
  case -EPERM:
    return "the shadow stack's state " ARCH_LOCKED "; take " ARCH_TUNABLE " out "
           "of GLIBC_TUNABLES";
  case -EDEADLK:
    return "the shadow stack cannot be turned on in a signal handler; do it outside";
  case -ENOEXEC:
    return "the calls under way cannot be traced to the thread's start; turn the shadow stack on "
           "earlier, outside any coroutine, or build the callers with -fasynchronous-unwind-tables";
  case -ELIBBAD:
    return LIBC_NO_HARDWARE;
  case -ENOMEM:
    return "there is no memory to map; check ulimit -v, ulimit -s and vm.max_map_count";
  case -ENODATA:
    return "this thread has no shadow stack; call shstk_enable, use shstk-run, or build the "
           "program with shstk-cc";
  case -ENAMETOOLONG:
    return "the path is too long; choose a shorter one";
  case -EINVAL:
    return "an argument is invalid; see the function's manual page";
  default:
    return "the system gave an unexpected error; a seccomp filter may be refusing a call";
  }
}
