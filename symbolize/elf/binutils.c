#include "symbolize/elf/binutils.h"

#if WITH_BFD

#include "symbolize/base/array.h"

#define PACKAGE "shstk" // bfd.h insists
#include <bfd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

// The options are those of libiberty's demangle.h, which not every distribution installs.
enum {
  DEMANGLE_PARAMETERS = 1 << 0,
  DEMANGLE_QUALIFIERS = 1 << 1,
  DEMANGLE_LONG_NAMES = 1 << 18, // else it gives up past 1,024 bytes, which templates often reach
  MAX_MANGLED_LENGTH = 8192,     // the demangler's use of the stack grows with the name
};

char *binutils_demangle(const char *name) {
  if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R') || strlen(name) > MAX_MANGLED_LENGTH)
    return NULL;
  return bfd_demangle(NULL, name, DEMANGLE_PARAMETERS | DEMANGLE_QUALIFIERS | DEMANGLE_LONG_NAMES);
}

static void *open_contents(bfd *file, void *contents) {
  (void)file;
  return contents;
}

static file_ptr read_contents(bfd *file, void *contents, void *buffer, file_ptr size,
                              file_ptr offset) {
  (void)file;
  struct span rest = span_from(*(struct span *)contents, (uint64_t)offset);
  size_t count = (size_t)size < rest.size ? (size_t)size : rest.size;
  if (count)
    memcpy(buffer, rest.bytes, count);
  return (file_ptr)count;
}

static int stat_contents(bfd *file, void *contents, struct stat *status) {
  (void)file;
  *status = (struct stat){.st_size = (off_t)((struct span *)contents)->size};
  return 0;
}

static void ignore_error(const char *format, va_list arguments) {
  (void)format;
  (void)arguments;
}

// In binutils 2.40 this check prints its warnings whatever the error handler, with the file's own
// bytes in them. glibc lets stderr be assigned. The sink stays open: another thread may hold it.
static bool check_format_quietly(bfd *file) {
  static FILE *sink;
  sink = sink ?: fopen("/dev/null", "we");
  if (!sink)
    return false;
  FILE *real = stderr;
  stderr = sink;
  bool is_object = bfd_check_format(file, bfd_object);
  stderr = real;
  return is_object;
}

static void visit_synthetic_symbols(bfd *file, stub_visitor *visit, void *context) {
  long size = bfd_get_dynamic_symtab_upper_bound(file);
  AUTO_FREE asymbol **dynamic = size > 0 ? malloc((size_t)size) : NULL;
  long dynamic_count = dynamic ? bfd_canonicalize_dynamic_symtab(file, dynamic) : 0;
  if (dynamic_count <= 0)
    return;
  AUTO_FREE asymbol *stubs = NULL;
  long count = bfd_get_synthetic_symtab(file, 0, NULL, dynamic_count, dynamic, &stubs);
  for (long i = 0; i < count; i++)
    visit(context, bfd_asymbol_name(&stubs[i]), bfd_asymbol_value(&stubs[i]));
}

void binutils_visit_stubs(const struct binary *binary, stub_visitor *visit, void *context) {
  static bool initialized;
  if (!initialized)
    bfd_init();
  initialized = true;
  bfd_error_handler_type handler = bfd_set_error_handler(ignore_error);
  struct span contents = binary->contents;
  bfd *file = bfd_openr_iovec(binary->path, NULL, open_contents, &contents, read_contents, NULL,
                              stat_contents);
  if (file && check_format_quietly(file))
    visit_synthetic_symbols(file, visit, context);
  if (file)
    bfd_close(file);
  bfd_set_error_handler(handler);
}

#else

char *binutils_demangle(const char *name) {
  (void)name;
  return NULL;
}

void binutils_visit_stubs(const struct binary *binary, stub_visitor *visit, void *context) {
  (void)binary;
  (void)visit;
  (void)context;
}

#endif
