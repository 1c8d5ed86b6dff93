#include "symbolize/cli/resolver.h"

#include <elf.h>
#include <string.h>
#include <sys/auxv.h>

enum {
  MAX_OPEN_FILES = 512 // a log may span any number of builds, so past this we start afresh
};

static const struct sym_location unknown;

void resolver_close(struct resolver *resolver) {
  symbolizer_close(resolver->symbolizer);
  resolver->symbolizer = NULL;
}

// The vDSO has no file, but under the same kernel ours is the same, as its build ID will show.
static void offer_own_vdso(struct sym_request *request) {
  const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
  if (header) {
    request->image = header;
    request->image_size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
  }
}

static struct sym_file *open_module(struct resolver *resolver, const struct module *module) {
  struct sym_request request = {
      .path = module->path, .build_id = module->build_id, .names_only = true};
  bool is_vdso = !strcmp(module->path, "linux-vdso.so.1") || !strcmp(module->path, "[vdso]");
  if ((is_vdso || module->path[0] == '[') && !module->build_id.size) // no file ever had this name
    return NULL;
  if (is_vdso)
    offer_own_vdso(&request);
  if (!module->unusable)
    return sym_file_open(resolver->symbolizer, &request);
  warnings_add(resolver->options.warnings,
               "no names for %s: it has changed since the maps were saved; supply the old file "
               "through --sysroot, or pass --sysroot=/ if this is the same build",
               module->path);
  return NULL;
}

struct sym_file *resolver_file(struct resolver *resolver, struct module *module) {
  if (resolver->symbolizer && module->generation == resolver->generation)
    return module->file;
  if (!resolver->symbolizer || symbolizer_file_count(resolver->symbolizer) >= MAX_OPEN_FILES) {
    struct error error;
    resolver_close(resolver);
    resolver->symbolizer = symbolizer_open(&resolver->options, &error);
    resolver->generation++;
  }
  module->file = resolver->symbolizer ? open_module(resolver, module) : NULL;
  module->generation = resolver->generation;
  return module->file;
}

struct place place_in_file(struct sym_file *file, uint64_t address) {
  struct place place = {0};
  place.count = file ? sym_file_lookup(file, address, &place.locations) : 0;
  return place.count ? place : (struct place){.locations = &unknown, .count = 1};
}

// A debug file keeps its segments' addresses but not their offsets, so there the distance from the
// load address has to serve.
static bool find_file_address(struct resolver *resolver, const struct module *module,
                              const struct mapping *mapping, uint64_t address, uint64_t *found) {
  *found = mapping->position + (address - mapping->start);
  if (!mapping->by_file_offset || !module->file)
    return !mapping->by_file_offset;
  if (!sym_file_lacks_code(module->file))
    return sym_file_address(module->file, *found, found);
  if (mapping->load_address &&
      sym_file_code_address(module->file, address - mapping->load_address,
                            mapping->start == mapping->load_address, found))
    return true;
  warnings_add(resolver->options.warnings,
               "no names for some of %s: only its debug file was found, and the maps do not place "
               "that; keep all their lines, or supply the file that ran through --sysroot",
               module->path);
  return false;
}

struct place resolver_locate(struct resolver *resolver, const struct address_space *space,
                             uint64_t address, bool exact) {
  uint64_t back = exact ? 0 : 1; // from a return address into its call
  const struct mapping *mapping = address_space_mapping(space, address - back);
  struct module *module = mapping ? address_space_module(space, mapping->module_number) : NULL;
  if (!module)
    return place_in_file(NULL, 0);
  struct sym_file *file = resolver_file(resolver, module);
  uint64_t target;
  bool has_offset = find_file_address(resolver, module, mapping, address - back, &target);
  uint64_t offset = target + back;
  // A signal handler returns to the first byte of the signal trampoline, which never called it.
  if (file && has_offset && sym_file_is_signal_trampoline(file, offset))
    target = offset;
  struct place place = place_in_file(has_offset ? file : NULL, target);
  place.module = module->path;
  place.has_offset = has_offset;
  place.offset = offset;
  return place;
}
