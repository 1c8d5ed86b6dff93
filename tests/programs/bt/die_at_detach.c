// Preloaded, this kills a tracer at the worst moment: when it is about to let its tracees go.
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
  DETACH = 17
};

long ptrace(int request, pid_t pid, void *address, void *data) {
  if (request == DETACH)
    kill(getpid(), SIGKILL);
  return syscall(SYS_ptrace, request, pid, address, data);
}
