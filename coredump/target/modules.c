#include "coredump/target/modules.h"

#include "coredump/target/module_headers.h"
#include "symbolize/base/array.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
  MAX_VDSO_BYTES = 1 << 20,
  MAX_ELF_MODULES = 1 << 14, // whose headers are read before a frame needs them
};

static const Elf64_Phdr *segment_at(const struct module *module, uint64_t address) {
  for (size_t i = 0; i < module->segment_count; i++) {
    const Elf64_Phdr *segment = &module->segments[i];
    if (segment->p_type == PT_LOAD && address - module->bias - segment->p_vaddr < segment->p_memsz)
      return segment;
  }
  return NULL;
}

static bool agrees_with_headers(const struct module *module, const struct mapping *mapping) {
  for (size_t i = 0; i < module->segment_count; i++) {
    const Elf64_Phdr *segment = &module->segments[i];
    if (segment->p_type == PT_LOAD && module->bias + segment->p_vaddr - segment->p_offset ==
                                          mapping->range.start - mapping->file_offset)
      return true;
  }
  return false;
}

// A mapping of a file's start opens a new module, unless it is a later segment that shares the
// first page of the file, as lld's do. Another copy of the file may follow directly, too.
static bool continues(const struct module *module, const struct mapping *mapping) {
  if (strcmp(module->path, mapping->path) != 0)
    return false;
  if (mapping->file_offset)
    return true;
  if (module->segment_count)
    return agrees_with_headers(module, mapping);
  return module->range.end == mapping->range.start;
}

static struct module *add_module(struct modules *modules, struct range range, const char *path) {
  struct module *module = ARRAY_APPEND(modules->items, modules->count);
  if (module)
    *module = (struct module){.range = range, .path = path};
  return module;
}

static bool add_mapped_files(struct modules *modules) {
  struct target *target = modules->target;
  struct module *module = NULL;
  size_t with_headers = 0;
  for (size_t i = 0; i < target->mapping_count; i++) {
    const struct mapping *mapping = &target->mappings[i];
    if (module && mapping->range.start < module->range.end)
      continue; // only in a corrupt list
    if (module && continues(module, mapping)) {
      module->range.end = mapping->range.end;
    } else {
      module = add_module(modules, mapping->range, mapping->path);
      if (!module)
        return false;
      if (!mapping->file_offset && with_headers < MAX_ELF_MODULES)
        module_read_headers(module, target);
      with_headers += module->segment_count != 0;
    }
    module->local_path = module->local_path ?: mapping->local_path;
  }
  return true;
}

static bool add_vdso(struct modules *modules) {
  uint64_t address = modules->target->landmarks.vdso;
  const struct region *region = target_region(modules->target, address);
  if (!address || !region || target_mapping(modules->target, address))
    return true;
  struct module *module =
      add_module(modules, range_up_to(address, MAX_VDSO_BYTES, region->range.end), "[vdso]");
  if (!module)
    return false;
  module->is_vdso = true;
  module_read_headers(module, modules->target);
  return true;
}

// Without a list of files, the auxiliary vector still leads to the executable's headers and name.
static bool map_executable(struct target *target, struct error *error) {
  char path[PATH_MAX] = "";
  for (size_t i = 0; i < sizeof path - 1; i++)
    if (!target_read(target, target->landmarks.program_name + i, &path[i], 1) || !path[i])
      break;
  struct module found = {.range.start = page_start(target->landmarks.program_headers)};
  if (path[0])
    module_read_headers(&found, target);
  AUTO_FREE Elf64_Phdr *segments = found.segments;
  ARRAY_FOR_EACH (segment, segments, found.segment_count) {
    uint64_t start = found.bias + segment->p_vaddr;
    struct range range = {page_start(start), start + segment->p_filesz};
    if (segment->p_type == PT_LOAD && range.start < range.end &&
        !target_add_mapping(target, range, page_start(segment->p_offset), path, error))
      return false;
  }
  target_sort(target);
  return true;
}

static bool has_executable_region(const struct target *target, const struct module *module) {
  const struct region *region = target_region(target, module->range.start);
  for (; region && region < target->regions + target->region_count; region++)
    if (region->range.start >= module->range.end || region->executable)
      return region->range.start < module->range.end;
  return false;
}

// The runtime's notes must be known before any frame is, so read the headers that memory lacks.
static void complete_from_files(struct modules *modules) {
  size_t opened = 0;
  ARRAY_FOR_EACH (module, modules->items, modules->count) {
    uint8_t first_byte;
    bool undumped = !target_read(modules->target, module->range.start, &first_byte, 1);
    if (undumped &&
        (module == modules_executable(modules) || has_executable_region(modules->target, module)) &&
        opened++ < MAX_ELF_MODULES)
      module_file(modules, module);
  }
}

bool modules_open(struct modules *modules, struct target *target, struct symbolizer *symbolizer,
                  struct error *error) {
  *modules = (struct modules){.target = target, .symbolizer = symbolizer};
  if (!target->mapping_count && !map_executable(target, error))
    return false;
  if (!add_mapped_files(modules) || !add_vdso(modules))
    return error_no_memory(error);
  RANGES_SORT(modules->items, modules->count);
  struct module *executable = modules_executable(modules);
  if (executable && target->executable)
    executable->local_path = target->executable;
  complete_from_files(modules);
  return true;
}

void modules_close(struct modules *modules) {
  for (size_t i = 0; i < modules->count; i++)
    free(modules->items[i].segments);
  free(modules->items);
}

struct module *modules_find(const struct modules *modules, uint64_t address) {
  struct module *module = RANGES_FIND(modules->items, modules->count, address);
  return module && (module->is_vdso || target_mapping(modules->target, address)) ? module : NULL;
}

struct module *modules_executable(const struct modules *modules) {
  return modules_find(modules, modules->target->landmarks.entry);
}

struct sym_file *module_file(struct modules *modules, struct module *module) {
  if (module->file_sought)
    return module->file;
  module->file_sought = true;
  struct sym_request request = {
      .path = module->path, .local_path = module->local_path, .build_id = module->build_id};
  AUTO_FREE void *image = NULL;
  if (module->is_vdso) {
    request.image_size = range_size(module->range);
    request.image = image = malloc(request.image_size);
    if (!image || !target_read(modules->target, module->range.start, image, request.image_size))
      return NULL;
  }
  module->file = sym_file_open(modules->symbolizer, &request);
  if (module->file && !module->segment_count) {
    warnings_add(modules->target->warnings,
                 "the core lacks the ELF headers of some files, so their builds cannot be checked "
                 "and their names may be wrong; keep bit 4 of /proc/PID/coredump_filter set");
    const struct mapping *first = target_mapping(modules->target, module->range.start);
    if (first && !first->file_offset)
      module_read_headers(module, modules->target);
  }
  return module->file;
}

bool module_file_address(const struct modules *modules, const struct module *module,
                         uint64_t address, uint64_t *file_address) {
  const struct mapping *mapping = target_mapping(modules->target, address);
  *file_address = address - module->bias;
  if (module->segment_count && (!mapping || agrees_with_headers(module, mapping)))
    return true;
  return mapping && module->file &&
         sym_file_address(module->file, address - mapping->range.start + mapping->file_offset,
                          file_address);
}

enum hook module_hook_at(const struct module *module, uint64_t address) {
  for (size_t i = 0; module && i < module->hook_count; i++) {
    if (range_holds(module->hooks[i].entry, address))
      return HOOK_ENTRY;
    if (range_holds(module->hooks[i].exit, address))
      return HOOK_EXIT;
  }
  return HOOK_NONE;
}

bool modules_hold_code(const struct modules *modules, uint64_t address) {
  const struct region *region = target_region(modules->target, address);
  if (region)
    return region->executable;
  const struct module *module = modules_find(modules, address);
  if (!module || !module->segment_count)
    return module != NULL;
  const Elf64_Phdr *segment = segment_at(module, address);
  return segment && (segment->p_flags & PF_X);
}

// The file comes first because a debugger's breakpoints are in memory.
bool modules_read_code(struct modules *modules, uint64_t address, void *buffer, size_t size) {
  struct module *module = modules_find(modules, address);
  struct sym_file *file = module ? module_file(modules, module) : NULL;
  uint64_t file_address;
  if (file && module_file_address(modules, module, address, &file_address) &&
      sym_file_read(file, file_address, buffer, size))
    return true;
  return target_read(modules->target, address, buffer, size);
}
