#include "symbolize/system_code.h"

#include "common/array.h"
#include "common/paths.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

// The lists hold patterns for fnmatch.
#define IS_LISTED(text, list) is_listed(text, list, ARRAY_LENGTH(list))

// Whole file names, without the version that may follow ".so".
static const char *const modules[] = {
    "[[]vdso]",
    "ld-2.[0-9]*.so",
    "ld-linux-aarch64.so",
    "ld-linux-x86-64.so",
    "ld-musl-*.so",
    "libc-2.[0-9]*.so",
    "libpthread-2.[0-9]*.so",
    "libasan.so",
    "libc++.so",
    "libc++abi.so",
    "libc.musl-*.so",
    "libc.so",
    "libgcc_s.so",
    "libm.so",
    "libpthread.so",
    "libshstk-musl.so",
    "libshstk.so",
    "libstdc++.so",
    "libubsan.so",
};

// What the compiler builds into a program from the system's headers and static libraries.
static const char *const built_in_functions[] = {
    "_start",       "__assert_fail",    "__clang_call_terminate", "__cxa_*",
    "__gnu_cxx::*", "__stack_chk_fail", "__stack_chk_fail_local", "_Unwind_*",
    "std::*",
};
static const char *const built_in_files[] = {"*/include/bits/*", "*/include/*/bits/*",
                                             "*/include/c++/*"};

// What a static link takes from the C library.
static const char *const c_library_functions[] = {
    "__assert_fail_base",
    "__chk_fail",
    "__fortify_fail",
    "__libc_*",
    "__pthread_kill_*",
    "_int_free",
    "_int_malloc",
    "_int_realloc",
    "abort",
    "calloc",
    "cfree",
    "clone",
    "clone3",
    "exit",
    "free",
    "gsignal",
    "kill",
    "malloc",
    "malloc_consolidate",
    "malloc_printerr",
    "memcpy",
    "memmove",
    "memset",
    "munmap_chunk",
    "pthread_kill",
    "raise",
    "realloc",
    "start_thread",
    "strcpy",
    "strlen",
    "sysmalloc",
    "tcache_get",
    "tcache_init",
    "tcache_put",
    "thread_start",
    "unlink_chunk",
};

// These names are reserved for the C library, but programs use them too. Distributions ship libc.a
// with no debug information, so a function that has a source file is taken for the program's.
static const char *const reserved_names[] = {"__*", "_IO_*", "_dl_*", "_int_*"};

// So is a function that has one of these names of musl's.
static const char *const musl_names[] = {
    "alloc_slot",      "enframe",    "get_meta", "get_nominal_size", "libc_start_main_stage2",
    "nontrivial_free", "printf_core"};

static bool is_listed(const char *text, const char *const *list, size_t count) {
  for (size_t i = 0; text && i < count; i++)
    if (fnmatch(list[i], text, 0) == 0)
      return true;
  return false;
}

struct file_name module_file_name(const char *path) {
  const char *name = basename(path);
  size_t length = strlen(name) - (path_is_deleted(name) ? strlen(PATH_DELETED) : 0);
  struct file_name result;
  snprintf(result.text, sizeof result.text, "%.*s", (int)length, name);
  return result;
}

static struct file_name without_version(const char *path) {
  struct file_name name = module_file_name(path);
  char *end = strstr(name.text, ".so.");
  if (end && !end[3 + strspn(end + 3, ".0123456789")])
    end[3] = '\0';
  return name;
}

bool module_is_system(const char *path) {
  return path && IS_LISTED(without_version(path).text, modules);
}

bool module_is_unwinder(const char *path) {
  static const char *const unwinders[] = {"libgcc_s.so", "libunwind.so"};
  return IS_LISTED(without_version(path).text, unwinders);
}

// The demangled name of a template starts with its return type, which says nothing of its owner.
static const char *without_return_type(const char *function) {
  const char *name = function;
  int depth = 0;
  for (const char *at = function; at && *at && (depth || *at != '('); at++) {
    if (!depth && strncmp(at, "operator", strlen("operator")) == 0)
      break;
    depth += (*at == '<') - (*at == '>');
    if (!depth && *at == ' ')
      name = at + 1;
  }
  return name;
}

bool code_is_system(struct code_name name, bool is_static) {
  return module_is_system(name.module) ||
         IS_LISTED(without_return_type(name.function), built_in_functions) ||
         IS_LISTED(name.file, built_in_files) ||
         (is_static && (IS_LISTED(name.function, c_library_functions) ||
                        (!name.file && (IS_LISTED(name.function, reserved_names) ||
                                        IS_LISTED(name.function, musl_names)))));
}
