#include "coredump/target/listed_modules.h"

#include "common/array.h"
#include "coredump/target/module_headers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>

static bool is_executable(const struct modules *modules, const struct module *module) {
  const struct landmarks *landmarks = &modules->target->landmarks;
  return range_holds(module->range, landmarks->entry ?: landmarks->program);
}

// A dump from this machine, or from one with the same kernel, had the vDSO that this process has.
static void offer_own_vdso(struct sym_request *request) {
  const Elf64_Ehdr *own = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
  size_t size = own ? own->e_shoff + own->e_shnum * sizeof(Elf64_Shdr) : 0;
  if (size && request->build_id.size &&
      memmem(own, size, request->build_id.bytes, request->build_id.size)) {
    request->image = own;
    request->image_size = size;
  }
}

static struct sym_file *open_file(const struct modules *modules, const struct module *module) {
  const struct target *target = modules->target;
  const struct mapping *program = target_mapping(target, target->landmarks.program);
  const char *program_path = program ? program->path : "";
  struct sym_request request = {.path = module->path,
                                .local_path = module->local_path,
                                .neighbour = target->executable ?: program_path,
                                .id_may_be_digest = true};
  if (module->listed)
    request.build_id = module->listed->build_id;
  if (module->is_vdso)
    offer_own_vdso(&request);
  return sym_file_open(modules->symbolizer, &request);
}

static uint64_t end_of_segments(const struct module *module) {
  uint64_t end = 0;
  ARRAY_FOR_EACH (segment, module->segments, module->segment_count)
    if (segment->p_type == PT_LOAD)
      end = MAX(end, module->bias + segment->p_vaddr + segment->p_memsz);
  return end;
}

// With no build ID to go by, this compares the little that the dump says of the file.
static bool fits_dump(const struct modules *modules, const struct module *module,
                      const Elf64_Ehdr *header) {
  const struct target *target = modules->target;
  const struct listed_module *listed = module->listed;
  if (header->e_machine != target->arch->machine)
    return false;
  if (listed && listed->build_id.size && sym_file_build_id(module->file)->size)
    return true;
  if (listed && listed->has_whole_size && listed->range.end != end_of_segments(module))
    return false;
  return !range_holds(module->range, target->landmarks.entry) ||
         target->landmarks.entry == module->bias + header->e_entry;
}

static void forget_headers(struct module *module) {
  free(module->segments);
  module->segments = NULL;
  module->segment_count = module->hook_count = module->registry = 0;
  module->notes_need_file = module->notes_moved = false;
}

// With no file, frames can still be given as offsets. Linux loads a module below 4 GiB only at the
// address that it was linked for, and any other is taken to have been linked for address 0.
static void make_up_headers(struct module *module) {
  Elf64_Phdr *whole = malloc(sizeof *whole);
  if (!whole)
    return;
  module->bias = module->range.start > UINT32_MAX ? module->range.start : 0;
  *whole = (Elf64_Phdr){.p_type = PT_LOAD,
                        .p_flags = PF_R | PF_X,
                        .p_vaddr = module->range.start - module->bias,
                        .p_memsz = range_size(module->range)};
  module->segments = whole;
  module->segment_count = 1;
  module->has_made_up_headers = true;
}

static void read_from_file(const struct modules *modules, struct module *module) {
  struct target *target = modules->target;
  Elf64_Ehdr header = {0};
  module_read_headers(module, target);
  sym_file_read_at_offset(module->file, 0, &header, sizeof header);
  if (!module->segment_count)
    return;
  if (!fits_dump(modules, module, &header)) {
    forget_headers(module);
    module->file = NULL;
    module->file_is_refused = true;
  } else if (is_executable(modules, module) && !target->landmarks.entry &&
             range_holds(module->range, module->bias + header.e_entry)) {
    target->landmarks.entry = module->bias + header.e_entry;
  }
}

void listed_module_read_headers(const struct modules *modules, struct module *module) {
  module->awaits_headers = false;
  symbolizer_set_warnings(modules->symbolizer, NULL);
  module->file = open_file(modules, module);
  symbolizer_set_warnings(modules->symbolizer, modules->target->warnings);
  const struct mapping *first = target_mapping(modules->target, module->range.start);
  if (module->file && !(first && first->file_offset))
    read_from_file(modules, module);
  if (!module->segment_count && module->listed && module->listed->build_id.size) {
    make_up_headers(module);
    module->build_id = module->listed->build_id;
  }
}

void listed_module_warn(const struct modules *modules, const struct module *module) {
  struct warnings *warnings = modules->target->warnings;
  open_file(modules, module); // the symbolizer repeats what it had to say
  if (module->file_is_refused)
    warnings_add(warnings,
                 "no names for %s: the file is of another build (its layout does not fit the "
                 "minidump); supply the file that ran through %s",
                 module->path, symbolizer_remedies(modules->symbolizer)->sysroot);
  else if (module->file && !(module->listed && module->listed->build_id.size &&
                             sym_file_build_id(module->file)->size))
    warnings_add(warnings,
                 "the minidump has no build ID for %s, so its names are wrong if it has been "
                 "rebuilt since it ran; link it with -Wl,--build-id",
                 module->path);
}

// A writer's size may end before the module does. Only its file can then tell how far that goes.
static void extend(struct modules *modules, struct module *module) {
  listed_module_read_headers(modules, module);
  struct mapping *mapping = target_mapping(modules->target, module->range.start);
  uint64_t limit =
      module + 1 < modules->items + modules->count ? module[1].range.start : UINT64_MAX;
  if (mapping && mapping->range.end == module->range.end)
    mapping->range.end = module->range.end =
        MAX(module->range.end, MIN(end_of_segments(module), limit));
}

static void describe(struct modules *modules, struct module *module) {
  const struct target *target = modules->target;
  const struct listed_module *listed =
      RANGES_FIND(target->listed, target->listed_count, module->range.start);
  module->listed = listed && listed->range.start == module->range.start ? listed : NULL;
  bool is_in_memory = module->segment_count && !module->notes_need_file;
  if (is_in_memory || !(target->lacks_layout || module_has_executable_region(module, target)))
    return;
  forget_headers(module);
  module->headers_are_elsewhere = module->awaits_headers = true;
  if (is_executable(modules, module) && target->executable)
    module->local_path = target->executable;
  if (target->lacks_layout && !(listed && listed->has_whole_size))
    extend(modules, module);
}

void listed_modules_describe(struct modules *modules) {
  struct target *target = modules->target;
  ARRAY_FOR_EACH (module, modules->items, modules->count)
    describe(modules, module);
  ARRAY_FOR_EACH (module, modules->items, modules->count) {
    uint8_t last_byte;
    bool has_data = target_read(target, module->range.end - 1, &last_byte, 1);
    if (module->awaits_headers && (has_data || is_executable(modules, module)))
      listed_module_read_headers(modules, module);
  }
}
