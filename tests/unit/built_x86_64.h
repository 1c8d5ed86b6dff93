// A small x86-64 program for built_target.h, and what running it does to its stacks.
#ifndef TESTS_UNIT_BUILT_X86_64_H
#define TESTS_UNIT_BUILT_X86_64_H

#include "tests/unit/built_target.h"

enum function {
  START,
  MAIN,
  OUTER,
  MIDDLE,
  INNER,
  LEAF,
  ALLOCATOR,
  TRAMPOLINE,
};

enum {
  DWARF_RBP = 6,
  DWARF_RSP = 7,
  DWARF_RIP = 16,
  PROLOGUE_BYTES = 12, // with its padding
  CALL_BYTES = 5,
  ALLOCATED_BYTES = 96,
  NOP = 0x90,
};

// Each is a prologue, two calls and an epilogue.
static const struct shape {
  uint8_t locals;
  bool keeps_frame_pointer, allocates;
  enum function callees[2];
} shapes[] = {
    [START] = {0, false, false, {MAIN, MAIN}},
    [MAIN] = {24, false, false, {OUTER, ALLOCATOR}},
    [OUTER] = {32, true, false, {MIDDLE, LEAF}},
    [MIDDLE] = {48, true, false, {INNER, LEAF}},
    [INNER] = {40, false, false, {LEAF, ALLOCATOR}},
    [LEAF] = {8, false, false, {MAIN, MAIN}},
    [ALLOCATOR] = {16, true, true, {INNER, MIDDLE}},
};

static inline uint64_t call_address(enum function function, unsigned which) {
  return function_address(function) + PROLOGUE_BYTES + (uint64_t)which * CALL_BYTES;
}

static inline void add_shaped_function(struct built *built, enum function function) {
  const struct shape *shape = &shapes[function];
  struct bytes code = {0}, rules;
  if (shape->keeps_frame_pointer)
    append(&code, BYTES(0x55, 0x48, 0x89, 0xe5));        // push %rbp; mov %rsp, %rbp
  append(&code, BYTES(0x48, 0x83, 0xec, shape->locals)); // sub $locals, %rsp
  if (shape->allocates)
    append(&code, BYTES(0x48, 0x29, 0xc4)); // sub %rax, %rsp
  while (code.size < PROLOGUE_BYTES)
    append(&code, BYTES(NOP));
  for (unsigned which = 0; which < 2; which++) {
    uint64_t offset = function_address(shape->callees[which]) - call_address(function, which + 1);
    append(&code, BYTES(0xe8, offset, offset >> 8, offset >> 16, offset >> 24));
  }
  if (shape->keeps_frame_pointer) {
    append(&code, BYTES(NOP, NOP, NOP, 0xc9, 0xc3)); // leave; ret
    rules = BYTES(DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 16, DW_CFA_offset | DWARF_RBP, 2,
                  DW_CFA_advance_loc | 3, DW_CFA_def_cfa_register, DWARF_RBP);
  } else {
    append(&code, BYTES(0x48, 0x83, 0xc4, shape->locals, 0xc3)); // add $locals, %rsp; ret
    rules = BYTES(DW_CFA_advance_loc | 4, DW_CFA_def_cfa_offset, shape->locals + WORD_BYTES);
  }
  append(&rules,
         BYTES(DW_CFA_advance_loc | (code.size - 5), DW_CFA_def_cfa, DWARF_RSP, WORD_BYTES));
  built_add_function(built, code, function == START ? BYTES(DW_CFA_undefined, DWARF_RIP) : rules);
}

// A cmocka setup. The thread is in the body of START.
static inline int build_program(void **state) {
  struct built *built = *state =
      built_open(arch_for_machine(EM_X86_64), DWARF_RIP,
                 BYTES(DW_CFA_def_cfa, DWARF_RSP, WORD_BYTES, DW_CFA_offset | DWARF_RIP, 1));
  for (enum function function = START; function < TRAMPOLINE; function++)
    add_shaped_function(built, function);
  built_add_function(built, BYTES(0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05), BYTES(DW_CFA_nop));
  PROGRAM_COUNTER(built) = call_address(START, 0);
  return 0;
}

#define ON_BUILT_PROGRAM(test) cmocka_unit_test_setup_teardown(test, build_program, built_close)

static inline void push(struct built *built, uint64_t word) {
  STACK_POINTER(built) -= WORD_BYTES;
  *stack_word(built, STACK_POINTER(built)) = word;
}

// Pushes the return address on both stacks and runs the prologue. Returns the slot.
static inline uint64_t enter(struct built *built, enum function function, uint64_t return_address) {
  const struct shape *shape = &shapes[function];
  push(built, return_address);
  push_shadow(built, return_address);
  uint64_t slot = STACK_POINTER(built);
  if (shape->keeps_frame_pointer) {
    push(built, FRAME_POINTER(built));
    FRAME_POINTER(built) = STACK_POINTER(built);
  }
  STACK_POINTER(built) -= shape->locals + (shape->allocates ? ALLOCATED_BYTES : 0);
  PROGRAM_COUNTER(built) = call_address(function, 0);
  return slot;
}

// The running function calls one of its two callees. Returns the slot.
static inline uint64_t call(struct built *built, enum function callee) {
  enum function caller = (enum function)function_number(PROGRAM_COUNTER(built));
  unsigned which = shapes[caller].callees[0] != callee;
  assert_int_equal(shapes[caller].callees[which], callee);
  return enter(built, callee, call_address(caller, which + 1));
}

// Runs the epilogue of a function without a frame pointer, up to its RET.
static inline void run_to_return(struct built *built) {
  enum function function = (enum function)function_number(PROGRAM_COUNTER(built));
  STACK_POINTER(built) += shapes[function].locals;
  PROGRAM_COUNTER(built) = call_address(function, 2) + 4;
}

// Returns the address of the signal frame.
static inline uint64_t deliver_signal(struct built *built, enum function handler) {
  enum {
    SEGMENTS = 23, // words into a ucontext
    FLOAT_STATE = 28,
  };
  uint64_t *words = push_signal_frame(built), address = STACK_POINTER(built);
  words[SEGMENTS] = 0x33;
  words[FLOAT_STATE] = address + 512;
  push_shadow(built, built->thread.shadow_pointer | UINT64_C(1) << 63);
  enter(built, handler, function_address(TRAMPOLINE));
  return address;
}

#endif
