/* Lists the modules from /proc. Each mapping of code is matched to a segment of its own file, so an
 * ELF file that is mapped only as data is not taken for a module. */
#include <errno.h>
#include <fcntl.h>

#include "runtime/log/module.h"
#include "runtime/system.h"

struct line {
  uintptr_t start;
  bool executable;
  uint64_t offset;
  uint64_t inode;
  char *path;
};

struct scan {
  module_visitor *visit;
  void *argument;
  uintptr_t file_start; /* the latest mapping of a file's first page */
  uint64_t inode;       /* of that file */
  uintptr_t last_bias;  /* of the module visited last, whose code may be in several mappings */
  char path[MODULE_PATH_BYTES];
};

static uint64_t take_number(char **cursor, unsigned base) {
  uint64_t number = 0;
  for (char c; (c = **cursor) && ((c >= '0' && c <= '9') || (c >= 'a' && c <= 'f')); ++*cursor)
    number = number * base + (uint64_t)(c <= '9' ? c - '0' : c - 'a' + 10);
  return number;
}

static char *next_field(char *cursor) {
  cursor += strcspn(cursor, " ");
  return cursor + strspn(cursor, " ");
}

/* The kernel writes a newline in a path as \012. */
static void restore_newlines(char *path) {
  static const char escape[] = "\\012";
  for (char *at = path; (at = strstr(at, escape));) {
    char *rest = at + strlen(escape);
    *at++ = '\n';
    memmove(at, rest, strlen(rest) + 1);
  }
}

/* start-end permissions offset device inode path */
static struct line parse(char *cursor) {
  struct line line = {.start = take_number(&cursor, 16)};
  cursor = next_field(cursor);
  line.executable = memchr(cursor, 'x', strcspn(cursor, " ")) != NULL;
  cursor = next_field(cursor);
  line.offset = take_number(&cursor, 16);
  cursor = next_field(next_field(cursor));
  line.inode = take_number(&cursor, 10);
  line.path = next_field(cursor);
  restore_newlines(line.path);
  return line;
}

static bool find_bias(struct module *module, const struct line *line) {
  Elf64_Phdr code;
  for (unsigned index = 0; shstk_module_next_header(module, &index, PT_LOAD, PF_X, &code);) {
    if (line->offset + PAGE_BYTES > code.p_offset && line->offset < code.p_offset + code.p_filesz) {
      module->bias = line->start - line->offset + code.p_offset - code.p_vaddr;
      return true;
    }
  }
  return false;
}

/* Helpers for huge pages move code to anonymous memory, and leave it at its address. */
static bool find_bias_of_moved(struct module *module, const struct scan *scan, uintptr_t address) {
  Elf64_Phdr first;
  if (!shstk_module_next_header(module, &(unsigned){0}, PT_LOAD, 0, &first))
    return false;
  module->bias = scan->file_start - (first.p_vaddr - first.p_offset);
  return shstk_module_holds_any(module,
                                (void *[]){(void *)address, (char *)address + PAGE_BYTES - 1}, 2);
}

static int take_line(struct scan *scan, char *text) {
  struct line line = parse(text);
  bool vdso = strcmp(line.path, "[vdso]") == 0, anonymous = !line.inode && !vdso;
  if (!anonymous && line.offset == 0) {
    if (line.inode != scan->inode)
      scan->last_bias = UINTPTR_MAX;
    scan->file_start = line.start;
    scan->inode = line.inode;
    *stpncpy(scan->path, vdso ? "linux-vdso.so.1" : line.path, sizeof scan->path - 1) = '\0';
  }
  struct module module = {.path = scan->path};
  if (!line.executable || (!anonymous && line.inode != scan->inode) ||
      !shstk_module_open(&module, scan->file_start) ||
      !(anonymous ? find_bias_of_moved(&module, scan, line.start) : find_bias(&module, &line)) ||
      module.bias == scan->last_bias)
    return 0;
  scan->last_bias = module.bias;
  return scan->visit(&module, scan->argument);
}

static int take_lines(struct scan *scan, long descriptor) {
  char chunk[512] = {0}, line[MODULE_PATH_BYTES + 128];
  size_t length = 0;
  for (long count; (count = SYSCALL(SYS_read, descriptor, chunk, sizeof chunk));) {
    if (count < 0 && count != -EINTR)
      return (int)count;
    for (long i = 0; i < count; i++) {
      if (chunk[i] != '\n') {
        line[length] = chunk[i];
        length += length < sizeof line - 1;
        continue;
      }
      line[length] = '\0';
      length = 0;
      int result = take_line(scan, line);
      if (result)
        return result;
    }
  }
  return 0;
}

int shstk_modules_scan(module_visitor *visit, void *argument) {
  long descriptor = SYSCALL(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    return (int)descriptor;
  struct scan scan = {.visit = visit, .argument = argument, .last_bias = UINTPTR_MAX};
  int result = take_lines(&scan, descriptor);
  SYSCALL(SYS_close, descriptor);
  return result;
}
