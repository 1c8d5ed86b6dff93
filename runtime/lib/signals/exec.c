/* A new program inherits a blocked or ignored SIGSEGV from the kernel. So, around each call that
 * starts one, what the program believes is made true. */
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/lib/signals/signals.h"

REAL(sigaction);

struct sigsegv_state {
  bool blocked, ignored;
  struct sigaction ours;
};

static struct sigsegv_state hand_sigsegv_back(void) {
  struct sigsegv_state state = {.blocked = shstk_self.segv_blocked};
  if (!shstk_process.catching_segv)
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

static void take_sigsegv_again(const struct sigsegv_state *state) {
  if (state->ignored)
    __real_sigaction(SIGSEGV, &state->ours, NULL);
  if (state->blocked)
    shstk_mask_unblock_segv();
}

#define EXEC_BODY(type, name, arguments)                                                           \
  {                                                                                                \
    struct sigsegv_state state = hand_sigsegv_back();                                              \
    type result = __real_##name arguments;                                                         \
    take_sigsegv_again(&state);                                                                    \
    return result;                                                                                 \
  }

#define EXEC_WRAPPER(type, name, parameters, arguments)                                            \
  REAL(name);                                                                                      \
  WRAPPER(type, name, parameters) EXEC_BODY(type, name, arguments)

typedef char *const strings[];

#define SPAWN_PARAMETERS                                                                           \
  (int *child, const char *path, const posix_spawn_file_actions_t *actions,                        \
   const posix_spawnattr_t *attributes, strings argv, strings envp)
#define SPAWN_ARGUMENTS (child, path, actions, attributes, argv, envp)

EXEC_WRAPPER(int, execv, (const char *path, strings argv), (path, argv))
EXEC_WRAPPER(int, execvp, (const char *file, strings argv), (file, argv))
EXEC_WRAPPER(int, execve, (const char *path, strings argv, strings envp), (path, argv, envp))
EXEC_WRAPPER(int, execvpe, (const char *file, strings argv, strings envp), (file, argv, envp))
EXEC_WRAPPER(int, fexecve, (int file, strings argv, strings envp), (file, argv, envp))
EXEC_WRAPPER(int, execveat, (int at, const char *path, strings argv, strings envp, int flags),
             (at, path, argv, envp, flags))
EXEC_WRAPPER(int, posix_spawn, SPAWN_PARAMETERS, SPAWN_ARGUMENTS)
EXEC_WRAPPER(int, posix_spawnp, SPAWN_PARAMETERS, SPAWN_ARGUMENTS)
EXEC_WRAPPER(int, system, (const char *command), (command))
EXEC_WRAPPER(FILE *, popen, (const char *command, const char *mode), (command, mode))

/* These came with glibc 2.39. The shared library gives them that version alone, and not as the
 * default, so that a program that looks for them on an older glibc does not find ours. */
#define LATER_WRAPPER(name)                                                                        \
  int __real_##name SPAWN_PARAMETERS;                                                              \
  WRAPPER_BINDING int __wrap_##name SPAWN_PARAMETERS EXEC_BODY(int, name, SPAWN_ARGUMENTS)

#if defined SHSTK_SHARED || __GLIBC_PREREQ(2, 39)
LATER_WRAPPER(pidfd_spawn)
LATER_WRAPPER(pidfd_spawnp)
#endif
#ifdef SHSTK_SHARED
__asm__(".symver __wrap_pidfd_spawn, pidfd_spawn@GLIBC_2.39, remove\n"
        ".symver __wrap_pidfd_spawnp, pidfd_spawnp@GLIBC_2.39, remove");
#endif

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

/* In a static program, __wrap_execve may be the program's own. */
static int exec_path(const char *path, strings argv, strings envp) {
  EXEC_BODY(int, execve, (path, argv, envp))
}

static int exec_searching(const char *file, strings argv,
                          strings envp){EXEC_BODY(int, execvpe, (file, argv, envp))}

#define LIST_WRAPPER(name, exec, environment_follows)                                              \
  WRAPPER(int, name, (const char *path, const char *first, ...)) {                                 \
    va_list rest;                                                                                  \
    va_start(rest, first);                                                                         \
    int result = exec_list(exec, environment_follows, path, first, rest);                          \
    va_end(rest);                                                                                  \
    return result;                                                                                 \
  }

LIST_WRAPPER(execl, exec_path, false) LIST_WRAPPER(execle, exec_path, true)
    LIST_WRAPPER(execlp, exec_searching, false)
