// Paths on this machine and inside a sysroot. Each string comes from malloc, or is NULL.
#ifndef COMMON_PATHS_H
#define COMMON_PATHS_H

#include "common/error.h"

char *path_format(const char *format, ...) PRINTF_LIKE(1);

// Whether it ends in the words that the kernel appends to a file that has been unlinked.
#define PATH_DELETED " (deleted)"
bool path_is_deleted(const char *path);

// Without that ending.
char *path_without_deleted(const char *path);

// For display: without each "DIRECTORY/..", nor "." but at the start. It asks the file system
// nothing, so past a symbolic link the result may name another file.
char *path_shorten(const char *path);

// The path without symbolic links, "." or "..", as a process confined to `root` would resolve it.
// The root may be NULL, and is no part of the result. NULL, with errno set, if there is no such
// file.
char *path_resolve(const char *root, const char *path);

// The same with the root in front: a path that this process can open.
char *path_in_root(const char *root, const char *path);

// A descriptor for reading, or -1. Neither opens nor blocks on anything but a regular file. An
// error's message is a predicate for the path, such as "is missing".
int path_open_regular(const char *path, struct error *error);

// Fills in such an error from errno.
void path_explain_errno(struct error *error);

#endif
