#include "coredump/cli/whole_file.h"

#include "common/array.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
  PRIVATE_MODE = 0600 // as a core's
};

static bool check_replaceable(const char *path, int keep_fd, struct error *error) {
  struct stat existing, kept;
  if (stat(path, &existing) != 0)
    return true;
  if (fstat(keep_fd, &kept) == 0 && kept.st_dev == existing.st_dev &&
      kept.st_ino == existing.st_ino)
    return error_set(error, ERROR_UNSUPPORTED,
                     "%s is the input, which is never overwritten; give the copy another name",
                     path);
  if (!S_ISREG(existing.st_mode))
    return error_set(error, ERROR_UNSUPPORTED, "%s is not a regular file; give the copy a new name",
                     path);
  return true;
}

static bool fail_to_create(const struct whole_file *file, struct error *error) {
  return error_set(error, ERROR_SYSTEM, "cannot create %s: %s; choose another place for it",
                   file->path, strerror(errno));
}

bool whole_file_open(struct whole_file *file, const char *path, int keep_fd, struct error *error) {
  *file = (struct whole_file){.fd = -1, .path = path};
  if (!check_replaceable(path, keep_fd, error))
    return false;
  AUTO_FREE char *copy = strdup(path);
  if (!copy)
    return error_no_memory(error);
  const char *folder = dirname(copy);
  snprintf(file->temporary_path, sizeof file->temporary_path, "%s/.shstk-bt.%d", folder, getpid());
  // A file with no name vanishes even if this process is killed. Naming it takes /proc.
  if (access("/proc/self/fd", X_OK) == 0)
    file->fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, PRIVATE_MODE);
  if (file->fd < 0) {
    file->fd = open(file->temporary_path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, PRIVATE_MODE);
    file->has_name = file->fd >= 0;
  }
  return file->fd >= 0 || fail_to_create(file, error);
}

bool whole_file_publish(struct whole_file *file, struct error *error) {
  char self[32];
  snprintf(self, sizeof self, "/proc/self/fd/%d", file->fd);
  if (fsync(file->fd) != 0 ||
      (!file->has_name &&
       linkat(AT_FDCWD, self, AT_FDCWD, file->temporary_path, AT_SYMLINK_FOLLOW) != 0))
    return fail_to_create(file, error);
  file->has_name = rename(file->temporary_path, file->path) != 0;
  return !file->has_name || fail_to_create(file, error);
}

void whole_file_close(struct whole_file *file) {
  if (file->has_name)
    unlink(file->temporary_path);
  if (file->fd >= 0)
    close(file->fd);
}
