/* Programs that forbid themselves system calls. See runtime/case.h. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "entries.h"
#include "runtime/case.h"

#define DEEP 20000

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define IF_EQUAL(value, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1), RETURN(action)

#define INSTALL(flags, ...)                                                                        \
  do {                                                                                             \
    struct sock_filter code[] = {__VA_ARGS__};                                                     \
    struct sock_fprog program = {sizeof code / sizeof *code, code};                                \
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);                                            \
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program) == 0);                    \
  } while (0)

static volatile size_t depth;

FRAME static void note_depth(void) {
  static void *frames[DEEP + 64];
  depth = count_entries();
  CHECK(shstk_capture(frames, DEEP + 64) >= (depth < DEEP ? depth : DEEP));
}

static void *own_buffer[5];
static jmp_buf buffer;

FRAME static void jump_unseen(void) {
  __builtin_longjmp(own_buffer, 1);
}

FRAME static void jump(void) {
  _longjmp(buffer, 1);
}

/* Takes each slow path that would make a system call. Returns how deep a capture then reaches. */
FRAME static size_t work(int calls) {
  if (!__builtin_setjmp(own_buffer))
    descend(5, jump_unseen);
  if (!_setjmp(buffer))
    descend(5, jump);
  descend(calls, note_depth);
  return depth;
}

static void (*enter_sandbox)(void);

static void by_prctl(void) {
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
}

static void by_seccomp(void) {
  CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 0, NULL) == 0);
}

static void by_filter(void) {
  INSTALL(0, LOAD(nr), IF_EQUAL(SYS_exit, ALLOW), RETURN(KILL_PROCESS));
}

static volatile bool has_finished;

FRAME static void *work_in_sandbox(void *unused) {
  enter_sandbox();
  /* The second is more than the stack can hold, now that it cannot move. */
  has_finished = work(DEEP) > DEEP && work(100000) && work(DEEP) > DEEP;
  syscall(SYS_exit, has_finished ? 0 : 1);
  return unused;
}

static void in_first_thread(void) {
  work_in_sandbox(NULL);
}

static void in_other_thread(void) {
  pthread_t thread;
  pthread_attr_t roomy;
  pthread_attr_init(&roomy);
  pthread_attr_setstacksize(&roomy, 16 << 20);
  CHECK(!pthread_create(&thread, &roomy, work_in_sandbox, NULL) && !pthread_join(thread, NULL));
  CHECK(has_finished);
  /* This thread is in no sandbox. */
  CHECK(work(DEEP) > DEEP);
}

CASE(a_thread_that_may_only_exit) {
  void (*const ways[])(void) = {by_prctl, by_seccomp, by_filter};
  for (int i = 0; i < 3; i++) {
    enter_sandbox = ways[i];
    CHECK(status_of(in_first_thread) == 0);
    CHECK(status_of(in_other_thread) == 0);
  }
}

static void recurse_in_unseen_sandbox(void) {
#ifdef __aarch64__
  register long number __asm__("x8") = SYS_prctl, result __asm__("x0") = PR_SET_SECCOMP;
  register long mode __asm__("x1") = SECCOMP_MODE_STRICT;
  __asm__ volatile("svc #0" : "+r"(result) : "r"(number), "r"(mode) : "memory");
#else
  long result = SYS_prctl;
  __asm__ volatile("syscall"
                   : "+a"(result)
                   : "D"(PR_SET_SECCOMP), "S"(SECCOMP_MODE_STRICT)
                   : "rcx", "r11", "memory");
#endif
  bool is_strict = result == 0;
  descend(DEEP, note_depth);
  syscall(SYS_exit, is_strict && depth > DEEP ? 0 : 1);
}

CASE(a_sandbox_that_is_entered_by_inline_assembly) {
  CHECK(status_of(recurse_in_unseen_sandbox) == 0);
}

static sem_t may_start;

FRAME static void *work_when_told(void *unused) {
  (void)unused;
  sem_wait(&may_start);
  return (void *)work(DEEP);
}

static size_t result_of(pthread_t thread) {
  void *result;
  CHECK(sem_post(&may_start) == 0 && pthread_join(thread, &result) == 0);
  return (size_t)result;
}

/* It forbids calls that only the runtime would make, and can do without. */
static void forbid_the_unusual(unsigned flags) {
  INSTALL(flags, LOAD(nr), IF_EQUAL(SYS_sigaltstack, TRAP),
          BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 4), LOAD(args[2]),
          IF_EQUAL(MADV_NOHUGEPAGE, KILL_PROCESS), RETURN(ALLOW), IF_EQUAL(SYS_msync, KILL_PROCESS),
          RETURN(ALLOW));
}

CASE(stacks_grow_where_a_filter_allows_enough) {
  pthread_t earlier, later;
  sem_init(&may_start, 0, 0);
  CHECK(pthread_create(&earlier, NULL, work_when_told, NULL) == 0);
  forbid_the_unusual(SECCOMP_FILTER_FLAG_TSYNC);
  CHECK(result_of(earlier) > DEEP);
  CHECK(pthread_create(&later, NULL, work_when_told, NULL) == 0);
  CHECK(result_of(later) > DEEP);
}

CASE(a_thread_inherits_its_filters) {
  /* The arithmetic comes to: forbid mmap with MAP_NORESERVE. */
  INSTALL(0, LOAD(args[3]), BPF_STMT(BPF_ALU | BPF_AND | BPF_K, MAP_NORESERVE), BPF_STMT(BPF_ST, 3),
          LOAD(nr), BPF_STMT(BPF_LDX | BPF_MEM, 3), BPF_STMT(BPF_ALU | BPF_ADD | BPF_X, 0),
          BPF_STMT(BPF_ALU | BPF_LSH | BPF_K, 1),
          IF_EQUAL(2 * (SYS_mmap + MAP_NORESERVE), KILL_PROCESS), RETURN(ALLOW));
  forbid_the_unusual(0);
  pthread_t thread;
  sem_init(&may_start, 0, 0);
  CHECK(pthread_create(&thread, NULL, work_when_told, NULL) == 0);
  CHECK(result_of(thread) < DEEP);
}

#ifdef __GLIBC__
static ucontext_t home, away;

FRAME static void work_in_context(void) {
  work(500);
  swapcontext(&away, &home);
  has_finished = true;
}

CASE(contexts_with_no_memory_for_the_runtime) {
  static _Alignas(16) char stack[1 << 17];
  INSTALL(0, LOAD(nr), IF_EQUAL(SYS_mprotect, KILL_PROCESS), RETURN(ALLOW));
  for (int i = 0; i < 200; i++) {
    has_finished = false;
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = stack + 16 * i, .ss_size = 1 << 16};
    away.uc_link = &home;
    makecontext(&away, work_in_context, 0);
    CHECK(swapcontext(&home, &away) == 0 && swapcontext(&home, &away) == 0 && has_finished);
  }
}
#endif

FRAME static void smash(void) {
  USE_RETURN_SLOT;
  ((void *volatile *)__builtin_frame_address(0))[1] = (void *)jump;
}

static void smash_in_sandbox(void) {
  INSTALL(0, LOAD(nr), IF_EQUAL(SYS_futex, KILL_PROCESS), IF_EQUAL(SYS_mmap, KILL_PROCESS),
          IF_EQUAL(SYS_rt_sigprocmask, KILL_PROCESS), RETURN(ALLOW));
  smash();
  NO_TAIL_CALL;
}

CASE(a_smash_in_a_sandbox_is_stopped) {
  CHECK(WTERMSIG(status_of(smash_in_sandbox)) == SIGABRT);
}

CASE(a_filter_that_is_refused_changes_nothing) {
  CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) < 0);
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, 8) < 0 && errno == EFAULT);
  struct sock_filter endless[] = {LOAD(nr)};
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, endless}) < 0);
  CHECK(errno == EINVAL && work(DEEP) > DEEP);
}
