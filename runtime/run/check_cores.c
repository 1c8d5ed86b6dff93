#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/program.h"
#include "runtime/run/check.h"
#include "runtime/run/findings.h"

#define FILTER_ANONYMOUS 0x01UL /* private memory with no file, which a shadow stack is */
#define FILTER_ELF_HEADERS 0x10UL

#define PATTERN_REMEDY "as root: sysctl kernel.core_pattern=core"

static void check_limit(const char *pattern) {
  const char *topic = "ulimit -c";
  struct rlimit limit = {0};
  getrlimit(RLIMIT_CORE, &limit);
  const char *remedy = limit.rlim_max == RLIM_INFINITY
                           ? "run: ulimit -c unlimited"
                           : "raise the hard limit: core in limits.conf, or LimitCORE= in a unit";
  /* The kernel applies no limit to a pipe, except that 1 turns it off. A handler gets it as %c. */
  if (limit.rlim_cur == RLIM_INFINITY)
    finding(GRADE_OK, topic, "unlimited", NULL);
  else if (pattern[0] == '|' && !strstr(pattern, "%c") && limit.rlim_cur != 1)
    finding(GRADE_OK, topic, "does not apply to a pipe", NULL);
  else if (limit.rlim_cur < (rlim_t)sysconf(_SC_PAGESIZE))
    finding(GRADE_WARN, topic, "no cores are written", remedy);
  else
    finding(GRADE_WARN, topic,
            formatted("cores are cut off at %zu KiB", (size_t)limit.rlim_cur / 1024), remedy);
}

static void check_pipe(const char *command) {
  const char *topic = "core_pattern";
  const char *handler = formatted("%.*s", (int)strcspn(command, " "), command);
  if (strstr(handler, "systemd-coredump"))
    finding(GRADE_OK, topic, "cores go to systemd: coredumpctl dump | shstk-bt -", NULL);
  else if (strstr(handler, "apport"))
    finding(GRADE_OK, topic,
            "cores go to apport: /var/crash/NAME.crash, or /var/lib/apport/coredump/ for a program "
            "of no package",
            NULL);
  else if (strcmp(basename(formatted("%s", handler)), "false") == 0)
    finding(GRADE_WARN, topic, formatted("cores are thrown away by %s", handler), PATTERN_REMEDY);
  else
    finding(GRADE_OK, topic, formatted("cores are piped to %s", handler), NULL);
}

static void check_pattern(const char *pattern) {
  const char *topic = "core_pattern";
  bool adds_pid =
      read_setting("/proc/sys/kernel/core_uses_pid")[0] == '1' && !strstr(pattern, "%p");
  const char *name = formatted("%s%s", pattern, adds_pid ? ".PID" : "");
  const char *folder = dirname(formatted("%s", pattern));
  if (pattern[0] == '|')
    check_pipe(pattern + 1 + strspn(pattern + 1, " "));
  else if (pattern[0] == '@')
    finding(GRADE_OK, topic, formatted("cores go to the socket %s", pattern + 1), NULL);
  else if (!name[0])
    finding(GRADE_WARN, topic, "empty, so no cores are written", PATTERN_REMEDY);
  else if (!strchr(folder, '%') && access(folder, W_OK) != 0)
    finding(GRADE_WARN, topic, formatted("cores go to %s, where you cannot write", name),
            pattern[0] == '/' ? formatted("create %s, or make it writable", folder)
                              : "run the program in a folder where you can");
  else
    finding(GRADE_OK, topic,
            formatted("cores go to %s%s", name, pattern[0] == '/' ? "" : " in the working folder"),
            NULL);
}

static void check_filter(void) {
  const char *topic = "coredump_filter";
  const char *setting = read_setting("/proc/self/coredump_filter");
  unsigned long filter = strtoul(setting, NULL, 16);
  const char *remedy = formatted("run: echo 0x%lx >/proc/self/coredump_filter",
                                 filter | FILTER_ANONYMOUS | FILTER_ELF_HEADERS);
  if (!setting[0])
    finding(GRADE_WARN, topic, "cannot be read", "mount /proc");
  else if (!(filter & FILTER_ANONYMOUS))
    finding(GRADE_WARN, topic, formatted("0x%lx leaves shadow stacks out", filter), remedy);
  else if (!(filter & FILTER_ELF_HEADERS))
    finding(GRADE_WARN, topic, formatted("0x%lx may leave build IDs out", filter), remedy);
  else
    finding(GRADE_OK, topic, formatted("0x%lx keeps shadow stacks and build IDs", filter), NULL);
}

void check_cores(void) {
  const char *pattern = read_setting("/proc/sys/kernel/core_pattern");
  check_limit(pattern);
  check_pattern(pattern);
  check_filter();
}
