#include "symbolize/system_code.h"

#include "common/array.h"
#include "common/paths.h"
#include "common/text.h"
#include "symbolize/qualified_name.h"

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
    "libclang_rt.*.so",
    "libhwasan.so",
    "liblsan.so",
    "libtsan.so",
    "libstd-????????????????.so",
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
    "_start",
    "__assert_fail",
    "__clang_call_terminate",
    "__cxa_*",
    "__cxxabiv1::*",
    "__gnu_cxx::*",
    "__gxx_personality_v0",
    "__stack_chk_fail",
    "__stack_chk_fail_local",
    "__wrap___gxx_personality_v0",
    "_Unwind_*",
    "std::*",
};
static const char *const built_in_files[] = {"*/include/bits/*", "*/include/*/bits/*",
                                             "*/include/c++/*"};

// The runtimes of the sanitizers and libFuzzer, which Clang links into the program. Where they have
// debug information, their source files tell them. A function with any other file is the program's.
static const char *const sanitizer_files[] = {"*/libsanitizer/*", "*/compiler-rt/lib/*"};
static const char *const sanitizer_functions[] = {
    "__asan[_:]*",
    "__hwasan[_:]*",
    "__lsan[_:]*",
    "__msan[_:]*",
    "__tsan[_:]*",
    "__ubsan[_:]*",
    "__sanitizer[_:]*",
    "__interception::*",
    "__interceptor_*",
    "___interceptor_*",
    "fuzzer::*",
    "asan_thread_start",
    "operator new",
    "operator new[[]]",
    "operator delete",
    "operator delete[[]]",
    // These do the work of an interceptor, or of a check for undefined behaviour.
    "MemcmpInterceptorCommon",
    "StrstrCheck",
    "StrtolFixAndCheck",
    "printf_common",
    "scanf_common",
    "read_iovec",
    "read_msghdr",
    "write_iovec",
    "write_msghdr",
    "wrapped_qsort*_compar",
    "wrapped_bsearch_compar",
    "handleTypeMismatchImpl",
    "handleOutOfBoundsImpl",
};

// The crates of Rust's own library, and the functions by which it panics and allocates.
static const char *const rust_paths[] = {
    "core::*",  "std::*",  "alloc::*",          "panic_abort::*", "panic_unwind::*", "__rustc::*",
    "__rust_*", "__rdl_*", "rust_begin_unwind", "rust_panic",     "rust_oom",
};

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

static bool has_extension(const char *file, const char *extension) {
  const char *dot = strrchr(file, '.');
  return dot && strcmp(dot, extension) == 0;
}

// A type with no path is a primitive one, or the parameter of a generic function.
static bool is_rust_library_type(const char *type) {
  type += strspn(type, "&*[(");
  for (const char *space;
       (space = type + strcspn(type, " :<>"))[0] == ' ' && !starts_with(space, " as ");)
    type = space + 1 + strspn(space + 1, "&*[("); // past mut, const or dyn
  return type[strcspn(type, " :<>")] != ':' || IS_LISTED(type, rust_paths);
}

// In "<Type as Trait>::method", the method is the program's if either the type or the trait is.
static bool is_rust_library_path(const char *path) {
  if (*path != '<')
    return IS_LISTED(path, rust_paths);
  int depth = 0;
  for (const char *at = path; *at; at++) {
    depth += (*at == '<') - (*at == '>' && at[-1] != '-');
    if (depth == 1 && starts_with(at, " as ") && !IS_LISTED(at + strlen(" as "), rust_paths))
      return false;
  }
  return is_rust_library_type(path + 1);
}

// C++ programs have namespaces called "core" too, but also parameter lists and other source files.
static bool is_rust_runtime(const struct qualified_name *name, const char *file) {
  if (name->has_parameters || (file && !has_extension(file, ".rs")))
    return false;
  return is_rust_library_path(name->text) || (file && starts_with(file, "/rust/deps/"));
}

static bool is_go_runtime(const struct qualified_name *name, const char *file) {
  return starts_with(name->text, "runtime.") &&
         (!file || has_extension(file, ".go") || has_extension(file, ".s"));
}

bool code_is_system(struct code_name code, bool is_static) {
  if (module_is_system(code.module) || IS_LISTED(code.file, built_in_files) ||
      IS_LISTED(code.file, sanitizer_files))
    return true;
  struct qualified_name name = qualified_name_parse(code.function);
  return IS_LISTED(name.text, built_in_functions) ||
         (!code.file && IS_LISTED(name.text, sanitizer_functions)) ||
         is_rust_runtime(&name, code.file) || is_go_runtime(&name, code.file) ||
         (is_static && (IS_LISTED(code.function, c_library_functions) ||
                        (!code.file && (IS_LISTED(code.function, reserved_names) ||
                                        IS_LISTED(code.function, musl_names)))));
}

// A name is also tried as it is, since the brackets and stars of C++ mean something to fnmatch.
static bool matches(const char *pattern, const char *text) {
  return text && *text && (strcmp(pattern, text) == 0 || fnmatch(pattern, text, 0) == 0);
}

bool code_matches(struct code_name code, const char *pattern) {
  return matches(pattern, qualified_name_parse(code.function).text) ||
         strings_equal(pattern, code.function) ||
         (code.module && (matches(pattern, module_file_name(code.module).text) ||
                          matches(pattern, without_version(code.module).text) ||
                          (strchr(pattern, '/') && matches(pattern, code.module))));
}
