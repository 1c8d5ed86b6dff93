#include "coredump/target/proc.h"

#include "common/array.h"
#include "common/maps.h"
#include "coredump/target/attach_error.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

bool proc_list_threads(pid_t pid, pid_t **tids, size_t *count, struct error *error) {
  *tids = NULL;
  *count = 0;
  DIR *folder = opendir(proc_path(pid, "task").text);
  if (!folder)
    return attach_explain_error(pid, errno, error);
  bool fine = true;
  for (const struct dirent *entry; fine && (entry = readdir(folder));) {
    pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
    fine = tid <= 0 || ARRAY_PUSH(*tids, *count, tid) || error_no_memory(error);
  }
  closedir(folder);
  return fine;
}

static bool add_maps_line(char *text, struct target *target, struct error *error) {
  struct maps_line line;
  if (!shstk_maps_parse(text, strlen(text), &line))
    return true;
  struct range range = {line.start, line.end};
  if (!target_add_region(target, (struct region){range, line.writable, line.executable}, error))
    return false;
  if (!line.path_length || line.path[0] != '/')
    return true;
  shstk_maps_copy_path(&line, text, line.path_length + 1);
  if (!target_add_mapping(target, range, line.offset, text, error))
    return false;
  target->mappings[target->mapping_count - 1].inode = line.inode;
  return true;
}

bool proc_read_maps(pid_t tid, struct target *target, struct error *error) {
  FILE *file = fopen(proc_path(tid, "maps").text, "re");
  return file ? proc_parse_maps(file, target, error) : attach_explain_error(tid, errno, error);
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

uint64_t proc_read_main_stack(pid_t tid) {
  Elf64_auxv_t vector[64];
  size_t size = proc_read_start(proc_path(tid, "auxv").text, (char *)vector, sizeof vector);
  for (size_t i = 0; i < size / sizeof *vector; i++)
    if (vector[i].a_type == AT_RANDOM)
      return vector[i].a_un.a_val;
  return 0;
}

void proc_read_identity(pid_t tid, struct target *target) {
  char vector[1024];
  target_set_landmarks(target, vector,
                       proc_read_start(proc_path(tid, "auxv").text, vector, sizeof vector));
  struct proc_status status;
  if (proc_read_status(tid, &status)) {
    target->process_id = status.process;
    target->local_tid = tid;
    target->owner = status.owner;
  }
  target->time = time(NULL);
  char command[sizeof target->command];
  target_set_command(target, command,
                     proc_read_start(proc_path(tid, "cmdline").text, command, sizeof command));
}
