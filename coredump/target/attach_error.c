#include "coredump/target/attach_error.h"

#include "coredump/target/proc_files.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool attach_explain_error(pid_t tid, int error_number, struct error *error) {
  struct proc_status status;
  if (!proc_read_status(tid, &status))
    return error_set(error, ERROR_ABSENT, "there is no such process; it may have ended");
  if (proc_has_ended(&status))
    return error_set(error, ERROR_ABSENT, "it has ended, and is a zombie; look for its core");
  if (status.tracer)
    return error_set(error, ERROR_SYSTEM,
                     "it has another tracer, process %d; detach that one or, if it is GDB, use "
                     "\"info shstk-bt\" there",
                     status.tracer);
  if (status.process == getpid())
    return error_set(error, ERROR_UNSUPPORTED, "it is this very process; name another");

  bool root = geteuid() == 0;
  if (!root && status.owner != geteuid())
    return error_set(error, ERROR_SYSTEM,
                     "it belongs to another user (UID %u); run this as that user or as root",
                     status.owner);
  struct stat memory;
  if (!root && stat(proc_path(tid, "mem").text, &memory) == 0 && memory.st_uid != geteuid())
    return error_set(error, ERROR_SYSTEM,
                     "it is not dumpable, as after setuid or PR_SET_DUMPABLE; run this as root");

  char scope[8];
  proc_read_start("/proc/sys/kernel/yama/ptrace_scope", scope, sizeof scope);
  if (scope[0] >= '3')
    return error_set(error, ERROR_SYSTEM,
                     "kernel.yama.ptrace_scope is 3, which forbids all tracing until the next "
                     "boot; take a core instead");
  if (scope[0] > '0')
    return error_set(error, ERROR_SYSTEM,
                     "kernel.yama.ptrace_scope is %c; run this as root with CAP_SYS_PTRACE, or "
                     "\"sysctl kernel.yama.ptrace_scope=0\"",
                     scope[0]);
  return error_set(error, ERROR_SYSTEM,
                   "cannot trace it: %s; it may be a kernel thread, or a container may lack "
                   "CAP_SYS_PTRACE",
                   strerror(error_number));
}
