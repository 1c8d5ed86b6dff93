// Questions about a program's machine code, put to its architecture. coredump/arch/code.h says what
// each one means.
#ifndef COREDUMP_WALK_CODE_H
#define COREDUMP_WALK_CODE_H

#include "coredump/target/modules.h"

// For a function whose range and entry size are filled in.
void code_scan(struct modules *modules, struct function_code function, uint64_t address,
               struct code_facts *facts);

bool code_examine(struct modules *modules, uint64_t address, const struct registers *registers,
                  uint64_t thread_pointer, struct instruction_facts *facts);
struct instruction_text code_format(struct modules *modules, uint64_t address);

uint64_t code_guess_callee(struct modules *modules, struct range before,
                           const struct registers *registers);

enum answer code_is_return(struct modules *modules, uint64_t address);
bool code_checks_signature(struct modules *modules, uint64_t address);
bool code_is_signal_trampoline(struct modules *modules, uint64_t address);
uint64_t code_stub_target(struct modules *modules, uint64_t address);
bool code_is_lazy_stub(struct modules *modules, uint64_t address);

enum answer code_follows_call(struct modules *modules, uint64_t address, uint64_t *callee);
bool code_follows_empty_call(struct modules *modules, uint64_t address);
bool code_follows_system_call(struct modules *modules, uint64_t address);

#endif
