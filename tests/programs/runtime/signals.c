/* A failing dlopen, which needs SIGSEGV, and the program's unchanged view of that signal. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "case.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static volatile int caught;
static sigjmp_buf recovery;

FRAME static void fail_to_load(void) {
  CHECK(!dlopen("/no/such/library.so", RTLD_NOW) && dlerror());
  CHECK(!dlopen("libno-such-library.so", RTLD_NOW) && dlerror());
  CHECK(!dlsym(RTLD_DEFAULT, "no_such_symbol") && dlerror());
  CHECK_TRACE();
}

static bool segv_is_blocked(void) {
  sigset_t mask;
  CHECK(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0);
  return sigismember(&mask, SIGSEGV);
}

static sigset_t only_segv(void) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGSEGV);
  return set;
}

static void change_segv(int how) {
  sigset_t set = only_segv();
  CHECK(sigprocmask(how, &set, NULL) == 0);
}

static void count(int number) {
  (void)number;
  caught++;
}

CASE(loader_failure) {
  descend(3, fail_to_load);
}

#ifdef __GLIBC__
CASE(loader_failure_with_own_handler) {
  CHECK(signal(SIGSEGV, count) == SIG_DFL);
  fail_to_load();
  CHECK(caught == 0 && raise(SIGSEGV) == 0 && caught == 1);
  CHECK(signal(SIGSEGV, SIG_IGN) == count);
  fail_to_load();
  CHECK(raise(SIGSEGV) == 0 && sysv_signal(SIGSEGV, count) == SIG_IGN);
  CHECK(raise(SIGSEGV) == 0 && caught == 2 && sigset(SIGSEGV, SIG_DFL) == SIG_DFL);
  fail_to_load();
}
#endif

static void *load_while_blocked(void *blocked) {
  CHECK(segv_is_blocked() == (blocked != NULL));
  fail_to_load();
  return NULL;
}

#ifdef __GLIBC__
static void run_thread(const sigset_t *mask, bool blocked) {
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  if (mask)
    pthread_attr_setsigmask_np(&attributes, mask);
  CHECK(pthread_create(&thread, &attributes, load_while_blocked, blocked ? &thread : NULL) == 0);
  CHECK(pthread_join(thread, NULL) == 0);
}

CASE(loader_failure_while_blocked) {
  sigset_t all, none;
  sigfillset(&all);
  sigemptyset(&none);
  CHECK(sigprocmask(SIG_SETMASK, &all, NULL) == 0);
  load_while_blocked(&all);
  run_thread(NULL, true);
  run_thread(&none, false);
  CHECK(sigsetmask(0) & 1 << (SIGSEGV - 1));
  run_thread(&all, true);
  CHECK(sighold(SIGSEGV) == 0);
  load_while_blocked(&all);
  CHECK(sigrelse(SIGSEGV) == 0 && !segv_is_blocked());
}
#endif

FRAME static void load_in_handler(int number) {
  load_while_blocked(&number);
  caught++;
}

CASE(loader_failure_in_handlers) {
  struct sigaction action = {.sa_handler = load_in_handler};
  CHECK(sigaction(SIGSEGV, &action, NULL) == 0);
  sigfillset(&action.sa_mask);
  CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
  CHECK(raise(SIGSEGV) == 0 && raise(SIGUSR1) == 0);
  CHECK(caught == 2 && !segv_is_blocked());
  CHECK(signal(SIGUSR1, SIG_DFL) == load_in_handler);
}

CASE(view_of_actions) {
  const int numbers[] = {SIGUSR1, SIGSEGV, SIGABRT};
  struct sigaction given = {.sa_handler = count, .sa_flags = SA_RESTART | SA_ONSTACK};
  struct sigaction seen[3] = {0};
  sigaddset(&given.sa_mask, SIGINT);
  sigaddset(&given.sa_mask, SIGKILL);
  for (int i = 0; i < 3; i++) {
    CHECK(sigaction(numbers[i], &given, &seen[i]) == 0);
    CHECK(seen[i].sa_handler == SIG_DFL && seen[i].sa_flags == 0);
    CHECK(sigaction(numbers[i], NULL, &seen[i]) == 0 && seen[i].sa_handler == count);
    CHECK(seen[i].sa_flags == seen[0].sa_flags);
    CHECK(BY_MACHINE(seen[i].sa_restorer == seen[0].sa_restorer, true /* glibc leaves it unset */));
    CHECK(memcmp(&seen[i].sa_mask, &seen[0].sa_mask, sizeof(uint64_t)) == 0);
  }
  CHECK(sigaction(SIGKILL, &given, NULL) == -1 && errno == EINVAL);
  CHECK(sigaction(1000, &given, NULL) == -1 && errno == EINVAL);
  stack_t stack;
  CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_DISABLE && !stack.ss_sp);
}

CASE(view_of_a_pending_signal) {
  sigset_t pending, segv = only_segv(), none = {0};
  handle(SIGSEGV, count, 0);
  change_segv(SIG_BLOCK);
  CHECK(kill(getpid(), SIGSEGV) == 0 && caught == 0);
  CHECK(sigpending(&pending) == 0 && sigismember(&pending, SIGSEGV));
  change_segv(SIG_UNBLOCK);
  CHECK(caught == 1);
  change_segv(SIG_BLOCK);
  CHECK(raise(SIGSEGV) == 0 && sigsuspend(&none) == -1 && caught == 2 && segv_is_blocked());
  CHECK(raise(SIGSEGV) == 0 && sigwaitinfo(&segv, NULL) == SIGSEGV && caught == 2);
}

static char *volatile page;

static void touch_page(void) {
  page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *(volatile char *)page = 1;
}

static void repair(int number, siginfo_t *info, void *context) {
  (void)context;
  CHECK(number == SIGSEGV && info->si_code == SEGV_ACCERR && info->si_addr == page);
  CHECK(segv_is_blocked() && mprotect(page, 4096, PROT_READ | PROT_WRITE) == 0);
}

static void escape(int number) {
  siglongjmp(recovery, number);
}

static void fault_while_blocked(void) {
  close(STDERR_FILENO);
  change_segv(SIG_BLOCK);
  touch_page();
}

CASE(view_of_faults) {
  CHECK(sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = repair, .sa_flags = SA_SIGINFO},
                  NULL) == 0);
  touch_page();
  CHECK(*page == 1 && !segv_is_blocked());
  int status = status_of(fault_while_blocked);
  CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
  handle(SIGSEGV, escape, 0);
  for (caught = 0; caught < 2; caught++)
    if (!sigsetjmp(recovery, 1))
      touch_page();
  CHECK(!segv_is_blocked());
  CHECK_TRACE();
}

static void exec_check(void) {
  execlp("sh", "sh", "-c", "kill -SEGV $$", NULL);
}

CASE(view_from_a_new_program) {
  CHECK(WIFSIGNALED(status_of(exec_check)));
  signal(SIGSEGV, SIG_IGN);
  CHECK(status_of(exec_check) == 0 && system("kill -SEGV $$") == 0);
  fail_to_load();
  signal(SIGSEGV, SIG_DFL);
  change_segv(SIG_BLOCK);
  pid_t child = fork();
  if (child == 0) {
    unsetenv("LD_PRELOAD");
    execlp("grep", "grep", "-q", "^SigBlk:.*400$", "/proc/self/status", NULL);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  CHECK(execl("/no/such/program", "x", NULL) == -1 && errno == ENOENT);
  load_while_blocked(&child);
}

CASE(view_after_a_vfork_child) {
  handle(SIGSEGV, count, 0);
  pid_t child = vfork();
  if (child == 0) {
    signal(SIGSEGV, SIG_DFL);
    change_segv(SIG_BLOCK);
    _exit(0);
  }
  CHECK(waitpid(child, NULL, 0) == child);
  CHECK(!segv_is_blocked() && raise(SIGSEGV) == 0 && caught == 1);
}
