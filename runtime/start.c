/* Start-up: the constructor, and what the environment asks of it. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/abi/settings.h"
#include "runtime/abi/shstk.h"
#include "runtime/flow/flow.h"
#include "runtime/stacks/thread.h"

struct process shstk_process;

static bool setting_is(const char *name, const char *value) {
  const char *setting = secure_getenv(name);
  return setting && strcmp(setting, value) == 0;
}

static void start_once(void) {
  shstk_process.glibc_leads = read_ssp() != 0;
  shstk_process.unchecked = setting_is(SHSTK_ENV_SOFT_CHECK, "0");
  shstk_process.strict = setting_is(SHSTK_ENV_STRICT, "1");
  shstk_process.quiet = setting_is(SHSTK_ENV_QUIET, "1");
  shstk_process.signal_frame_bytes = (size_t)sysconf(_SC_MINSIGSTKSZ);
  shstk_real_resolve();
  shstk_jumps_start();
  shstk_threads_start();
  shstk_process.started = true;
}

void shstk_start(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_once);
}

/* The environment is edited in place. A program may define a setenv of its own that does not work
 * before main, as bash does. */
static char **find_variable(const char *name) {
  size_t length = strlen(name);
  for (char **entry = environ; entry && *entry; entry++)
    if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
      return entry;
  return NULL;
}

static void remove_variable(const char *name) {
  for (char **entry = find_variable(name); entry && *entry; entry++)
    entry[0] = entry[1];
}

static bool names_file(const char *item, size_t length, const char *path) {
  const char *name = memchr(item, '/', length) ? path : basename(path);
  return strlen(name) == length && memcmp(item, name, length) == 0;
}

static void leave_preload_list(void) {
  static const char separators[] = ": ";
  char **variable = find_variable("LD_PRELOAD");
  Dl_info runtime;
  if (!variable || !dladdr(&shstk_process, &runtime) || !runtime.dli_fname)
    return;
  char *list = strchr(*variable, '=') + 1;
  for (char *item = list; *item;) {
    size_t length = strcspn(item, separators);
    char *next = item + length + strspn(item + length, separators);
    if (names_file(item, length, runtime.dli_fname))
      memmove(item, next, strlen(next) + 1);
    else
      item = next;
  }
  if (!*list)
    remove_variable("LD_PRELOAD");
}

static void leave_sanitizer_options(void) {
  char **variable = find_variable(ASAN_OPTIONS_VARIABLE);
  char *options = variable ? strchr(*variable, '=') + 1 : "";
  if (strncmp(options, ASAN_ANY_ORDER, strlen(ASAN_ANY_ORDER)) != 0)
    return;
  const char *rest = options + strlen(ASAN_ANY_ORDER);
  if (*rest)
    memmove(options, rest + 1, strlen(rest));
  else
    remove_variable(ASAN_OPTIONS_VARIABLE);
}

#ifdef SHSTK_SHARED
/* For a child that is given other options. A program's own function of this name comes first. */
EXPORTED const char *__asan_default_options(void) {
  return ASAN_ANY_ORDER;
}
#endif

static void hide_from_children(void) {
  static const char *const names[] = {SHSTK_ENV_ENABLE,      SHSTK_ENV_INHERIT,    SHSTK_ENV_REPORT,
                                      SHSTK_ENV_REPORT_FILE, SHSTK_ENV_SYMBOLIZER, SHSTK_ENV_STRICT,
                                      SHSTK_ENV_QUIET};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    remove_variable(names[i]);
  leave_preload_list();
  leave_sanitizer_options();
}

static void require(int result, const char *what) {
  if (result == 0)
    return;
  dprintf(STDERR_FILENO, "shstk: cannot give %s %s: %s\n", program_invocation_name, what,
          shstk_strerror(result));
  _exit(SHSTK_EXIT_FAILURE);
}

static void enable_as_asked(void) {
  static char lenient[] = SHSTK_ENV_ENABLE "=try";
  if (setting_is(SHSTK_ENV_ENABLE, "1")) {
    require(shstk_enable(), "a shadow stack");
    char **variable = find_variable(SHSTK_ENV_ENABLE);
    if (variable)
      *variable = lenient;
  } else if (setting_is(SHSTK_ENV_ENABLE, "try") || shstk_process.glibc_leads) {
    shstk_enable();
  }
}

static void construct(void) {
  int saved_errno = errno;
  shstk_start();
  enable_as_asked();
  if (setting_is(SHSTK_ENV_REPORT, "1"))
    require(shstk_report_crashes(secure_getenv(SHSTK_ENV_REPORT_FILE)), "a crash report");
  if (setting_is(SHSTK_ENV_INHERIT, "0"))
    hide_from_children();
  errno = saved_errno;
}

/* In a static program this precedes the program's own, whose priorities start at 101. */
__attribute__((used, section(".init_array.00100"))) static void (*constructor)(void) = construct;
