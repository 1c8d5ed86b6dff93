// What the AArch64 table reads from machine code, and where it takes the registers to lie.
#include "coredump/arch/aarch64/aarch64.h"
#include "tests/unit/built_target.h"

#ifdef __aarch64__
#include <signal.h>
#include <sys/user.h>
#include <ucontext.h>
#endif

enum {
  CODE = 0x1000,
  HOOK = 0x1100,
  DATA = 0x2008, // one word, which holds LINKED
  SP = 31,
};

#define LINKED UINT64_C(0x7777777777777700) // which would do for a canary

#define PUSH_RECORD(bytes) (0xa9807bfd | (-(bytes) / 8 & 0x7f) << 15) // stp x29, x30, [sp, #-N]!
#define POP_RECORD(bytes) (0xa8c07bfd | (bytes) / 8 << 15)            // ldp x29, x30, [sp], #N
#define ADD(to, from, bytes) (0x91000000 | (bytes) << 10 | (from) << 5 | (to))
#define SUB(to, from, bytes) (0xd1000000 | (bytes) << 10 | (from) << 5 | (to))
#define LDR(to, base, offset) (0xf9400000 | (offset) / 8 << 10 | (base) << 5 | (to))
#define STR(from, base, offset) (0xf9000000 | (offset) / 8 << 10 | (base) << 5 | (from))
#define NEXT_PAGE(to) (0xb0000000 | (to)) // adrp
#define BL(offset) (0x94000000 | (offset) / 4)
#define CBZ(offset) (0xb4000000 | (offset) / 4 << 5)
#define BLR(number) (0xd63f0000 | (number) << 5)
#define BR(number) (0xd61f0000 | (number) << 5)
#define MARKER 0xf280011f // movk xzr, #8
#define PACIASP 0xd503233f
#define AUTIASP 0xd50323bf
#define BTI_C 0xd503245f
#define RET 0xd65f03c0
#define RETAA 0xd65f0bff

struct words {
  size_t size; // in bytes
  uint32_t data[16];
};

#define WORDS(...) ((struct words){sizeof((uint32_t[]){__VA_ARGS__}), {__VA_ARGS__}})

static bool read_code(void *context, uint64_t address, void *buffer, size_t size) {
  const struct words *code = context;
  if (address < CODE || address + size > CODE + code->size)
    return false;
  memcpy(buffer, (const uint8_t *)code->data + (address - CODE), size);
  return true;
}

static bool read_data(void *context, uint64_t address, void *buffer, size_t size) {
  (void)context;
  memcpy(buffer, &(uint64_t){LINKED}, MIN(size, WORD_BYTES));
  return address == DATA && size <= WORD_BYTES;
}

#define READER(...) (&(struct code_reader){read_code, read_data, .context = &WORDS(__VA_ARGS__)})

// The facts just before the instruction of that number.
static struct code_facts scan(struct words code, uint64_t index) {
  struct range range = {CODE, CODE + code.size}, hook = {HOOK, HOOK + 16};
  struct code_reader reader = {read_code, read_data, .context = &code};
  struct code_facts facts = {.range = range};
  a64_instructions.scan_function(&(struct function_code){range, (const uint8_t *)code.data, true, 0,
                                                         &hook, 1, .reader = &reader,
                                                         .arch = &arch_aarch64},
                                 CODE + index * sizeof(uint32_t), &facts);
  return facts;
}

static void the_return_address_moves_to_its_slot_and_back(void **state) {
  (void)state;
  struct words code = WORDS(PUSH_RECORD(48), ADD(29, SP, 0), BLR(0), POP_RECORD(48), RET);
  struct code_facts before = scan(code, 0), during = scan(code, 2), after = scan(code, 4);
  assert_true(before.returns_by_link && before.frame_pointer_is_callers);
  assert_true(during.frame_pointer_is_set && during.never_signs && !during.returns_by_link);
  assert_int_equal(during.frame_size, 48);
  assert_int_equal(during.return_slot_depth, 40);
  assert_int_equal(during.frame_pointer_depth, 48);
  assert_true(after.returns_by_link && after.has_frame_size);
  assert_int_equal(after.frame_size, 0);
}

static void a_leaf_has_no_slot(void **state) {
  (void)state;
  struct code_facts facts = scan(WORDS(SUB(SP, SP, 32), STR(0, SP, 8), ADD(SP, SP, 32), RET), 1);
  assert_true(facts.returns_by_link && !facts.makes_calls);
  assert_int_equal(facts.return_slot_depth, 0);
  assert_int_equal(facts.body_size, 32);
}

static void a_slot_with_no_frame_record(void **state) {
  (void)state;
  struct code_facts facts =
      scan(WORDS(PACIASP, SUB(SP, SP, 64), STR(30, SP, 48), BLR(0), LDR(30, SP, 48), RETAA), 3);
  assert_int_equal(facts.return_slot_depth, 16);
  assert_false(facts.keeps_frame_pointer || facts.never_signs);
}

static void a_path_may_return_before_the_prologue(void **state) {
  (void)state;
  struct words code = WORDS(CBZ(12), PUSH_RECORD(16), BL(0x800), RET);
  assert_int_equal(scan(code, 2).frame_size, 16);
  // The call before it never returns.
  assert_true(scan(code, 3).returns_by_link);
}

static void alloca_leaves_only_the_fixed_part_known(void **state) {
  (void)state;
  uint32_t allocate = 0xcb2063ff; // sub sp, sp, x0
  struct code_facts facts =
      scan(WORDS(PUSH_RECORD(16), ADD(29, SP, 0), SUB(SP, SP, 32), allocate, BLR(1)), 4);
  assert_true(facts.allocates);
  assert_false(facts.has_frame_size || facts.switches_stack);
  assert_int_equal(facts.fixed_size, 32);
}

static void a_global_is_the_canary_only_if_its_copy_is_compared(void **state) {
  (void)state;
#define COPIES PUSH_RECORD(48), NEXT_PAGE(0), LDR(1, 0, DATA % 0x1000), STR(1, SP, 40), BLR(2)
  uint32_t compare = 0xeb01005f; // cmp x2, x1
  struct code_facts facts = scan(WORDS(COPIES, LDR(2, SP, 40), compare), 0);
  assert_int_equal(facts.canary, -8);
  assert_int_equal(facts.canary_address, DATA);
  assert_int_equal(scan(WORDS(COPIES, LDR(2, SP, 32), compare), 0).canary, 0);
}

static void a_call_of_the_entry_hook(void **state) {
  (void)state;
  struct words code = WORDS(PUSH_RECORD(16), BL(HOOK - CODE - 4), MARKER, MARKER, LDR(30, SP, 8),
                            POP_RECORD(16), RET);
  struct code_facts facts = scan(code, 0);
  assert_true(facts.instrumented && facts.awaits_entry && !facts.makes_calls);
  assert_false(scan(code, 5).awaits_entry);
}

static void calls_returns_and_stubs(void **state) {
  (void)state;
  const struct instruction_set *a64 = &a64_instructions;
  uint64_t callee;
  assert_int_equal(a64->follows_call(READER(BL(0x20)), CODE + 4, &callee), ANSWER_YES);
  assert_int_equal(callee, CODE + 0x20);
  assert_int_equal(a64->follows_call(READER(BLR(3)), CODE + 4, &callee), ANSWER_YES);
  assert_int_equal(callee, 0);
  assert_int_equal(a64->follows_call(READER(BL(0x20), BL(0x20)), CODE + 5, &callee), ANSWER_NO);
  assert_int_equal(a64->follows_call(READER(BLR(3)), CODE, &callee), ANSWER_UNKNOWN);
  assert_int_equal(a64->is_return(READER(RETAA), CODE), ANSWER_YES);
  assert_true(a64->checks_signature(READER(RETAA), CODE));
  assert_true(a64->checks_signature(READER(AUTIASP), CODE));
  assert_false(a64->checks_signature(READER(RET), CODE));
  assert_int_equal(
      a64->stub_target(READER(BTI_C, NEXT_PAGE(16), LDR(17, 16, 8), ADD(16, 16, 8), BR(17)), CODE),
      LINKED);
  assert_int_equal(a64->stub_target(READER(NEXT_PAGE(16), ADD(16, 16, 8), BR(16)), CODE), DATA);
  assert_int_equal(a64->stub_target(READER(NEXT_PAGE(16), LDR(17, 16, 8), RET), CODE), 0);
}

static void what_an_instruction_does_with_its_registers(void **state) {
  (void)state;
  const struct code_reader *store = READER(STR(1, 19, 16));
  struct registers registers = {0};
  struct instruction_facts facts;
  assert_true(a64_instructions.examine(store, CODE, &registers, 0, &facts));
  assert_true(facts.accesses[0].writes && !facts.accesses[0].known);
  register_set(&registers, AARCH64_X19, UINT64_C(0x2a) << 56 | (DATA - 16)); // with a tag
  assert_true(a64_instructions.examine(store, CODE, &registers, 0, &facts));
  assert_int_equal(facts.accesses[0].range.start, DATA);
  assert_string_equal(a64_instructions.format(store, CODE).text, "str x1, [x19, #16]");
  assert_int_equal(a64_instructions.guess_callee(READER(LDR(2, 19, 16), BLR(2)),
                                                 (struct range){CODE, CODE + 8},
                                                 &(struct registers){0}),
                   0);
  register_set(&registers, AARCH64_X19, DATA - 16);
  assert_int_equal(a64_instructions.guess_callee(READER(LDR(2, 19, 16), BLR(2)),
                                                 (struct range){CODE, CODE + 8}, &registers),
                   LINKED);
}

#ifdef __aarch64__
#define ASSERT_PLACES(number, member)                                                              \
  do {                                                                                             \
    assert_int_equal(arch_aarch64.regset_offsets[number],                                          \
                     offsetof(struct user_regs_struct, member));                                   \
    assert_int_equal(arch_aarch64.signal_frame_offsets[number],                                    \
                     sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.member));                \
  } while (0)

static void the_table_agrees_with_the_hosts_headers(void **state) {
  (void)state;
  ASSERT_PLACES(AARCH64_X0, regs[0]);
  ASSERT_PLACES(AARCH64_X19, regs[19]);
  ASSERT_PLACES(AARCH64_X29, regs[29]);
  ASSERT_PLACES(AARCH64_X30, regs[30]);
  ASSERT_PLACES(AARCH64_SP, sp);
  ASSERT_PLACES(AARCH64_PC, pc);
  assert_int_equal(arch_aarch64.regset_size, sizeof(struct user_regs_struct));
}
#endif

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_return_address_moves_to_its_slot_and_back),
      cmocka_unit_test(a_leaf_has_no_slot),
      cmocka_unit_test(a_slot_with_no_frame_record),
      cmocka_unit_test(a_path_may_return_before_the_prologue),
      cmocka_unit_test(alloca_leaves_only_the_fixed_part_known),
      cmocka_unit_test(a_global_is_the_canary_only_if_its_copy_is_compared),
      cmocka_unit_test(a_call_of_the_entry_hook),
      cmocka_unit_test(calls_returns_and_stubs),
      cmocka_unit_test(what_an_instruction_does_with_its_registers),
#ifdef __aarch64__
      cmocka_unit_test(the_table_agrees_with_the_hosts_headers),
#endif
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
