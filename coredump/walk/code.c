#include "coredump/walk/code.h"

#include "common/array.h"
#include "coredump/target/linkage.h"

#include <stdlib.h>

enum {
  MAX_FUNCTION_BYTES = 1 << 20
};

bool code_read_text(void *modules, uint64_t address, void *buffer, size_t size) {
  return modules_read_code(modules, address, buffer, size);
}

bool code_read_data(void *context, uint64_t address, void *buffer, size_t size) {
  const struct modules *modules = context;
  return target_read(modules->target, address, buffer, size);
}

static bool read_slot(void *context, uint64_t address, void *buffer, size_t size) {
  struct modules *modules = context;
  if (target_read_late(modules->target, address, buffer, size))
    return true;
  uint64_t function = size == sizeof function ? linkage_resolve(modules, address) : 0;
  if (function)
    memcpy(buffer, &function, size);
  return function != 0;
}

uint8_t *code_read_function(struct modules *modules, struct range range) {
  uint8_t *bytes = range_size(range) <= MAX_FUNCTION_BYTES ? malloc(range_size(range)) : NULL;
  if (bytes && modules_read_code(modules, range.start, bytes, range_size(range)))
    return bytes;
  free(bytes);
  return NULL;
}

void code_scan(struct modules *modules, struct function_code function, uint64_t address,
               struct code_facts *facts) {
  *facts = (struct code_facts){.range = function.range};
  const struct module *module = modules_find(modules, address);
  AUTO_FREE uint8_t *bytes = module ? code_read_function(modules, function.range) : NULL;
  if (!bytes)
    return;

  struct range entry_hooks[ARRAY_LENGTH(module->hooks)];
  for (size_t i = 0; i < module->hook_count; i++)
    entry_hooks[i] = module->hooks[i].entry;
  function.bytes = bytes;
  struct code_reader reader = {code_read_text, code_read_data, .context = modules};
  function.reader = function.reader ?: &reader;
  function.arch = modules->target->arch;
  function.entry_hooks = entry_hooks;
  function.entry_hook_count = module->hook_count;
  modules->target->arch->instructions->scan_function(&function, address, facts);
}

bool code_checks_signature(struct modules *modules, uint64_t address) {
  return modules->target->arch->instructions->checks_signature &&
         CODE_ASK(modules, checks_signature, address);
}

// A stub is bound only once, so it can be followed after a live process has been let go.
uint64_t code_stub_target(struct modules *modules, uint64_t address) {
  return modules->target->arch->instructions->stub_target(
      &(struct code_reader){code_read_text, read_slot, .context = modules}, address);
}

uint64_t code_constant_pointer(struct modules *modules, uint64_t address) {
  const struct region *region = target_region(modules->target, address);
  uint64_t value;
  if (region && region->writable)
    return 0;
  return region && target_read_word(modules->target, address, &value)
             ? value
             : linkage_resolve(modules, address);
}
