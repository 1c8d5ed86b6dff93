/* Learning of the program's seccomp filters as it installs them, by prctl or by the seccomp system
 * call. glibc has no function for that call, so programs and libseccomp make it through `syscall`.
 */
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>

#include "runtime/lib/hooks/hooks.h"
#include "runtime/lib/stacks/overflow_timer.h"
#include "runtime/lib/sys/wrap.h"

REAL(prctl);
REAL(syscall);

struct copy {
  struct filter filter;
  struct sock_filter code[BPF_MAXINSNS];
};

struct request {
  bool is_strict;
  const struct sock_fprog *program;
  unsigned long flags;
  struct copy *copy; /* null if there is no memory */
};

#define ALLOW(number)                                                                              \
  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/* Strict mode, as a filter. */
static const struct sock_filter strict_code[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
    ALLOW(SYS_read),
    ALLOW(SYS_write),
    ALLOW(SYS_exit),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_THREAD),
};

static const struct filter strict = {NULL, strict_code};

/* This may be the last chance to map memory. A null program only asks what the kernel supports. */
static void prepare(struct request *request) {
  if (request->program)
    request->copy = shstk_map(sizeof *request->copy);
  if (request->program || request->is_strict) {
    shstk_soft_make_roomy();
    shstk_overflow_timer_stop();
  }
}

/* Where it cannot be copied, the runtime keeps to what strict mode allows. */
static const struct filter *copy_filter(const struct request *request) {
  struct copy *copy = request->copy;
  if (!copy)
    return &strict;
  memcpy(copy->code, request->program->filter, request->program->len * sizeof *copy->code);
  copy->filter = (struct filter){shstk_own_filter ?: shstk_shared_filter, copy->code};
  return &copy->filter;
}

static void note_result(const struct request *request, long result) {
  /* Otherwise a positive result names a thread that could not be given the filter. */
  bool succeeded = result == 0 || (result > 0 && request->flags & SECCOMP_FILTER_FLAG_NEW_LISTENER);
  if (!succeeded && request->copy)
    shstk_unmap(request->copy, sizeof *request->copy);
  if (!succeeded || !(request->program || request->is_strict))
    return;
  const struct filter *filter = copy_filter(request);
  signal_fence();
  shstk_own_filter = filter;
  if (request->flags & SECCOMP_FILTER_FLAG_TSYNC)
    __atomic_store_n(&shstk_shared_filter, filter, __ATOMIC_RELEASE);
  __atomic_store_n(&shstk_has_filters, true, __ATOMIC_RELEASE);
}

static void finish(const struct request *request, long result) {
  note_result(request, result);
  shstk_overflow_timer_start();
}

static struct request request_by_prctl(long mode, long program) {
  return (struct request){.is_strict = mode == SECCOMP_MODE_STRICT,
                          .program = mode == SECCOMP_MODE_FILTER ? (void *)program : NULL};
}

static struct request request_by_seccomp(long operation, long flags, long program) {
  bool is_filter = (unsigned)operation == SECCOMP_SET_MODE_FILTER;
  return (struct request){.is_strict = (unsigned)operation == SECCOMP_SET_MODE_STRICT,
                          .program = is_filter ? (void *)program : NULL,
                          .flags = (unsigned)flags};
}

long shstk_sandbox_enter(long number, long a, long b, long c, long d, long e) {
  if ((int)number == SYS_prctl && (int)a != PR_SET_SECCOMP)
    return __real_syscall(number, a, b, c, d, e);
  struct request request =
      (int)number == SYS_prctl ? request_by_prctl(b, c) : request_by_seccomp(a, b, c);
  prepare(&request);
  long result = __real_syscall(number, a, b, c, d, e);
  finish(&request, result);
  return result;
}

static __attribute__((noinline)) int enter_by_prctl(long mode, long program, long c, long d) {
  struct request request = request_by_prctl(mode, program);
  prepare(&request);
  int result = __real_prctl(PR_SET_SECCOMP, mode, program, c, d);
  finish(&request, result);
  return result;
}

/* Both architectures pass variable arguments as they do named ones. */
WRAPPER(int, prctl, (int option, long a, long b, long c, long d)) {
  return option == PR_SET_SECCOMP ? enter_by_prctl(a, b, c, d) : __real_prctl(option, a, b, c, d);
}
