/* The calls that wait under a mask of their own. A handler that ends the wait runs under that mask,
 * so it must not really block SIGSEGV either. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "runtime/lib/signals/signals.h"

struct wait {
  sigset_t mask; /* for the kernel */
  bool was_blocked;
};

static bool concerns_segv(const sigset_t *mask) {
  return mask && shstk_process.catching_segv &&
         (shstk_self.segv_blocked || sigismember(mask, SIGSEGV));
}

static struct wait begin(const sigset_t *mask) {
  struct wait wait = {{{SIGNAL_WORD(*mask) & ~SIGNAL_BIT(SIGSEGV)}}, shstk_self.segv_blocked};
  shstk_self.segv_blocked = sigismember(mask, SIGSEGV);
  return wait;
}

/* If a SIGSEGV was sent meanwhile, the dispatcher has really blocked it, to keep it pending. */
static int end(const struct wait *wait, int result) {
  uint64_t segv = SIGNAL_BIT(SIGSEGV);
  shstk_self.segv_blocked = wait->was_blocked;
  if (result < 0 && errno == EINTR && !wait->was_blocked)
    SYSCALL(SYS_rt_sigprocmask, SIG_UNBLOCK, &segv, 0, sizeof segv);
  return result;
}

/* The parameters must have a `mask`. As a rule the wrapper is a tail call, and leaves no frame. */
#define DEFINE_WAIT(name, parameters, arguments)                                                   \
  int __real_##name parameters __attribute__((visibility("hidden")));                              \
  static __attribute__((noinline)) int masked_##name parameters {                                  \
    struct wait wait = begin(mask);                                                                \
    mask = &wait.mask;                                                                             \
    return end(&wait, __real_##name arguments);                                                    \
  }                                                                                                \
  WRAPPER_BINDING int __wrap_##name parameters {                                                   \
    return concerns_segv(mask) ? masked_##name arguments : __real_##name arguments;                \
  }

#define WAIT_WRAPPER(name, parameters, arguments)                                                  \
  ALSO_NAMED(name);                                                                                \
  DEFINE_WAIT(name, parameters, arguments)

typedef const struct timespec *limit_t;

WAIT_WRAPPER(sigsuspend, (const sigset_t *mask), (mask))
WAIT_WRAPPER(ppoll, (struct pollfd * files, nfds_t count, limit_t limit, const sigset_t *mask),
             (files, count, limit, mask))
WAIT_WRAPPER(pselect,
             (int count, fd_set *in, fd_set *out, fd_set *odd, limit_t limit, const sigset_t *mask),
             (count, in, out, odd, limit, mask))
WAIT_WRAPPER(epoll_pwait,
             (int set, struct epoll_event *events, int count, int limit, const sigset_t *mask),
             (set, events, count, limit, mask))

/* In a static program the original calls the wrapper of ppoll, which must not change a mask twice.
 */
int __real___ppoll_chk(struct pollfd *, nfds_t, limit_t, const sigset_t *, size_t)
    __attribute__((visibility("hidden")));
WRAPPER(int, __ppoll_chk,
        (struct pollfd * files, nfds_t count, limit_t limit, const sigset_t *mask, size_t room)) {
  return concerns_segv(mask) && count <= room / sizeof *files
             ? masked_ppoll(files, count, limit, mask)
             : __real___ppoll_chk(files, count, limit, mask, room);
}

/* This came with glibc 2.35. exec.c explains the version. */
#if defined SHSTK_SHARED || __GLIBC_PREREQ(2, 35)
DEFINE_WAIT(epoll_pwait2,
            (int set, struct epoll_event *events, int count, limit_t limit, const sigset_t *mask),
            (set, events, count, limit, mask))
#endif
#ifdef SHSTK_SHARED
__asm__(".symver __wrap_epoll_pwait2, epoll_pwait2@GLIBC_2.35, remove");
#endif
