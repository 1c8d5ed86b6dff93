#include "coredump/target/proc.h"

#include "symbolize/base/array.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct proc_path proc_path(pid_t tid, const char *name) {
  struct proc_path path;
  snprintf(path.text, sizeof path.text, "/proc/%d/%s", tid, name);
  return path;
}

// Reads the start of a file, and ends it with a zero byte.
static size_t read_start(const char *path, char *buffer, size_t capacity) {
  FILE *file = fopen(path, "re");
  size_t size = file ? fread(buffer, 1, capacity - 1, file) : 0;
  if (file)
    fclose(file);
  buffer[size] = '\0';
  return size;
}

static long last_number(const char *line) {
  const char *tab = strrchr(line, '\t');
  return tab ? strtol(tab, NULL, 10) : 0;
}

static bool has_key(const char *line, const char *key) {
  return strncmp(line, key, strlen(key)) == 0;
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
    if (has_key(line, "State:\t"))
      status->state = line[strlen("State:\t")];
    else if (has_key(line, "Tgid:"))
      status->process = (pid_t)last_number(line);
    else if (has_key(line, "NSpid:"))
      status->own_tid = (pid_t)last_number(line);
    else if (has_key(line, "TracerPid:"))
      status->tracer = (pid_t)last_number(line);
    else if (has_key(line, "Uid:"))
      status->owner = (uid_t)last_number(line);
    else if (shadow_key && has_key(line, shadow_key))
      status->shadow_stack = strstr(line, host->status_word) != NULL;
  }
  fclose(file);
  return status->state != '\0';
}

bool proc_list_threads(pid_t pid, pid_t **tids, size_t *count, struct error *error) {
  *tids = NULL;
  *count = 0;
  DIR *folder = opendir(proc_path(pid, "task").text);
  if (!folder)
    return proc_explain_refusal(pid, errno, error);
  bool fine = true;
  for (const struct dirent *entry; fine && (entry = readdir(folder));) {
    pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
    if (tid <= 0)
      continue;
    pid_t *added = ARRAY_APPEND(*tids, *count);
    if (added)
      *added = tid;
    else
      fine = error_no_memory(error);
  }
  closedir(folder);
  return fine;
}

// The kernel escapes newlines in a path, and nothing else.
static void restore_newlines(char *path) {
  for (char *at = path; (at = strstr(at, "\\012")); at++) {
    *at = '\n';
    memmove(at + 1, at + 4, strlen(at + 4) + 1);
  }
}

// "start-end permissions offset device inode path"
static bool add_maps_line(char *line, struct target *target, struct error *error) {
  char *rest = line;
  struct range range = {.start = strtoull(rest, &rest, 16)};
  range.end = strtoull(rest + 1, &rest, 16);
  if (strlen(rest) < strlen(" rwxp "))
    return true;
  struct region region = {range, .writable = rest[2] == 'w', .executable = rest[3] == 'x'};
  uint64_t offset = strtoull(rest + strlen(" rwxp"), &rest, 16);
  char *path = rest + strcspn(rest, "/[");
  if (!target_add_region(target, region, error))
    return false;
  if (*path != '/')
    return true;
  path[strcspn(path, "\n")] = '\0';
  restore_newlines(path);
  return target_add_mapping(target, range, offset, path, error);
}

bool proc_read_maps(pid_t tid, struct target *target, struct error *error) {
  FILE *file = fopen(proc_path(tid, "maps").text, "re");
  return file ? proc_parse_maps(file, target, error) : proc_explain_refusal(tid, errno, error);
}

bool proc_parse_maps(FILE *file, struct target *target, struct error *error) {
  AUTO_FREE char *line = NULL;
  bool fine = true;
  for (size_t capacity = 0; fine && getline(&line, &capacity, file) > 0;)
    fine = add_maps_line(line, target, error);
  fclose(file);
  target_sort(target);
  return fine;
}

void proc_read_identity(pid_t tid, struct target *target) {
  char vector[1024];
  target_set_landmarks(target, vector,
                       read_start(proc_path(tid, "auxv").text, vector, sizeof vector));
  struct proc_status status;
  if (proc_read_status(tid, &status))
    target->process_id = status.process;
  char *command = target->command;
  size_t size = read_start(proc_path(tid, "cmdline").text, command, sizeof target->command);
  while (size && !command[size - 1])
    size--;
  for (size_t i = 0; i < size; i++)
    if (!command[i])
      command[i] = ' ';
}

bool proc_find_root(pid_t pid, struct proc_path *root) {
  struct stat ours, theirs;
  *root = proc_path(pid, "root");
  return stat("/proc/self/ns/mnt", &ours) == 0 &&
         stat(proc_path(pid, "ns/mnt").text, &theirs) == 0 && ours.st_ino != theirs.st_ino;
}

bool proc_explain_refusal(pid_t tid, int error_number, struct error *error) {
  struct proc_status status;
  if (!proc_read_status(tid, &status))
    return error_set(error, ERROR_ABSENT, "there is no such process; it may have ended");
  if (status.state == 'Z' || status.state == 'X')
    return error_set(error, ERROR_ABSENT, "it has ended, and is a zombie; look for its core");
  if (status.tracer)
    return error_set(error, ERROR_SYSTEM,
                     "it has another tracer, process %d; detach that one or, if it is GDB, use "
                     "\"info shstk-bt\" there",
                     status.tracer);
  if (status.process == getpid())
    return error_set(error, ERROR_UNSUPPORTED, "it is this very process; name another");

  bool root = geteuid() == 0;
  if (!root && status.owner != geteuid())
    return error_set(error, ERROR_SYSTEM,
                     "it belongs to another user (UID %u); run this as that user or as root",
                     status.owner);
  struct stat memory;
  if (!root && stat(proc_path(tid, "mem").text, &memory) == 0 && memory.st_uid != geteuid())
    return error_set(error, ERROR_SYSTEM,
                     "it is not dumpable, as after setuid or PR_SET_DUMPABLE; run this as root");

  char scope[8];
  read_start("/proc/sys/kernel/yama/ptrace_scope", scope, sizeof scope);
  if (scope[0] >= '3')
    return error_set(error, ERROR_SYSTEM,
                     "kernel.yama.ptrace_scope is 3, which forbids all tracing until the next "
                     "boot; take a core instead");
  if (scope[0] > '0')
    return error_set(error, ERROR_SYSTEM,
                     "kernel.yama.ptrace_scope is %c; run this as root with CAP_SYS_PTRACE, or "
                     "\"sysctl kernel.yama.ptrace_scope=0\"",
                     scope[0]);
  return error_set(error, ERROR_SYSTEM,
                   "cannot trace it: %s; it may be a kernel thread, or a container may lack "
                   "CAP_SYS_PTRACE",
                   strerror(error_number));
}
