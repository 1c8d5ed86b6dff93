/* The constants of libc.h, for musl 1.2.3 and later. */
#ifndef RUNTIME_LIB_LIBC_MUSL_FACTS_H
#define RUNTIME_LIB_LIBC_MUSL_FACTS_H

/* A new shadow stack must be given the calls under way, and musl's have no CFI to find them by.
 * The second return of its sigsetjmp has no entry either. */
#define LIBC_ALLOWS_HARDWARE 0
#define LIBC_HAS_STATIC_TLS 0
#define LIBC_HAS_VERSIONS 0
#define LIBC_HAS_OLDEST_SIGNALS 0
#define LIBC_LISTS_MODULES 0
#define LIBC_UNLOADS 0
#define CFI_TAKES_A_LOCK 0

#define LIBC_SETJMPS setjmp, _setjmp, sigsetjmp, __sigsetjmp
#define LIBC_LONGJMPS longjmp, _longjmp, siglongjmp

#define ORIGINALS                                                                                  \
  LIBC_SETJMPS, LIBC_LONGJMPS, _Fork, clone, pthread_create, thrd_create, sigaction, signal,       \
      sigaltstack, pthread_sigmask, sigprocmask, prctl, syscall
#define SHARED_ORIGINALS ORIGINALS, dlopen
#define STATIC_ORIGINALS ORIGINALS

#define LIBC_SIGNAL_WORDS __bits

#define LIBC_NO_HARDWARE                                                                           \
  "a program that uses musl can have no hardware shadow stack; build it with shstk-cc"

#endif
