#include "coredump/target/module_list.h"

#include "common/array.h"
#include "common/paths.h"
#include "coredump/target/module_headers.h"
#include "coredump/target/unlisted_modules.h"

#include <stdlib.h>
#include <string.h>

enum {
  MAX_VDSO_BYTES = 1 << 20,
  MAX_MOVED_PIECES = 4,
};

// A mapping of a file's start opens a new module, unless it is a later segment that shares the
// first page of the file, as lld's do. Another copy of the file may follow directly, too.
static bool continues(const struct module *module, const struct mapping *mapping) {
  if (strcmp(module->path, mapping->path) != 0)
    return false;
  if (mapping->file_offset)
    return true;
  if (module->segment_count)
    return module_agrees_with(module, mapping);
  return module->range.end == mapping->range.start;
}

static void drop_modules_from(struct modules *modules, uint64_t address) {
  while (modules->count && modules->items[modules->count - 1].range.start >= address)
    free(modules->items[--modules->count].segments);
}

static bool is_later_segment(const struct target *target, const struct module *module,
                             const struct mapping *mapping) {
  return module_agrees_with(module, mapping) &&
         (module_segment_at(module, mapping->range.start) ||
          module_segment_at(module, mapping->range.start + target->page_size - 1));
}

// Code that was moved to huge pages may be listed as a file, such as "/anon_hugepage (deleted)".
// That parts the module's own mappings, and is no module itself.
static struct module *resume_module(struct modules *modules, const struct mapping *mapping) {
  for (size_t back = 2; back <= MAX_MOVED_PIECES + 1 && back <= modules->count; back++) {
    struct module *module = &modules->items[modules->count - back];
    if (strcmp(module->path, mapping->path) == 0 &&
        is_later_segment(modules->target, module, mapping)) {
      drop_modules_from(modules, module->range.end);
      return module;
    }
  }
  return NULL;
}

// Where the headers share a segment with the code, they were moved with it.
static bool find_moved_headers(struct module *module, struct target *target,
                               const struct mapping *mapping) {
  const struct region *region = target_region(target, mapping->range.start);
  for (size_t back = 0; region && region > target->regions && back < MAX_MOVED_PIECES; back++) {
    const struct mapping *other = target_mapping(target, (--region)->range.start);
    if (other && !path_is_deleted(other->path))
      return false;
    struct module found = {.range = {region->range.start, mapping->range.end},
                           .path = mapping->path};
    if (region->executable)
      module_read_headers(&found, target);
    if (is_later_segment(target, &found, mapping)) {
      *module = found;
      return true;
    }
    free(found.segments);
  }
  return false;
}

static struct module *start_module(struct modules *modules, const struct mapping *mapping,
                                   bool read_headers) {
  struct module started = {.range = mapping->range, .path = mapping->path};
  if (read_headers && !mapping->file_offset)
    module_read_headers(&started, modules->target);
  else if (read_headers && find_moved_headers(&started, modules->target, mapping))
    drop_modules_from(modules, started.range.start);
  struct module *module = ARRAY_APPEND(modules->items, modules->count);
  if (module)
    *module = started;
  else
    free(started.segments);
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
    if (module && !continues(module, mapping))
      module = resume_module(modules, mapping);
    if (module) {
      module->range.end = mapping->range.end;
    } else {
      module = start_module(modules, mapping, with_headers < MAX_ELF_MODULES);
      if (!module)
        return false;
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
  struct module *module = ARRAY_APPEND(modules->items, modules->count);
  if (!module)
    return false;
  *module = (struct module){.range = range_up_to(address, MAX_VDSO_BYTES, region->range.end),
                            .path = "[vdso]",
                            .is_vdso = true};
  module_read_headers(module, modules->target);
  return true;
}

bool modules_list(struct modules *modules, struct error *error) {
  if (!modules->target->mapping_count && !modules->target->is_minidump &&
      !unlisted_modules_map(modules->target, modules->symbolizer, error))
    return false;
  if (!add_mapped_files(modules) || !add_vdso(modules))
    return error_no_memory(error);
  RANGES_SORT(modules->items, modules->count);
  return true;
}
