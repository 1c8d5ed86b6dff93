/* Lists the modules from /proc. Each mapping of code is matched to a segment of its own file, so an
 * ELF file that is mapped only as data is not taken for a module. */
#include "runtime/lib/log/module.h"
#include "runtime/lib/sys/own_maps.h"
#include "runtime/lib/sys/system.h"

#define VDSO_NAME "linux-vdso.so.1"

struct scan {
  module_visitor *visit;
  void *argument;
  uintptr_t file_start; /* the latest mapping of a file's first page */
  uint64_t inode;       /* of that file */
  uintptr_t last_bias;  /* of the module visited last, whose code may be in several mappings */
  char path[MODULE_PATH_BYTES];
};

static bool find_bias(struct module *module, const struct maps_line *line) {
  Elf64_Phdr code;
  for (unsigned index = 0; shstk_elf_next_segment(&module->elf, &index, PT_LOAD, PF_X, &code);) {
    if (line->offset + kernel_page_bytes() > code.p_offset &&
        line->offset < code.p_offset + code.p_filesz) {
      module->elf.bias = line->start - line->offset + code.p_offset - code.p_vaddr;
      return true;
    }
  }
  return false;
}

/* Helpers for huge pages move code to anonymous memory, and leave it at its address. */
static bool find_bias_of_moved(struct module *module, const struct scan *scan, uintptr_t address) {
  Elf64_Phdr first;
  if (!shstk_elf_next_segment(&module->elf, &(unsigned){0}, PT_LOAD, 0, &first))
    return false;
  module->elf.bias = scan->file_start - (first.p_vaddr - first.p_offset);
  return shstk_module_holds_any(
      module, (void *[]){(void *)address, (char *)address + kernel_page_bytes() - 1}, 2);
}

static bool is_vdso(const struct maps_line *line) {
  static const char name[] = "[vdso]";
  return line->path_length == strlen(name) && memcmp(line->path, name, strlen(name)) == 0;
}

static int take_line(const struct maps_line *line, void *argument) {
  struct scan *scan = argument;
  bool vdso = is_vdso(line), anonymous = !line->inode && !vdso;
  if (!anonymous && line->offset == 0) {
    if (line->inode != scan->inode)
      scan->last_bias = UINTPTR_MAX;
    scan->file_start = line->start;
    scan->inode = line->inode;
    if (vdso)
      memcpy(scan->path, VDSO_NAME, sizeof VDSO_NAME);
    else
      shstk_maps_copy_path(line, scan->path, sizeof scan->path);
  }
  struct module module = {scan->path, {.source = ELF_IN_UNSURE_MEMORY}};
  Elf64_Ehdr header;
  if (!line->executable || (!anonymous && line->inode != scan->inode) ||
      shstk_elf_open(&module.elf, scan->file_start, &header) != ELF_HEADER_READ ||
      !(anonymous ? find_bias_of_moved(&module, scan, line->start) : find_bias(&module, line)) ||
      module.elf.bias == scan->last_bias)
    return 0;
  scan->last_bias = module.elf.bias;
  return scan->visit(&module, scan->argument);
}

int shstk_modules_scan(module_visitor *visit, void *argument) {
  char buffer[MAPS_FIELDS_BYTES + MODULE_PATH_BYTES];
  struct scan scan = {.visit = visit, .argument = argument, .last_bias = UINTPTR_MAX};
  return shstk_own_maps_visit(buffer, sizeof buffer, take_line, &scan);
}
