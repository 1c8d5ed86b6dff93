// The engine follows the architecture's table. The one that is made up here differs from x86-64
// wherever it can: a call leaves its return address in a link register, a leaf has no slot, other
// functions sign the address and save it below their locals, and pages have 16 KiB.
#include "common/signal_names.h"
#include "coredump/check/hints.h"
#include "coredump/target/core_notes.h"
#include "tests/unit/built_target.h"

enum {
  LINK = 3,
  COUNT = 20,
  DWARF_LINK = 16,
  DWARF_SP = 18,
  PAGE = 16 << 10,
  REGSET_THREAD_POINTER = 0x901,
  REGSET_SHADOW_POINTER = 0x902,
  SIGNAL_MAGIC = 0x51617a1,
};

#define SIGNATURE (UINT64_C(0x5a5a) << 48)

// An instruction is an operation and an operand, of a byte each.
enum opcode {
  OP_NOP = 1,
  OP_RESERVE, // so many bytes
  OP_SAVE,    // the link register, so far below the CFA
  OP_CALL,    // the function of that number
  OP_RELEASE, // the frame, and load the link register
  OP_RETURN,
};

enum {
  INSTRUCTION_BYTES = 2,
  AT_CALL = 2 * INSTRUCTION_BYTES,
  AFTER_CALL = 3 * INSTRUCTION_BYTES,
  AT_RETURN = 4 * INSTRUCTION_BYTES,
};

enum function {
  START,
  MAIN,
  OUTER,
  INNER,
  LEAF,
  TRAMPOLINE,
};

// Each function calls the next.
static const struct shape {
  uint8_t size, slot_depth;
} shapes[] = {[MAIN] = {32, 24}, [OUTER] = {96, 88}, [INNER] = {64, 40}, [TRAMPOLINE] = {0, 0}};

static void scan_function(const struct function_code *function, uint64_t address,
                          struct code_facts *facts) {
  uint64_t offset = address - function->range.start;
  facts->known = facts->has_frame_size = true;
  facts->body_size = function->bytes[1];
  facts->return_slot_depth = function->bytes[INSTRUCTION_BYTES + 1];
  facts->frame_size = offset >= INSTRUCTION_BYTES && offset < AT_RETURN ? facts->body_size : 0;
}

static enum answer has_operation(const struct code_reader *reader, uint64_t address,
                                 enum opcode operation, uint8_t *operand) {
  uint8_t bytes[INSTRUCTION_BYTES] = {0};
  bool is_readable = reader->read_code(reader->context, address, bytes, sizeof bytes);
  *operand = bytes[1];
  return !is_readable ? ANSWER_UNKNOWN : bytes[0] == operation ? ANSWER_YES : ANSWER_NO;
}

static enum answer is_return(const struct code_reader *reader, uint64_t address) {
  return has_operation(reader, address, OP_RETURN, &(uint8_t){0});
}

static enum answer follows_call(const struct code_reader *reader, uint64_t address,
                                uint64_t *callee) {
  uint8_t number;
  enum answer answer = has_operation(reader, address - INSTRUCTION_BYTES, OP_CALL, &number);
  *callee = answer == ANSWER_YES ? function_address(number) : 0;
  return answer;
}

static bool is_signal_trampoline(const struct code_reader *reader, uint64_t address) {
  (void)reader;
  return address == function_address(TRAMPOLINE);
}

static uint64_t no_stub(const struct code_reader *reader, uint64_t address) {
  (void)reader, (void)address;
  return 0;
}

static bool never(const struct code_reader *reader, uint64_t address) {
  (void)reader, (void)address;
  return false;
}

static bool parse_signal_token(uint64_t address, uint64_t word, uint64_t *resume) {
  *resume = address + WORD_BYTES;
  return word == align_down(address, PAGE);
}

static uint64_t restore_token(uint64_t address) {
  return align_down(address, PAGE) + 1;
}

// In a regset and in a signal frame alike: a word of something else, then the registers, last
// first.
static uint16_t offsets[COUNT];

static bool parse_signal_frame(const void *bytes, uint64_t address,
                               struct signal_context *context) {
  (void)address;
  *context = (struct signal_context){0};
  registers_load(&context->registers, COUNT, bytes, offsets);
  return memcmp(bytes, &(uint64_t){SIGNAL_MAGIC}, WORD_BYTES) == 0;
}

static const struct arch made_up = {
    .machine = EM_AARCH64, // libdw reads the unwind rules only of a machine that it knows
    .abi = {.count = COUNT,
            .from_dwarf = (const uint8_t[]){4,  5,  6,    7,           8,           9,          10,
                                            11, 12, 13,   14,          15,          16,         17,
                                            18, 19, LINK, REGISTER_FP, REGISTER_SP, REGISTER_PC},
            .callee_saved = REGISTER_BIT(REGISTER_FP) | REGISTER_BIT(4),
            .return_address = LINK,
            .base_pointer = 4},
    .regset_size = (size_t)(COUNT + 1) * WORD_BYTES,
    .regset_offsets = offsets,
    .thread_pointer = {"tp", REGSET_THREAD_POINTER, 8, 0},
    .shadow_pointer = {"ssp", REGSET_SHADOW_POINTER, 24, 16},
    .signature_bits = UINT64_C(0xffff) << 48,
    .instructions = &(const struct instruction_set){.scan_function = scan_function,
                                                    .is_return = is_return,
                                                    .is_signal_trampoline = is_signal_trampoline,
                                                    .stub_target = no_stub,
                                                    .follows_call = follows_call,
                                                    .follows_empty_call = never,
                                                    .follows_system_call = never},
    .default_page_size = PAGE,
    .address_limit = UINT64_C(1) << 48,
    .signal_frame_size = (size_t)(COUNT + 1) * WORD_BYTES,
    .signal_frame_offsets = offsets,
    .parse_signal_frame = parse_signal_frame,
    .parse_signal_token = parse_signal_token,
    .restore_token = restore_token,
};

static int build_program(void **state) {
  for (unsigned number = 0; number < COUNT; number++)
    offsets[number] = (uint16_t)((COUNT - number) * WORD_BYTES);
  struct built *built = *state = built_open(
      &made_up, DWARF_LINK, BYTES(DW_CFA_def_cfa, DWARF_SP, 0, DW_CFA_same_value, DWARF_LINK));
  for (enum function function = START; function <= TRAMPOLINE; function++) {
    struct shape shape = shapes[function];
    struct bytes rules =
        BYTES(DW_CFA_advance_loc | 2, DW_CFA_def_cfa_offset, shape.size, DW_CFA_advance_loc | 2,
              DW_CFA_offset | DWARF_LINK, shape.slot_depth / WORD_BYTES, DW_CFA_advance_loc | 4,
              DW_CFA_def_cfa_offset, 0, DW_CFA_same_value, DWARF_LINK);
    if (!shape.slot_depth)
      rules = function == START ? BYTES(DW_CFA_undefined, DWARF_LINK) : BYTES(DW_CFA_nop);
    built_add_function(built,
                       BYTES(OP_RESERVE, shape.size, OP_SAVE, shape.slot_depth,
                             function < LEAF ? OP_CALL : OP_NOP, function + 1, OP_RELEASE, 0,
                             OP_RETURN, 0),
                       rules);
  }
  PROGRAM_COUNTER(built) = function_address(START) + AT_CALL;
  return 0;
}

#define ON_BUILT_PROGRAM(test) cmocka_unit_test_setup_teardown(test, build_program, built_close)
#define LINK_REGISTER(built) ((built)->thread.registers.value[LINK])

// Runs a call and the callee's prologue. Returns the slot, or 0.
static uint64_t enter(struct built *built, enum function function, uint64_t return_address) {
  struct shape shape = shapes[function];
  uint64_t slot = shape.slot_depth ? STACK_POINTER(built) - shape.slot_depth : 0;
  push_shadow(built, return_address);
  LINK_REGISTER(built) = return_address;
  if (slot)
    *stack_word(built, slot) = return_address | SIGNATURE;
  STACK_POINTER(built) -= shape.size;
  PROGRAM_COUNTER(built) = function_address(function) + AT_CALL;
  return slot;
}

// From START. Gives each function's slot.
static void call_down_to(struct built *built, enum function last, uint64_t slots[TRAMPOLINE]) {
  for (enum function function = MAIN; function <= last; function++)
    slots[function] = enter(built, function, function_address(function - 1) + AFTER_CALL);
}

static void a_leaf_has_no_slot_and_the_others_are_signed(void **state) {
  uint64_t slots[TRAMPOLINE];
  call_down_to(*state, LEAF, slots);
  const struct trace *trace = built_analyse(*state);
  assert_chain(trace->frames, LEAF, INNER, OUTER, MAIN, START);
  assert_int_equal(trace->verdict, SHSTK_VERDICT_INTACT);
  assert_slot(return_slot(trace, 0), SLOT_INTACT, 0);
  assert_slot(return_slot(trace, 1), SLOT_INTACT, slots[INNER]);
  assert_slot(return_slot(trace, 2), SLOT_INTACT, slots[OUTER]);
  assert_int_equal(frame_return_slot(&trace->frames.items[2]), slots[OUTER]);
}

static void ordinary_unwinding(void **state) {
  struct built *built = *state;
  call_down_to(built, LEAF, (uint64_t[TRAMPOLINE]){0});
  built->thread.pointer_state = POINTER_OFF;
  const struct trace *trace = built_analyse(built);
  assert_chain(trace->frames, LEAF, INNER, OUTER, MAIN, START);
  assert_int_equal(trace->frames.items[2].source, SHSTK_SOURCE_UNWIND);
  assert_int_equal(trace->frames.items[2].site->pc, function_address(OUTER) + AFTER_CALL);
}

static void an_overwritten_slot(void **state) {
  uint64_t slots[TRAMPOLINE];
  call_down_to(*state, LEAF, slots);
  *stack_word(*state, slots[OUTER]) = SMASHED;
  const struct trace *trace = built_analyse(*state);
  assert_int_equal(trace->verdict, SHSTK_VERDICT_DAMAGED);
  assert_slot(return_slot(trace, 2), SLOT_DAMAGED, slots[OUTER]);
  assert_int_equal(return_slot(trace, 2)->found, SMASHED);
  assert_slot(return_slot(trace, 3), SLOT_INTACT, slots[MAIN]);
  struct hint hint = hint_for_frame(&((struct built *)*state)->analysis->engine, trace, 2);
  assert_true(hint.needs_help);
  assert_int_equal(hint.caller.value[REGISTER_PC], function_address(MAIN) + AFTER_CALL);
  assert_int_equal(hint.caller.value[REGISTER_SP], slots[OUTER] + shapes[OUTER].slot_depth);
}

static void a_refused_return_blames_the_slot_below_the_stack_pointer(void **state) {
  struct built *built = *state;
  uint64_t slots[TRAMPOLINE];
  call_down_to(built, INNER, slots);
  LINK_REGISTER(built) = *stack_word(built, slots[INNER]) = SMASHED;
  STACK_POINTER(built) += shapes[INNER].size;
  PROGRAM_COUNTER(built) = function_address(INNER) + AT_RETURN;
  built->signal = (struct crash_signal){SIGSEGV, true, SEGV_CPERR, 0};
  const struct trace *trace = built_analyse(built);
  assert_int_equal(trace->refused.cause, SHSTK_REFUSAL_OVERWRITTEN);
  assert_int_equal(trace->refused.found->pc, SMASHED);
  assert_slot(return_slot(trace, 0), SLOT_DAMAGED, slots[INNER]);
  assert_slot(return_slot(trace, 1), SLOT_INTACT, slots[OUTER]);
}

static void a_call_to_no_code_has_pushed_nothing(void **state) {
  struct built *built = *state;
  uint64_t slots[TRAMPOLINE];
  call_down_to(built, LEAF, slots);
  PROGRAM_COUNTER(built) = 0;
  const struct trace *trace = built_analyse(built);
  assert_int_equal(trace->verdict, SHSTK_VERDICT_INTACT);
  assert_int_equal(trace->frames.items[0].cfa, STACK_POINTER(built));
  assert_slot(return_slot(trace, 1), SLOT_INTACT, slots[INNER]);
}

static void the_search_finds_a_signed_slot(void **state) {
  struct built *built = *state;
  uint64_t slots[TRAMPOLINE], cfa;
  call_down_to(built, INNER, slots);
  cfa = STACK_POINTER(built) + shapes[INNER].size;
  STACK_POINTER(built) = SMASHED;
  const struct trace *trace = built_analyse(built);
  assert_int_equal(trace->frames.items[0].placement, PLACED_BY_SEARCH);
  assert_int_equal(trace->frames.items[0].cfa, cfa);
  assert_slot(return_slot(trace, 0), SLOT_INTACT, slots[INNER]);
}

static void a_signal_in_a_leaf_keeps_every_register(void **state) {
  struct built *built = *state;
  call_down_to(built, LEAF, (uint64_t[TRAMPOLINE]){0});
  built->thread.registers.value[COUNT - 1] = 1234;
  *push_signal_frame(built) = SIGNAL_MAGIC;
  push_shadow(built, align_down(built->thread.shadow_pointer - WORD_BYTES, PAGE));
  enter(built, INNER, function_address(TRAMPOLINE));
  built->thread.registers.value[COUNT - 1] = 5678;
  const struct trace *trace = built_analyse(built);
  assert_chain(trace->frames, INNER, TRAMPOLINE, LEAF, INNER, OUTER, MAIN, START);
  assert_int_equal(trace->verdict, SHSTK_VERDICT_INTACT);
  assert_int_equal(frame_registers(&trace->frames.items[0]).value[COUNT - 1], 5678);
  assert_int_equal(frame_registers(&trace->frames.items[2]).value[COUNT - 1], 1234);
  assert_false(frame_knows(&trace->frames.items[3], COUNT - 1));
}

static enum reason_code with_unused_top(struct built *built, uint64_t size) {
  built->thread.shadow_pointer -= size;
  push_shadow(built, restore_token(built->thread.shadow_pointer - WORD_BYTES));
  call_down_to(built, LEAF, (uint64_t[TRAMPOLINE]){0});
  return built_analyse(built)->incomplete.code;
}

static void a_shadow_stack_may_end_anywhere_in_its_last_page(void **state) {
  assert_int_equal(with_unused_top(*state, PAGE - 64), REASON_NONE);
}

static void but_not_before_that_page(void **state) {
  assert_int_equal(with_unused_top(*state, PAGE + 64), REASON_BAD_ENTRY);
}

static void add_note(FILE *notes, const char *owner, uint32_t type, const uint64_t *words,
                     uint32_t size) {
  struct {
    Elf64_Nhdr header;
    char owner[8];
  } start = {{(uint32_t)strlen(owner) + 1, size, type}, ""};
  memcpy(start.owner, owner, start.header.n_namesz);
  fwrite(&start, sizeof start, 1, notes);
  fwrite(words, size, 1, notes);
}

static void the_notes_of_a_core(void **state) {
  enum {
    BEFORE_REGISTERS = 14 // words of NT_PRSTATUS
  };
  struct built *built = *state;
  uint64_t status[BEFORE_REGISTERS + COUNT + 2] = {
      [4] = 99, [BEFORE_REGISTERS + 1] = 0x1919, [BEFORE_REGISTERS + COUNT] = 0xc0de};
  char bytes[1024];
  FILE *notes = fmemopen(bytes, sizeof bytes, "w");
  add_note(notes, "CORE", NT_PRSTATUS, status, sizeof status);
  add_note(notes, "LINUX", REGSET_THREAD_POINTER, (uint64_t[]){0x7150}, 8);
  add_note(notes, "LINUX", REGSET_SHADOW_POINTER, (uint64_t[]){1, 1, SHADOW}, 24);
  add_note(notes, "CORE", NT_AUXV, (uint64_t[]){AT_PAGESZ, LARGEST_PAGE}, 16);
  size_t size = (size_t)ftell(notes);
  fclose(notes);

  struct error error;
  struct core_notes read = {0};
  struct target *target = target_open(&built->warnings, &error);
  target_set_arch(target, &made_up);
  assert_int_equal(target->page_size, PAGE);
  assert_true(core_notes_read(&read, target, bytes, size, 0, &error));
  assert_int_equal(target->page_size, LARGEST_PAGE);
  assert_int_equal(target->thread_count, 1);
  assert_int_equal(target->threads->tid, 99);
  assert_int_equal(target->threads->registers.value[REGISTER_PC], 0xc0de);
  assert_int_equal(target->threads->registers.value[COUNT - 1], 0x1919);
  assert_int_equal(target->threads->thread_pointer, 0x7150);
  assert_int_equal(target->threads->shadow_pointer, SHADOW);
  free(read.register_offsets);
  target_close(target);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ON_BUILT_PROGRAM(a_leaf_has_no_slot_and_the_others_are_signed),
      ON_BUILT_PROGRAM(ordinary_unwinding),
      ON_BUILT_PROGRAM(an_overwritten_slot),
      ON_BUILT_PROGRAM(a_refused_return_blames_the_slot_below_the_stack_pointer),
      ON_BUILT_PROGRAM(a_call_to_no_code_has_pushed_nothing),
      ON_BUILT_PROGRAM(the_search_finds_a_signed_slot),
      ON_BUILT_PROGRAM(a_signal_in_a_leaf_keeps_every_register),
      ON_BUILT_PROGRAM(a_shadow_stack_may_end_anywhere_in_its_last_page),
      ON_BUILT_PROGRAM(but_not_before_that_page),
      ON_BUILT_PROGRAM(the_notes_of_a_core),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
