// Telling a program's own code from that of the C library, the loader and the compiler's runtimes.
#ifndef SYMBOLIZE_SYSTEM_CODE_H
#define SYMBOLIZE_SYSTEM_CODE_H

#include <limits.h>
#include <stdbool.h>

// Each is NULL where unknown.
struct code_name {
  const char *function, *file, *module;
};

// The path may be NULL.
bool module_is_system(const char *path);

// Whether it is a library by which exceptions are thrown.
bool module_is_unwinder(const char *path);

// A static program has the C library in its own module, where only names can tell it apart.
bool code_is_system(struct code_name code, bool is_static);

// Whether a user's pattern, as for fnmatch, fits the function's qualified name or the module's file
// name, with or without its version. One with a slash may fit the module's path.
bool code_matches(struct code_name code, const char *pattern);

struct file_name {
  char text[NAME_MAX + 1];
};

// The last part of a module's path, without the " (deleted)" that an upgrade adds.
struct file_name module_file_name(const char *path);

#endif
