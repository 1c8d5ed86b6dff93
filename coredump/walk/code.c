#include "coredump/walk/code.h"

#include "common/array.h"

#include <stdlib.h>

enum {
  MAX_FUNCTION_BYTES = 1 << 20
};

static bool read_code(void *modules, uint64_t address, void *buffer, size_t size) {
  return modules_read_code(modules, address, buffer, size);
}

static bool read_data(void *context, uint64_t address, void *buffer, size_t size) {
  const struct modules *modules = context;
  return target_read(modules->target, address, buffer, size);
}

static bool read_late(void *context, uint64_t address, void *buffer, size_t size) {
  const struct modules *modules = context;
  return target_read_late(modules->target, address, buffer, size);
}

#define READER(modules) (&(struct code_reader){read_code, read_data, modules})

static const struct instruction_set *instructions(const struct modules *modules) {
  return modules->target->arch->instructions;
}

void code_scan(struct modules *modules, struct function_code function, uint64_t address,
               struct code_facts *facts) {
  *facts = (struct code_facts){.range = function.range};
  size_t length = range_size(function.range);
  const struct module *module = modules_find(modules, address);
  if (!module || length > MAX_FUNCTION_BYTES)
    return;
  AUTO_FREE uint8_t *bytes = malloc(length);
  if (!bytes || !modules_read_code(modules, function.range.start, bytes, length))
    return;

  struct range entry_hooks[ARRAY_LENGTH(module->hooks)];
  for (size_t i = 0; i < module->hook_count; i++)
    entry_hooks[i] = module->hooks[i].entry;
  function.bytes = bytes;
  function.reader = READER(modules);
  function.entry_hooks = entry_hooks;
  function.entry_hook_count = module->hook_count;
  instructions(modules)->scan_function(&function, address, facts);
}

bool code_examine(struct modules *modules, uint64_t address, const struct registers *registers,
                  uint64_t thread_pointer, struct instruction_facts *facts) {
  return instructions(modules)->examine(READER(modules), address, registers, thread_pointer, facts);
}

struct instruction_text code_format(struct modules *modules, uint64_t address) {
  return instructions(modules)->format(READER(modules), address);
}

enum answer code_is_return(struct modules *modules, uint64_t address) {
  return instructions(modules)->is_return(READER(modules), address);
}

bool code_checks_signature(struct modules *modules, uint64_t address) {
  return instructions(modules)->checks_signature &&
         instructions(modules)->checks_signature(READER(modules), address);
}

bool code_is_signal_trampoline(struct modules *modules, uint64_t address) {
  return instructions(modules)->is_signal_trampoline(READER(modules), address);
}

uint64_t code_guess_callee(struct modules *modules, struct range before,
                           const struct registers *registers) {
  return instructions(modules)->guess_callee(READER(modules), before, registers);
}

// A stub is bound only once, so it can be followed after a live process has been let go.
uint64_t code_stub_target(struct modules *modules, uint64_t address) {
  return instructions(modules)->stub_target(&(struct code_reader){read_code, read_late, modules},
                                            address);
}

bool code_is_lazy_stub(struct modules *modules, uint64_t address) {
  return instructions(modules)->is_lazy_stub(READER(modules), address);
}

enum answer code_follows_call(struct modules *modules, uint64_t address, uint64_t *callee) {
  return instructions(modules)->follows_call(READER(modules), address, callee);
}

bool code_follows_empty_call(struct modules *modules, uint64_t address) {
  return instructions(modules)->follows_empty_call(READER(modules), address);
}

bool code_follows_system_call(struct modules *modules, uint64_t address) {
  return instructions(modules)->follows_system_call(READER(modules), address);
}
