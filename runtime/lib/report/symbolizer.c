/* Running shstk-symbolize from a process that has crashed. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "runtime/abi/settings.h"
#include "runtime/lib/report/report.h"
#include "runtime/lib/sys/auxiliary.h"

#define DEADLINE_MILLISECONDS 10000
#define POLL_MILLISECONDS 10

static char program[PATH_MAX];

static bool try_path(const char *folder, size_t length, const char *rest) {
  char path[PATH_MAX];
  if (snprintf(path, sizeof path, "%.*s%s", (int)length, folder, rest) < (int)sizeof path &&
      access(path, X_OK) == 0 && realpath(path, program))
    return true;
  program[0] = '\0';
  return false;
}

/* In a build folder, or under a prefix whose libraries are in lib or in lib/TRIPLET. */
static bool try_beside_runtime(void) {
  Dl_info runtime;
  if (!dladdr(program, &runtime) || !runtime.dli_fname || !strchr(runtime.dli_fname, '/'))
    return false;
  const char *path = runtime.dli_fname;
  size_t length = (size_t)(strrchr(path, '/') - path);
  return try_path(path, length, "/shstk-symbolize") ||
         try_path(path, length, "/../bin/shstk-symbolize") ||
         try_path(path, length, "/../../bin/shstk-symbolize");
}

static void try_search_path(void) {
  for (const char *folder = getenv("PATH"); folder && *folder;) {
    size_t length = strcspn(folder, ":");
    if (*folder == '/' && try_path(folder, length, "/shstk-symbolize"))
      return;
    folder += length + strspn(folder + length, ":");
  }
}

void shstk_symbolizer_locate(void) {
  if (shstk_auxiliary(AT_SECURE))
    return;
  const char *chosen = getenv(SHSTK_ENV_SYMBOLIZER);
  if (chosen)
    try_path(chosen, strlen(chosen), "");
  else if (!try_beside_runtime())
    try_search_path();
}

bool shstk_symbolizer_found(void) {
  return program[0] != '\0';
}

/* The child shares our stacks, so it calls no function. It gets no environment: ours may be
 * wrecked, and would preload the runtime again. */
static __attribute__((noinline)) long start(int input, int output) {
  char *const arguments[] = {program, "--hide-modules", NULL};
  const uint64_t no_signals = 0;
  long child = arch_vfork();
  if (child != 0)
    return child;
  /* Either descriptor may have a standard number, in a program that has closed those. */
  long new_input = SYSCALL(SYS_fcntl, input, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  long new_output = SYSCALL(SYS_fcntl, output, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  arch_dup2(new_input, STDIN_FILENO);
  arch_dup2(new_output, STDOUT_FILENO);
  arch_dup2(new_output, STDERR_FILENO);
  SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &no_signals, 0, sizeof no_signals);
  SYSCALL(SYS_execve, program, arguments, &arguments[2]);
  for (;;)
    SYSCALL(SYS_exit, EXIT_FAILURE);
}

bool shstk_symbolizer_run(int input, int output) {
  long child = start(input, output);
  if (child < 0)
    return false;
  const struct timespec pause = {.tv_nsec = POLL_MILLISECONDS * 1000000L};
  for (int waited = 0; waited < DEADLINE_MILLISECONDS; waited += POLL_MILLISECONDS) {
    /* If the program ignores SIGCHLD, or reaps the child first, there is no status to be had. */
    int status = 0;
    if (SYSCALL(SYS_wait4, child, &status, WNOHANG, 0) != 0)
      return status == 0;
    SYSCALL(SYS_nanosleep, &pause, 0);
  }
  SYSCALL(SYS_kill, child, SIGKILL);
  return false;
}
