#include "coredump/target/jit_interface.h"

#include "common/array.h"
#include "symbolize/elf/placed_object.h"

#include <stdlib.h>

enum {
  INTERFACE_VERSION = 1,
  MAX_FILES = 1 << 18,
  MAX_BYTES_READ = 256 << 20, // of all files and their headers together
};

struct descriptor {
  uint32_t version, action;
  uint64_t relevant_entry, first_entry;
};

struct code_entry {
  uint64_t next, previous, image, size;
};

static bool may_read(struct jit_interface *interface, uint64_t size) {
  bool fits = size <= MAX_BYTES_READ - interface->bytes_read;
  interface->bytes_read += fits ? size : 0;
  return fits;
}

// Only the headers are read now. False if memory runs out.
static bool add_file(struct jit_interface *interface, struct target *target, struct range image) {
  Elf64_Ehdr header;
  if (!target_read_late(target, image.start, &header, sizeof header) ||
      !placed_object_has_sections(&header, range_size(image)) ||
      !may_read(interface, header.e_shnum * sizeof(Elf64_Shdr)))
    return true;
  for (size_t i = 0; i < header.e_shnum; i++) {
    Elf64_Shdr section;
    if (target_read_late(target, image.start + header.e_shoff + i * sizeof section, &section,
                         sizeof section) &&
        section.sh_flags & SHF_EXECINSTR &&
        !range_map_add(&interface->code, section.sh_addr, section.sh_addr + section.sh_size,
                       interface->count))
      return false;
  }
  return ARRAY_PUSH(interface->files, interface->count, (struct jit_file){.image = image});
}

// Each entry must point back to the one before, so the list cannot go round in a circle.
static bool add_list(struct jit_interface *interface, struct target *target, uint64_t address) {
  struct descriptor descriptor;
  struct code_entry entry;
  if (!target_read_late(target, address, &descriptor, sizeof descriptor) ||
      descriptor.version != INTERFACE_VERSION)
    return true;
  uint64_t previous = 0, at = descriptor.first_entry;
  for (size_t count = 0; at && count < MAX_FILES; count++, previous = at, at = entry.next) {
    if (!target_read_late(target, at, &entry, sizeof entry) || entry.previous != previous)
      break;
    if (entry.image + entry.size > entry.image &&
        !add_file(interface, target, (struct range){entry.image, entry.image + entry.size}))
      return false;
  }
  return true;
}

// Each module may have a list of its own.
static void read_lists(struct jit_interface *interface, struct modules *modules) {
  ARRAY_FOR_EACH (module, modules->items, modules->count) {
    struct sym_file *file = module->segment_count ? module_file(modules, module) : NULL;
    uint64_t address;
    if (file && sym_file_find_variable(file, "__jit_debug_descriptor", &address) &&
        !add_list(interface, modules->target, address + module->bias)) {
      interface->code.count = 0;
      return;
    }
  }
  range_map_sort(&interface->code);
}

static struct sym_file *read_file(struct jit_interface *interface, struct modules *modules,
                                  struct range range) {
  size_t size = range_size(range);
  AUTO_FREE void *image = may_read(interface, size) ? malloc(size) : NULL;
  if (!image || !target_read_late(modules->target, range.start, image, size) ||
      !placed_object_link(image, size))
    return NULL;
  return sym_file_open(
      modules->symbolizer,
      &(struct sym_request){.path = "[generated code]", .image = image, .image_size = size});
}

// Where two files claim the address, one is out of date, and the list's order does not say which.
struct sym_file *jit_interface_file(struct jit_interface *interface, struct modules *modules,
                                    uint64_t address) {
  if (!interface->is_sought)
    read_lists(interface, modules);
  interface->is_sought = true;
  const struct range_entry *found = range_map_find(&interface->code, address);
  if (!found || range_map_next(&interface->code, address, found))
    return NULL;
  struct jit_file *file = &interface->files[found->value];
  if (!file->is_read)
    file->file = read_file(interface, modules, file->image);
  file->is_read = true;
  return file->file;
}

void jit_interface_close(struct jit_interface *interface) {
  free(interface->files);
  range_map_free(&interface->code);
}
