// The loader binds a slot to the first definition in the modules that the program started with, in
// the order in which it loaded them. A module that came later, by dlopen, has a scope that the dump
// does not record. So a definition is certain if it is the first in that order, or the only one of
// all. A missing file might define anything, and an IFUNC chooses its function at run time.
#include "coredump/target/linkage.h"

#include "common/array.h"
#include "common/text.h"

#include <search.h>
#include <stdlib.h>

struct binding {
  uint64_t slot, function;
};

static size_t load_order(const struct module *module) {
  return module->listed ? module->listed->load_order : 0;
}

// The loader lists itself among the modules that the program started with. 0 where unknown.
static size_t order_of_loader(const struct modules *modules) {
  ARRAY_FOR_EACH (module, modules->items, modules->count)
    if (starts_with(basename(module->path), "ld-") && load_order(module))
      return load_order(module);
  return 0;
}

static enum export_kind find_in(struct modules *modules, struct module *module,
                                const struct linked_name *name, uint64_t *function) {
  if (module->is_vdso)
    return EXPORT_NONE;
  struct sym_file *file = module_file_quietly(modules, module);
  if (!module->segment_count && !module->headers_are_elsewhere)
    return EXPORT_NONE; // a file of data
  uint64_t address = 0;
  enum export_kind kind = file ? sym_file_find_export(file, name, &address) : EXPORT_UNKNOWN;
  if (kind == EXPORT_FUNCTION)
    *function = module->bias + address;
  return kind;
}

static struct module *loaded_as(const struct modules *modules, size_t order) {
  ARRAY_FOR_EACH (module, modules->items, modules->count)
    if (load_order(module) == order)
      return module;
  return NULL;
}

static uint64_t find_definition(struct modules *modules, const struct module *user,
                                const struct linked_name *name) {
  uint64_t function = 0;
  size_t last = order_of_loader(modules), definitions = 0;
  bool is_original = load_order(user) && load_order(user) <= last;
  for (size_t order = 1; is_original && order <= last; order++) {
    struct module *module = loaded_as(modules, order);
    if (!module)
      break;
    if (find_in(modules, module, name, &function) != EXPORT_NONE)
      return function;
  }
  ARRAY_FOR_EACH (module, modules->items, modules->count) {
    enum export_kind kind = find_in(modules, module, name, &function);
    if (kind == EXPORT_UNKNOWN || (definitions += kind == EXPORT_FUNCTION) > 1)
      return 0;
  }
  return function;
}

static int compare_bindings(const void *left, const void *right) {
  const struct binding *a = left, *b = right;
  return (a->slot > b->slot) - (a->slot < b->slot);
}

uint64_t linkage_resolve(struct modules *modules, uint64_t slot) {
  if (!modules->target->is_minidump)
    return 0;
  struct binding key = {.slot = slot};
  struct binding **known = tfind(&key, &modules->bindings, compare_bindings);
  if (known)
    return (*known)->function;
  struct module *user = modules_find(modules, slot);
  struct sym_file *file = user ? module_file_quietly(modules, user) : NULL;
  struct linked_name name;
  if (file && sym_file_slot_name(file, slot - user->bias, &name))
    key.function = find_definition(modules, user, &name);
  struct binding *binding = malloc(sizeof *binding);
  if (binding)
    *binding = key;
  if (binding && !tsearch(binding, &modules->bindings, compare_bindings))
    free(binding);
  return key.function;
}
