// own_sampler [alternate]: samples itself by shstk_capture_context, where any system call but a
// handler's return would kill it. It checks each stack against the calls that it knows it made.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <shstk.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#define REAL __attribute__((noinline))

enum {
  WANTED = 40,
  DEPTH = 5
};

// The return addresses of the calls under way, the outermost first, while `is_in_leaf`.
static void *volatile expected[DEPTH + 1];
static volatile sig_atomic_t is_in_leaf, samples, wrong;

REAL static void leaf(void) {
  expected[DEPTH] = __builtin_return_address(0);
  is_in_leaf = 1;
  for (int i = 0; i < 20000; i++)
    __asm__ volatile("");
  is_in_leaf = 0;
}

REAL static void descend(int depth) {
  expected[depth] = __builtin_return_address(0);
  depth + 1 < DEPTH ? descend(depth + 1) : leaf();
  __asm__ volatile("");
}

REAL static void check(const void *context) {
  void *frames[32], *few[3] = {0};
  size_t count = shstk_capture_context(context, frames, 32);
  if (!is_in_leaf)
    return;
  samples++;
  wrong += count < DEPTH + 2 || (size_t)((char *)frames[0] - (char *)leaf) > 512;
  for (int i = 0; i <= DEPTH; i++)
    wrong += frames[1 + i] != expected[DEPTH - i];
  wrong += shstk_capture_context(context, few, 2) != 2 || few[1] != frames[1] || few[2];
  wrong += shstk_capture_context(context, NULL, 0) != 0;
}

static void on_tick(int number, siginfo_t *info, void *context) {
  (void)number, (void)info;
  check(context);
  __asm__ volatile("");
}

static void forbid_system_calls(void) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigreturn, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
    abort();
}

int main(int argc, char **argv) {
  char higher[1 << 16]; // than the calls that are sampled
  (void)argv;
#ifdef HARDWARE
  if (shstk_enable())
    return 77;
#endif
  if (argc > 1)
    sigaltstack(&(stack_t){.ss_sp = higher, .ss_size = sizeof higher}, NULL);
  sigaction(SIGPROF,
            &(struct sigaction){.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO | SA_ONSTACK},
            NULL);
  descend(0);
  setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
  forbid_system_calls();
  while (samples < WANTED)
    descend(0);
  _exit(wrong != 0);
}
