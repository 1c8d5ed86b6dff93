/* The constants of libc.h, for glibc. */
#ifndef RUNTIME_LIB_LIBC_GLIBC_FACTS_H
#define RUNTIME_LIB_LIBC_GLIBC_FACTS_H

#define LIBC_ALLOWS_HARDWARE 1
#define LIBC_HAS_STATIC_TLS 1
#define LIBC_HAS_VERSIONS 1
#define LIBC_HAS_OLDEST_SIGNALS 1
#define LIBC_LISTS_MODULES 1
#define LIBC_UNLOADS 1
#define CFI_TAKES_A_LOCK (!__GLIBC_PREREQ(2, 35))

#define LIBC_SETJMPS setjmp, _setjmp, __sigsetjmp
#define LIBC_LONGJMPS longjmp, _longjmp, siglongjmp, __longjmp_chk

#define ORIGINALS                                                                                  \
  LIBC_SETJMPS, LIBC_LONGJMPS, getcontext, setcontext, swapcontext, makecontext, _Fork, clone,     \
      pthread_create, thrd_create, sigaction, signal, sysv_signal, sigaltstack, pthread_sigmask,   \
      sigprocmask, sigsuspend, execve, execv, execvp, execvpe, execveat, fexecve, posix_spawn,     \
      posix_spawnp, system, popen, prctl, syscall, ppoll, __ppoll_chk, pselect, epoll_pwait,       \
      timer_create

/* The wrappers of the last three are reached only under a glibc that has them. */
#define SHARED_ORIGINALS ORIGINALS, epoll_pwait2, pidfd_spawn, pidfd_spawnp

/* A static program has the glibc that the runtime was built with. */
#if __GLIBC_PREREQ(2, 39)
#define STATIC_ORIGINALS SHARED_ORIGINALS
#elif __GLIBC_PREREQ(2, 35)
#define STATIC_ORIGINALS ORIGINALS, epoll_pwait2
#else
#define STATIC_ORIGINALS ORIGINALS
#endif

#define LIBC_SIGNAL_WORDS __val

#define LIBC_NO_HARDWARE                                                                           \
  "this C library's jmp_buf has an unknown layout; let glibc turn the shadow stack on, "           \
  "with GLIBC_TUNABLES=" ARCH_TUNABLE

#endif
