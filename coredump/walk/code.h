// Questions about a program's machine code, put to its architecture.
#ifndef COREDUMP_WALK_CODE_H
#define COREDUMP_WALK_CODE_H

#include "coredump/target/modules.h"

// Calls the member `question` of struct instruction_set, in coredump/arch/code.h, with a reader of
// the program's memory and then the other arguments.
#define CODE_ASK(modules, question, ...)                                                           \
  (modules)->target->arch->instructions->question(                                                 \
      &(struct code_reader){code_read_text, code_read_data, .context = modules}, __VA_ARGS__)

bool code_read_text(void *modules, uint64_t address, void *buffer, size_t size);
bool code_read_data(void *modules, uint64_t address, void *buffer, size_t size);

// The members that need more than that. For code_scan, fill in the function's range and its state
// on entry. Its reader may be NULL.
void code_scan(struct modules *modules, struct function_code function, uint64_t address,
               struct code_facts *facts);
// The bytes of a function, in a new array. NULL if they cannot be read, or are too many.
uint8_t *code_read_function(struct modules *modules, struct range range);
bool code_checks_signature(struct modules *modules, uint64_t address);
uint64_t code_stub_target(struct modules *modules, uint64_t address);

// Whether a signal trampoline starts here. That of qemu-user has a page of its own, in no module.
static inline bool code_is_trampoline(struct modules *modules, uint64_t address) {
  return modules_hold_code(modules, address) && CODE_ASK(modules, is_signal_trampoline, address);
}

// What the loader has made read-only still holds what it held at a call through it. 0 for a pointer
// that is unknown, or may have changed.
uint64_t code_constant_pointer(struct modules *modules, uint64_t address);

#endif
