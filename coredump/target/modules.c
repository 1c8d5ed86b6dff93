#include "coredump/target/modules.h"

#include "common/array.h"
#include "coredump/target/listed_modules.h"
#include "coredump/target/module_headers.h"
#include "coredump/target/module_list.h"
#include "coredump/target/runtime_notes.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
  COMPARED_BYTES = 128,
  MAX_PATCHED_BYTES = 8, // among those: breakpoints and probes
};

// The runtime's notes must be known before any frame is, so read the headers that memory lacks.
static void complete_from_files(struct modules *modules) {
  size_t opened = 0;
  ARRAY_FOR_EACH (module, modules->items, modules->count) {
    uint8_t first_byte;
    bool undumped = !target_read(modules->target, module->range.start, &first_byte, 1);
    if (undumped && !module->headers_are_elsewhere &&
        (module == modules_executable(modules) ||
         module_has_executable_region(module, modules->target)) &&
        opened++ < MAX_ELF_MODULES)
      module_file(modules, module);
  }
  // A thread may have been stopped in a hook. Other modules' notes can wait for their frames.
  ARRAY_FOR_EACH (thread, modules->target->threads, modules->target->thread_count) {
    struct module *module = modules_find(modules, thread->registers.value[REGISTER_PC]);
    if (module && (module->notes_need_file || module->notes_moved))
      module_file(modules, module);
  }
}

bool modules_open(struct modules *modules, struct target *target, struct symbolizer *symbolizer,
                  struct error *error) {
  *modules = (struct modules){.target = target, .symbolizer = symbolizer};
  if (!modules_list(modules, error))
    return false;
  if (target->is_minidump)
    listed_modules_describe(modules);
  struct module *executable = modules_executable(modules);
  if (executable && target->executable)
    executable->local_path = target->executable;
  complete_from_files(modules);
  runtime_find_registries(modules);
  return true;
}

void modules_close(struct modules *modules) {
  for (size_t i = 0; i < modules->count; i++)
    free(modules->items[i].segments);
  free(modules->items);
  tdestroy(modules->bindings, free);
}

struct module *modules_find(const struct modules *modules, uint64_t address) {
  struct module *module = RANGES_FIND(modules->items, modules->count, address);
  if (module && module->awaits_headers)
    listed_module_read_headers(modules, module);
  if (!module || module->is_vdso || target_mapping(modules->target, address))
    return module;
  // Helpers for huge pages put anonymous memory in the place of code.
  const Elf64_Phdr *segment = module_segment_at(module, address);
  return segment && (segment->p_flags & PF_X) && target_region(modules->target, address) ? module
                                                                                         : NULL;
}

struct module *modules_executable(const struct modules *modules) {
  const struct landmarks *landmarks = &modules->target->landmarks;
  return modules_find(modules, landmarks->entry ?: landmarks->program);
}

bool modules_have_runtime(const struct modules *modules) {
  ARRAY_FOR_EACH (module, modules->items, modules->count)
    if (module->registry)
      return true;
  return false;
}

bool modules_have_hooks(const struct modules *modules) {
  ARRAY_FOR_EACH (module, modules->items, modules->count)
    if (module->hook_count)
      return true;
  return false;
}

static void read_headers_from_file(struct modules *modules, struct module *module) {
  warnings_add(modules->target->warnings,
               "the core lacks the ELF headers of some files, so their builds cannot be checked "
               "and their names may be wrong; keep bit 4 of /proc/PID/coredump_filter set");
  const struct mapping *first = target_mapping(modules->target, module->range.start);
  if (first && !first->file_offset)
    module_read_headers(module, modules->target);
}

static void check_without_build_id(struct modules *modules, struct module *module) {
  struct warnings *warnings = modules->target->warnings;
  const struct mapping *first = target_mapping(modules->target, module->range.start);
  if (!module_matches_file(module, modules->target)) {
    module->file = NULL;
    warnings_add(warnings,
                 "no names for %s: the file is of another build (its ELF headers differ from those "
                 "in memory); supply the file that ran through %s",
                 module->path, symbolizer_remedies(modules->symbolizer)->sysroot);
  } else if (module->notes_need_file && sym_file_build_id(module->file)->size) {
    warnings_add(warnings,
                 "the core lacks the build ID of %s, as after patchelf, so only its ELF headers "
                 "were compared, and a slightly changed build would pass; set bit 2 of "
                 "/proc/PID/coredump_filter to have the ID dumped",
                 module->path);
  } else if (!module->is_vdso && !(first && first->inode)) { // a live process holds its own files
    warnings_add(
        warnings,
        "%s has no build ID, so only its layout was compared, and its names are wrong if it "
        "has been rebuilt since it ran; link it with -Wl,--build-id",
        module->path);
  }
}

struct sym_file *module_file(struct modules *modules, struct module *module) {
  if (module->file_sought)
    return module->file;
  module->file_sought = true;
  if (module->headers_are_elsewhere) {
    if (module->awaits_headers)
      listed_module_read_headers(modules, module);
    listed_module_warn(modules, module);
    return module->file;
  }
  if (modules->target->is_minidump && !module->segment_count)
    return NULL; // a file of data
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
    read_headers_from_file(modules, module);
    return module->file;
  }
  if (module->file && !module->build_id.size)
    check_without_build_id(modules, module);
  if (module->file && (module->notes_need_file || module->notes_moved))
    module_read_file_notes(module, modules->target);
  return module->file;
}

struct sym_file *module_file_quietly(struct modules *modules, struct module *module) {
  if (module->awaits_headers)
    listed_module_read_headers(modules, module);
  return module->headers_are_elsewhere ? module->file : module_file(modules, module);
}

// Whether memory that has taken the place of the module's code holds something else.
static bool was_rewritten(struct target *target, const struct module *module, uint64_t address) {
  const Elf64_Phdr *segment = module_segment_at(module, address);
  if (!segment)
    return true;
  uint8_t mapped[COMPARED_BYTES], stored[COMPARED_BYTES];
  uint64_t start = module->bias + segment->p_vaddr;
  struct range around = range_up_to(address - MIN(address - start, COMPARED_BYTES / 2),
                                    COMPARED_BYTES, start + segment->p_memsz);
  size_t size = range_size(around), differing = 0;
  if (!module->file || !sym_file_read(module->file, around.start - module->bias, stored, size) ||
      !target_read(target, around.start, mapped, size))
    return false;
  for (size_t i = 0; i < size; i++)
    differing += mapped[i] != stored[i];
  return differing > MAX_PATCHED_BYTES;
}

bool module_file_address(const struct modules *modules, const struct module *module,
                         uint64_t address, uint64_t *file_address) {
  const struct mapping *mapping = target_mapping(modules->target, address);
  *file_address = address - module->bias;
  if (module->is_vdso || module->has_made_up_headers)
    return module->segment_count != 0;
  if (!mapping || strcmp(mapping->path, module->path) != 0)
    return !was_rewritten(modules->target, module, address);
  if (module_agrees_with(module, mapping))
    return true;
  return module->file &&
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
  const Elf64_Phdr *segment = module_segment_at(module, address);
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
