#include "coredump/target/proc_files.h"

#include "common/array.h"
#include "common/text.h"
#include "coredump/arch/arch.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct proc_path proc_path(pid_t tid, const char *format, ...) {
  struct proc_path path;
  size_t length = (size_t)sprintf(path.text, "/proc/%d/", tid);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(path.text + length, sizeof path.text - length, format, arguments);
  va_end(arguments);
  return path;
}

size_t proc_read_start(const char *path, char *buffer, size_t capacity) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  ssize_t count = descriptor < 0 ? 0 : read(descriptor, buffer, capacity - 1);
  size_t size = count > 0 ? (size_t)count : 0;
  if (descriptor >= 0)
    close(descriptor);
  buffer[size] = '\0';
  return size;
}

static long last_number(const char *line) {
  const char *tab = strrchr(line, '\t');
  return tab ? strtol(tab, NULL, 10) : 0;
}

// The kernel escapes newlines and backslashes there.
static void read_name(const char *text, struct thread_name *name) {
  for (size_t length = 0; *text && *text != '\n' && length + 1 < sizeof name->text; text++) {
    bool is_escape = *text == '\\' && text[1];
    text += is_escape;
    name->text[length++] = (char)(is_escape && *text == 'n' ? '\n' : *text);
  }
}

static void read_signals(const char *line, struct signal_sets *signals) {
  const char *value = line + strcspn(line, "\t");
  char *limit;
  if (starts_with(line, "SigPnd:") || starts_with(line, "ShdPnd:")) {
    signals->pending |= strtoull(value, NULL, 16);
  } else if (starts_with(line, "SigBlk:")) {
    signals->blocked = strtoull(value, NULL, 16);
  } else if (starts_with(line, "SigCgt:")) {
    signals->caught = strtoull(value, NULL, 16);
  } else if (starts_with(line, "SigIgn:")) {
    signals->ignored = strtoull(value, NULL, 16);
  } else if (starts_with(line, "SigQ:")) {
    long queued = strtol(value, &limit, 10);
    signals->room = *limit == '/' ? strtol(limit + 1, NULL, 10) - queued : 0;
  }
}

bool proc_read_status(pid_t tid, struct proc_status *status) {
  const struct arch *host = arch_for_machine(arch_host_machine());
  const char *shadow_key = host ? host->status_key : NULL;
  *status = (struct proc_status){.own_tid = tid, .shadow_stack = !shadow_key};
  FILE *file = fopen(proc_path(tid, "status").text, "re");
  if (!file)
    return false;
  AUTO_FREE char *line = NULL;
  for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
    if (starts_with(line, "Name:\t"))
      read_name(line + strlen("Name:\t"), &status->name);
    else if (starts_with(line, "State:\t"))
      status->state = line[strlen("State:\t")];
    else if (starts_with(line, "Tgid:"))
      status->process = (pid_t)last_number(line);
    else if (starts_with(line, "NSpid:"))
      status->own_tid = (pid_t)last_number(line);
    else if (starts_with(line, "TracerPid:"))
      status->tracer = (pid_t)last_number(line);
    else if (starts_with(line, "Uid:"))
      status->owner = (uid_t)last_number(line);
    else if (shadow_key && starts_with(line, shadow_key))
      status->shadow_stack = strstr(line, host->status_word) != NULL;
    else
      read_signals(line, &status->signals);
  }
  fclose(file);
  return status->state != '\0';
}

// The process's own stat would sum up all its threads. The name, in brackets, may hold any byte.
char proc_read_state(pid_t tid) {
  char text[128];
  proc_read_start(proc_path(tid, "task/%d/stat", tid).text, text, sizeof text);
  const char *end = strrchr(text, ')');
  return (char)(end && end[1] ? end[2] : 0);
}

int64_t proc_read_start_time(pid_t pid) {
  const int fields_after_name = 20;
  char text[1024];
  proc_read_start(proc_path(pid, "task/%d/stat", pid).text, text, sizeof text);
  const char *field = strrchr(text, ')');
  for (int i = 0; field && i < fields_after_name; i++)
    field = strchr(field + 1, ' ');
  struct timespec since_boot;
  if (!field || clock_gettime(CLOCK_BOOTTIME, &since_boot) != 0)
    return 0;
  return time(NULL) - since_boot.tv_sec + strtoll(field, NULL, 10) / sysconf(_SC_CLK_TCK) - 1;
}
