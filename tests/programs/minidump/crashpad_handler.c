// Has Crashpad's handler, $CRASHPAD_HANDLER, write a minidump into the folder $CRASHPAD_DATABASE
// when the program crashes. This is the protocol of Crashpad's StartHandlerAtCrash. The handler is
// given no URL, so it uploads nothing.
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
  uint64_t signal_info, context;
  int32_t thread;
} exception;

static char database[4096], request[64], *arguments[] = {NULL, database, request, NULL};

static void on_crash(int number, siginfo_t *info, void *context) {
  exception.signal_info = (uintptr_t)info;
  exception.context = (uintptr_t)context;
  exception.thread = gettid();
  prctl(PR_SET_PTRACER, getpid(), 0, 0, 0);
  pid_t child = _Fork();
  if (!child) {
    execv(arguments[0], arguments);
    _exit(127);
  }
  waitpid(child, NULL, 0);
  signal(number, SIG_DFL);
  raise(number);
}

__attribute__((constructor)) static void install(void) {
  static char stack[1 << 16];
  arguments[0] = getenv("CRASHPAD_HANDLER");
  snprintf(database, sizeof database, "--database=%s", getenv("CRASHPAD_DATABASE"));
  snprintf(request, sizeof request, "--trace-parent-with-exception=%p", (void *)&exception);
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  static const int fatal[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
  for (size_t i = 0; arguments[0] && i < sizeof fatal / sizeof *fatal; i++)
    sigaction(fatal[i], &action, NULL);
}
