/* A new program inherits a blocked or ignored SIGSEGV from the kernel. So, around each call that
 * starts one, what the program believes is made true. */
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/signals/signals.h"

REAL(sigaction);

struct unveiled {
  bool blocked, ignored;
  struct sigaction ours;
};

static struct unveiled unveil(void) {
  struct unveiled state = {.blocked = shstk_self.segv_blocked};
  if (!shstk_process.guarding)
    return state;
  uint64_t segv = SIGNAL_BIT(SIGSEGV);
  if (state.blocked)
    SYSCALL(SYS_rt_sigprocmask, SIG_BLOCK, &segv, 0, sizeof segv);
  struct sigaction wanted = shstk_action_wanted(SIGSEGV);
  if (wanted.sa_handler == SIG_IGN && __real_sigaction(SIGSEGV, NULL, &state.ours) == 0 &&
      state.ours.sa_sigaction == shstk_dispatch)
    state.ignored = __real_sigaction(SIGSEGV, &wanted, NULL) == 0;
  return state;
}

static void veil(const struct unveiled *state) {
  if (state->ignored)
    __real_sigaction(SIGSEGV, &state->ours, NULL);
  if (state->blocked)
    shstk_mask_adopt();
}

#define UNVEILING_WRAPPER(type, name, parameters, arguments)                                       \
  REAL(name);                                                                                      \
  WRAPPER(type, name, parameters) {                                                                \
    struct unveiled state = unveil();                                                              \
    type result = __real_##name arguments;                                                         \
    veil(&state);                                                                                  \
    return result;                                                                                 \
  }

typedef char *const strings[];

UNVEILING_WRAPPER(int, execv, (const char *path, strings argv), (path, argv))
UNVEILING_WRAPPER(int, execvp, (const char *file, strings argv), (file, argv))
UNVEILING_WRAPPER(int, execve, (const char *path, strings argv, strings envp), (path, argv, envp))
UNVEILING_WRAPPER(int, execvpe, (const char *file, strings argv, strings envp), (file, argv, envp))
UNVEILING_WRAPPER(int, fexecve, (int file, strings argv, strings envp), (file, argv, envp))
UNVEILING_WRAPPER(int, execveat, (int at, const char *path, strings argv, strings envp, int flags),
                  (at, path, argv, envp, flags))
UNVEILING_WRAPPER(int, posix_spawn,
                  (pid_t * pid, const char *path, const posix_spawn_file_actions_t *actions,
                   const posix_spawnattr_t *attributes, strings argv, strings envp),
                  (pid, path, actions, attributes, argv, envp))
UNVEILING_WRAPPER(int, posix_spawnp,
                  (pid_t * pid, const char *file, const posix_spawn_file_actions_t *actions,
                   const posix_spawnattr_t *attributes, strings argv, strings envp),
                  (pid, file, actions, attributes, argv, envp))
UNVEILING_WRAPPER(int, system, (const char *command), (command))
UNVEILING_WRAPPER(FILE *, popen, (const char *command, const char *mode), (command, mode))

/* Gathers a list of arguments. With `environment_follows`, takes that from after their end. */
static int exec_list(int (*exec)(const char *, strings, strings), bool environment_follows,
                     const char *path, const char *first, va_list rest) {
  va_list counting;
  va_copy(counting, rest);
  size_t count = 0;
  for (const char *argument = first; argument; argument = va_arg(counting, const char *))
    count++;
  va_end(counting);

  char *argv[count + 1];
  argv[0] = (char *)first;
  for (size_t i = 1; i <= count; i++)
    argv[i] = va_arg(rest, char *);
  return exec(path, argv, environment_follows ? va_arg(rest, char **) : environ);
}

#define LIST_WRAPPER(name, exec, environment_follows)                                              \
  WRAPPER(int, name, (const char *path, const char *first, ...)) {                                 \
    va_list rest;                                                                                  \
    va_start(rest, first);                                                                         \
    int result = exec_list(exec, environment_follows, path, first, rest);                          \
    va_end(rest);                                                                                  \
    return result;                                                                                 \
  }

LIST_WRAPPER(execl, __wrap_execve, false)
LIST_WRAPPER(execle, __wrap_execve, true)
LIST_WRAPPER(execlp, __wrap_execvpe, false)
