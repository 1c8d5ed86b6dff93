/* The functions of libc whose originals the wrappers call. Assembly may include this. */
#ifndef RUNTIME_LIB_SYS_ORIGINALS_H
#define RUNTIME_LIB_SYS_ORIGINALS_H

#include <features.h>

#define ORIGINALS                                                                                  \
  setjmp, _setjmp, __sigsetjmp, longjmp, _longjmp, siglongjmp, __longjmp_chk, getcontext,          \
      setcontext, swapcontext, makecontext, _Fork, clone, pthread_create, thrd_create, sigaction,  \
      signal, sysv_signal, sigaltstack, pthread_sigmask, sigprocmask, sigsuspend, execve, execv,   \
      execvp, execvpe, execveat, fexecve, posix_spawn, posix_spawnp, system, popen, prctl,         \
      syscall, ppoll, __ppoll_chk, pselect, epoll_pwait, timer_create

/* Only the wrappers of a glibc that has these are reached. */
#define LATER_ORIGINALS epoll_pwait2, pidfd_spawn, pidfd_spawnp

/* A static program has the glibc that the runtime was built with. */
#if __GLIBC_PREREQ(2, 39)
#define STATIC_ORIGINALS ORIGINALS, LATER_ORIGINALS
#elif __GLIBC_PREREQ(2, 35)
#define STATIC_ORIGINALS ORIGINALS, epoll_pwait2
#else
#define STATIC_ORIGINALS ORIGINALS
#endif

#if defined SHSTK_SHARED && !defined __ASSEMBLER__

/* The shared library must look them up. __real_NAME jumps through its address in this table, which
 * the architecture lays out, and ends with a null name. */
struct original {
  const char *name;
  void *address;
};
extern struct original shstk_originals[] __attribute__((visibility("hidden")));

void shstk_originals_resolve(struct original *table);

#endif

#endif
