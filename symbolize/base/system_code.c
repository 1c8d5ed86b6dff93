#include "symbolize/base/system_code.h"

#include "symbolize/base/array.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

// The lists hold patterns for fnmatch.
#define IS_LISTED(text, list) is_listed(text, list, ARRAY_LENGTH(list))

static const char *const modules[] = {
    "?vdso?",        "ld-2.*",       "ld-linux*",     "libasan.so*",  "libc++.so*",
    "libc++abi.so*", "libc-2.*",     "libc.so*",      "libgcc_s.so*", "libm.so*",
    "libpthread*",   "libshstk.so*", "libstdc++.so*", "libubsan.so*",
};

// What the compiler builds into a program from the system's headers and static libraries.
static const char *const built_in_functions[] = {
    "_start",    "__assert_fail", "__clang_call_terminate",
    "__cxa_*",   "__gnu_cxx::*",  "__stack_chk_fail*",
    "_Unwind_*", "std::*",
};
static const char *const built_in_files[] = {"*/include/bits/*", "*/include/*/bits/*",
                                             "*/include/c++/*"};

static const char *const c_library_functions[] = {
    "__*",          "_IO_*",    "_dl_*",        "_int_*",        "abort",  "calloc",
    "cfree",        "clone",    "clone3",       "exit",          "free",   "gsignal",
    "kill",         "malloc*",  "memcpy",       "memmove",       "memset", "munmap_chunk",
    "pthread_kill", "raise",    "realloc",      "start_thread",  "strcpy", "strlen",
    "sysmalloc",    "tcache_*", "thread_start", "unlink_chunk*",
};

static bool is_listed(const char *text, const char *const *list, size_t count) {
  for (size_t i = 0; text && i < count; i++)
    if (fnmatch(list[i], text, 0) == 0)
      return true;
  return false;
}

struct file_name module_file_name(const char *path) {
  static const char deleted[] = " (deleted)";
  const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
  size_t length = strlen(name), suffix = sizeof deleted - 1;
  if (length > suffix && strcmp(name + length - suffix, deleted) == 0)
    length -= suffix;
  struct file_name result;
  snprintf(result.text, sizeof result.text, "%.*s", (int)length, name);
  return result;
}

bool module_is_system(const char *path) {
  return path && IS_LISTED(module_file_name(path).text, modules);
}

bool code_is_system(struct code_name name, bool is_static) {
  return module_is_system(name.module) || IS_LISTED(name.function, built_in_functions) ||
         IS_LISTED(name.file, built_in_files) ||
         (is_static && IS_LISTED(name.function, c_library_functions));
}
