#include "common/paths.h"

#include "common/array.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
  MAX_LINKS = 40 // as in the kernel
};

char *path_format(const char *format, ...) {
  char *path = NULL;
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(&path, format, arguments);
  va_end(arguments);
  return length < 0 ? NULL : path;
}

bool path_is_deleted(const char *path) {
  size_t length = strlen(path);
  return length > strlen(PATH_DELETED) &&
         strcmp(path + length - strlen(PATH_DELETED), PATH_DELETED) == 0;
}

char *path_without_deleted(const char *path) {
  return strndup(path, strlen(path) - (path_is_deleted(path) ? strlen(PATH_DELETED) : 0));
}

// The length of a path without its last directory, or SIZE_MAX if ".." cannot undo that.
static size_t parent_length(const char *path, size_t length) {
  size_t start = length ? length - 1 : 0;
  while (start && path[start - 1] != '/')
    start--;
  bool only_dots =
      strspn(path + start, ".") + 1 >= length - start && length - start <= strlen("../");
  return only_dots ? SIZE_MAX : start;
}

char *path_shorten(const char *path) {
  char *result = calloc(strlen(path) + 1, 1);
  size_t length = 0;
  for (const char *next; result && *path; path = next) {
    next = path + strcspn(path, "/");
    next += *next == '/';
    size_t size = (size_t)(next - path);
    if (strncmp(path, "../", strlen("../")) == 0 && parent_length(result, length) != SIZE_MAX)
      length = parent_length(result, length);
    else if (!length || (strncmp(path, "./", strlen("./")) != 0 && *path != '/'))
      length = (size_t)((char *)mempcpy(result + length, path, size) - result);
    result[length] = '\0';
  }
  return result;
}

// Written out because openat2's RESOLVE_IN_ROOT is missing from older kernels and barred in many
// containers, and gives no path to look for neighbours of.
struct resolution {
  char done[PATH_MAX]; // the root, then the components that are known not to be links
  size_t root_length;
  size_t length;
  char *pending; // from malloc
  const char *next;
  unsigned links;
};

static bool fail(int number) {
  errno = number;
  return false;
}

static void go_up(struct resolution *state) {
  while (state->length > state->root_length && state->done[--state->length] != '/')
    continue;
}

static bool go_down(struct resolution *state, const char *name, size_t length) {
  size_t room = sizeof state->done - state->length;
  if (length + 2 > room)
    return fail(ENAMETOOLONG);
  snprintf(state->done + state->length, room, "/%.*s", (int)length, name);
  char target[PATH_MAX];
  ssize_t size = readlink(state->done, target, sizeof target);
  if (size <= 0) {
    state->length += 1 + length;
    return size < 0 && errno == EINVAL; // it exists, and is no link
  }
  if (++state->links > MAX_LINKS)
    return fail(ELOOP);
  if (target[0] == '/')
    state->length = state->root_length;
  char *pending = path_format("%.*s%s", (int)size, target, state->next);
  free(state->pending);
  state->next = state->pending = pending;
  return pending != NULL;
}

static bool resolve_components(struct resolution *state) {
  while (*(state->next += strspn(state->next, "/"))) {
    const char *name = state->next;
    size_t length = strcspn(name, "/");
    state->next += length;
    if (length == 2 && name[0] == '.' && name[1] == '.')
      go_up(state);
    else if ((length != 1 || name[0] != '.') && !go_down(state, name, length))
      return false;
  }
  return true;
}

char *path_resolve(const char *root, const char *path) {
  if (!root)
    return realpath(path, NULL);
  struct resolution state = {.root_length = strlen(root), .length = strlen(root), .next = path};
  if (state.length >= sizeof state.done) {
    errno = ENAMETOOLONG;
    return NULL;
  }
  memcpy(state.done, root, state.length);
  bool resolved = resolve_components(&state);
  free(state.pending);
  if (!resolved)
    return NULL;
  return strndup(state.done + state.root_length, state.length - state.root_length);
}

char *path_in_root(const char *root, const char *path) {
  AUTO_FREE char *resolved = path_resolve(root, path);
  return resolved ? path_format("%s%s", root, resolved) : NULL;
}

void path_explain_errno(struct error *error) {
  if (errno == ENOENT || errno == ENOTDIR)
    error_record(error, ERROR_ABSENT, "is missing");
  else
    error_record(error, ERROR_SYSTEM, "cannot be read (%m)");
}

// Looks before it opens, because merely opening a device can have an effect.
int path_open_regular(const char *path, struct error *error) {
  struct stat status;
  bool exists = stat(path, &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    error_record(error, ERROR_UNSUPPORTED, "is %snot a regular file",
                 S_ISDIR(status.st_mode) ? "a directory, " : "");
    return -1;
  }
  int descriptor = exists ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
  if (descriptor < 0)
    path_explain_errno(error);
  return descriptor;
}
