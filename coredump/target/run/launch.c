#include "coredump/target/run/launch.h"

#include "common/array.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
  TRACE_OPTIONS = PTRACE_O_EXITKILL | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                  PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD,
  NO_CORE_LIMIT = 1, // unlike 0, this stops a core that core_pattern sends to a pipe too
};

// Of two settings, a sanitizer takes the later. So the user's override `first`, and not `last`.
static const struct {
  char name[16], first[20], last[20];
} sanitizers[] = {
    {"ASAN_OPTIONS", "abort_on_error=1", ":detect_leaks=0"},
    {"HWASAN_OPTIONS", "abort_on_error=1", ""},
    {"LSAN_OPTIONS", "", ":detect_leaks=0"},
    {"MSAN_OPTIONS", "abort_on_error=1", ""},
    {"TSAN_OPTIONS", "abort_on_error=1", ""},
    {"UBSAN_OPTIONS", "abort_on_error=1", ""},
};

static bool is_for_sanitizer(const char *variable) {
  size_t length = strcspn(variable, "=");
  for (size_t i = 0; i < ARRAY_LENGTH(sanitizers); i++)
    if (strlen(sanitizers[i].name) == length && memcmp(sanitizers[i].name, variable, length) == 0)
      return true;
  return false;
}

char **launch_make_environment(struct pool *pool, bool is_quiet) {
  size_t count = 0, kept = 0;
  while (environ && environ[count])
    count++;
  char **variables = pool_zeroed(pool, count + ARRAY_LENGTH(sanitizers) + 1, sizeof *variables);
  if (!variables)
    return NULL;
  for (size_t i = 0; i < count; i++)
    if (!is_for_sanitizer(environ[i]))
      variables[kept++] = environ[i];
  for (size_t i = 0; i < ARRAY_LENGTH(sanitizers); i++)
    if (!(variables[kept++] = pool_format(pool, "%s=%s%s:%s%s", sanitizers[i].name,
                                          sanitizers[i].first, is_quiet ? ":symbolize=0" : "",
                                          getenv(sanitizers[i].name) ?: "", sanitizers[i].last)))
      return NULL;
  return variables;
}

// Both shstk-bt and Python ignore SIGPIPE and SIGXFSZ for their own sake, which exec would pass on.
static void reset_signals(const sigset_t *mask) {
  for (int number = 1; number < NSIG; number++) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0 &&
        (action.sa_handler != SIG_IGN || number == SIGPIPE || number == SIGXFSZ))
      signal(number, SIG_DFL);
  }
  sigprocmask(SIG_SETMASK, mask, NULL);
}

static bool move_descriptor(int from, int to) {
  return from < 0 || (from == to ? fcntl(to, F_SETFD, 0) : dup2(from, to)) >= 0;
}

static bool connect_streams(const struct launch *launch) {
  if (!move_descriptor(launch->input, STDIN_FILENO))
    return false;
  if (!launch->is_isolated)
    return move_descriptor(launch->output, STDOUT_FILENO);
  int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
  return nowhere >= 0 && setsid() >= 0 && move_descriptor(nowhere, STDOUT_FILENO) &&
         move_descriptor(nowhere, STDERR_FILENO);
}

// The parent may have other threads, so this allocates nothing.
static _Noreturn void become_program(const struct launch *launch, int channel) {
  char go;
  if (read(channel, &go, 1) != 1)
    _exit(EXIT_FAILURE);
  // A crash never gets as far as a core, but a seccomp filter kills without telling the tracer.
  struct rlimit limit;
  if (getrlimit(RLIMIT_CORE, &limit) == 0)
    setrlimit(RLIMIT_CORE, &(struct rlimit){MIN(limit.rlim_max, NO_CORE_LIMIT), limit.rlim_max});
  if (launch->fixes_addresses)
    personality((unsigned)personality(UINT32_MAX) | ADDR_NO_RANDOMIZE);
  if (connect_streams(launch)) {
    reset_signals(&launch->mask);
    execvpe(launch->arguments[0], launch->arguments, launch->environment);
  }
  int failure = errno;
  send(channel, &failure, sizeof failure, MSG_NOSIGNAL);
  _exit(EXIT_FAILURE);
}

bool launch_start(const struct launch *launch, struct launched *launched, struct error *error) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return error_set(error, ERROR_SYSTEM, "cannot start it: %m");
  pid_t pid = fork();
  if (pid == 0) {
    close(ends[0]);
    become_program(launch, ends[1]);
  }
  bool started = pid > 0 && ptrace(PTRACE_SEIZE, pid, NULL, (uintptr_t)TRACE_OPTIONS) == 0 &&
                 send(ends[0], "", 1, MSG_NOSIGNAL) == 1;
  if (pid < 0) {
    error_record(error, ERROR_SYSTEM, "cannot start a process for it: %m");
  } else if (!started) {
    error_record(error, ERROR_SYSTEM,
                 "cannot trace it: %m; another tracer, a seccomp filter or "
                 "kernel.yama.ptrace_scope may forbid that, so read its core instead");
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
  }
  close(ends[1]);
  if (!started)
    close(ends[0]);
  *launched = (struct launched){pid, ends[0]};
  return started;
}

bool launch_finish(struct launched *launched, struct error *error) {
  int failure;
  bool failed = recv(launched->channel, &failure, sizeof failure, MSG_DONTWAIT) == sizeof failure;
  close(launched->channel);
  if (!failed)
    return true;
  errno = failure;
  return error_set(error, failure == ENOENT ? ERROR_ABSENT : ERROR_SYSTEM, "cannot run it: %m; %s",
                   failure == ENOENT
                       ? "check its path and any interpreter's, and write ./NAME for one in this "
                         "folder"
                       : "check that it is a program, and its permissions");
}
