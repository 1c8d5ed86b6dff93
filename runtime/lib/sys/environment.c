#include "runtime/lib/sys/environment.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/abi/settings.h"

bool shstk_setting_is(const char *name, const char *value) {
  const char *setting = secure_getenv(name);
  return setting && strcmp(setting, value) == 0;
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

void shstk_setting_replace(const char *name, char *entry) {
  char **variable = find_variable(name);
  if (variable)
    *variable = entry;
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
  if (!variable || !dladdr(separators, &runtime) || !runtime.dli_fname)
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

void shstk_environment_clean(void) {
  static const char *const names[] = {SHSTK_ENV_ENABLE,      SHSTK_ENV_INHERIT,    SHSTK_ENV_REPORT,
                                      SHSTK_ENV_REPORT_FILE, SHSTK_ENV_SYMBOLIZER, SHSTK_ENV_STRICT,
                                      SHSTK_ENV_QUIET};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    remove_variable(names[i]);
  leave_preload_list();
  leave_sanitizer_options();
}
