#include "coredump/target/proc_paths.h"

#include "common/array.h"
#include "common/paths.h"
#include "coredump/target/proc_files.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool has_own_mounts(pid_t pid) {
  struct stat ours, theirs;
  return stat("/proc/self/ns/mnt", &ours) == 0 &&
         stat(proc_path(pid, "ns/mnt").text, &theirs) == 0 && ours.st_ino != theirs.st_ino;
}

// The kernel writes the paths of another mount namespace from that namespace's top, even for a
// process that has called chroot. It writes the link to the process's root likewise, so that tells
// how far up the top is.
bool proc_find_root(pid_t pid, struct proc_root *root) {
  if (!has_own_mounts(pid))
    return false;
  char jail[PATH_MAX];
  char *end = stpcpy(root->text, proc_path(pid, "root").text);
  ssize_t length = readlink(root->text, jail, sizeof jail);
  for (ssize_t i = 0; i + 1 < length && end + sizeof "/.." <= root->text + sizeof root->text; i++)
    if (jail[i] == '/')
      end = stpcpy(end, "/..");
  return true;
}

struct open_file {
  uint64_t inode;
  int descriptor;
  char *path;
};

// Those that a process has open and that have no name.
struct open_files {
  bool are_listed;
  struct open_file *items;
  size_t count;
};

static void list_open_files(pid_t tid, struct open_files *files) {
  files->are_listed = true;
  DIR *folder = opendir(proc_path(tid, "fd").text);
  if (!folder)
    return;
  for (const struct dirent *entry; (entry = readdir(folder));) {
    char path[PATH_MAX] = "";
    struct stat status;
    if (readlinkat(dirfd(folder), entry->d_name, path, sizeof path - 1) <= 0 ||
        !path_is_deleted(path) || fstatat(dirfd(folder), entry->d_name, &status, 0) != 0)
      continue;
    struct open_file *added = ARRAY_APPEND(files->items, files->count);
    if (added)
      *added =
          (struct open_file){status.st_ino, (int)strtol(entry->d_name, NULL, 10), strdup(path)};
  }
  closedir(folder);
}

static const struct open_file *find_open_file(pid_t tid, struct open_files *files,
                                              const struct mapping *mapping) {
  if (!files->are_listed)
    list_open_files(tid, files);
  ARRAY_FOR_EACH (file, files->items, files->count)
    if (file->inode == mapping->inode && file->path && strcmp(file->path, mapping->path) == 0)
      return file;
  return NULL;
}

// Only root may follow the links in map_files, so the other links serve where that fails.
static struct proc_path find_link(pid_t tid, const struct mapping *mapping, bool is_program,
                                  struct open_files *files) {
  if (is_program)
    return proc_path(tid, "exe");
  struct proc_path link =
      proc_path(tid, "map_files/%" PRIx64 "-%" PRIx64, mapping->range.start, mapping->range.end);
  bool is_barred = !mapping->file_offset && access(link.text, R_OK) != 0;
  const struct open_file *file = is_barred ? find_open_file(tid, files, mapping) : NULL;
  return file ? proc_path(tid, "fd/%d", file->descriptor) : link;
}

bool proc_find_deleted_files(pid_t tid, struct target *target, struct error *error) {
  const struct mapping *program = target_mapping(target, target->landmarks.entry)
                                      ?: target_mapping(target, target->landmarks.program_headers);
  struct open_files files = {0};
  bool fine = true;
  for (size_t i = 0; fine && i < target->mapping_count; i++) {
    struct mapping *mapping = &target->mappings[i];
    bool is_program =
        program && mapping->inode == program->inode && strcmp(mapping->path, program->path) == 0;
    if (path_is_deleted(mapping->path))
      fine =
          mapping_set_local_path(mapping, find_link(tid, mapping, is_program, &files).text, error);
  }
  ARRAY_FOR_EACH (file, files.items, files.count)
    free(file->path);
  free(files.items);
  return fine;
}
