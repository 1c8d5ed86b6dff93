// What the x86-64 table reads from machine code, and where it takes the registers to lie.
#include "coredump/arch/x86_64/x86_64.h"
#include "tests/unit/built_target.h"

#ifdef __x86_64__
#include <sys/user.h>
#include <ucontext.h>
#endif

enum {
  CODE = 0x1000,
  HOOK = 0x1100,
  DATA = 0x1080, // one word, which holds LINKED
  LINKED = 0x7777,
};

#define PUSH_RBX 0x53
#define POP_RBX 0x5b
#define SET_UP_FRAME 0x55, 0x48, 0x89, 0xe5 // push %rbp; mov %rsp, %rbp
#define SUB_RSP(bytes) 0x48, 0x83, 0xec, bytes
#define ADD_RSP(bytes) 0x48, 0x83, 0xc4, bytes
#define CALL_RAX 0xff, 0xd0
#define CALL(offset) 0xe8, offset, 0, 0, 0
#define JE(offset) 0x74, offset
#define LEAVE 0xc9
#define RET 0xc3

static struct code_facts scan_from(uint64_t entry_size, struct bytes code, uint64_t offset) {
  struct range range = {CODE, CODE + code.size}, hook = {HOOK, HOOK + 16};
  struct code_facts facts = {.range = range};
  x86_instructions.scan_function(&(struct function_code){range, code.data, entry_size != 0,
                                                         entry_size, &hook, 1,
                                                         .arch = &arch_x86_64},
                                 CODE + offset, &facts);
  return facts;
}

static struct code_facts scan(struct bytes code, uint64_t offset) {
  return scan_from(WORD_BYTES, code, offset);
}

static bool read_code(void *context, uint64_t address, void *buffer, size_t size) {
  const struct bytes *code = context;
  if (address < CODE || address + size > CODE + code->size)
    return false;
  memcpy(buffer, code->data + (address - CODE), size);
  return true;
}

static bool read_data(void *context, uint64_t address, void *buffer, size_t size) {
  (void)context;
  memcpy(buffer, &(uint64_t){LINKED}, MIN(size, WORD_BYTES));
  return address == DATA && size <= WORD_BYTES;
}

#define READER(...) (&(struct code_reader){read_code, read_data, .context = &BYTES(__VA_ARGS__)})

static void a_frame_grows_and_shrinks(void **state) {
  (void)state;
  struct bytes code = BYTES(PUSH_RBX, SUB_RSP(32), CALL_RAX, ADD_RSP(32), POP_RBX, RET);
  assert_int_equal(scan(code, 0).frame_size, 8);
  assert_int_equal(scan(code, 1).frame_size, 16);
  assert_int_equal(scan(code, 6).frame_size, 48);
  assert_int_equal(scan(code, 11).frame_size, 16);
  struct code_facts facts = scan(code, 12);
  assert_int_equal(facts.frame_size, 8);
  assert_int_equal(facts.body_size, 48);
  assert_true(facts.known && facts.has_frame_size && facts.makes_calls);
  assert_false(facts.keeps_frame_pointer || facts.instrumented);
}

static void a_jump_carries_the_size_past_a_return(void **state) {
  (void)state;
  struct bytes code = BYTES(SUB_RSP(24), JE(5), ADD_RSP(24), RET, CALL_RAX, 0x0f, 0x0b);
  assert_int_equal(scan(code, 11).frame_size, 32);
}

static void paths_that_disagree_give_no_size(void **state) {
  (void)state;
  struct code_facts facts = scan(BYTES(JE(1), PUSH_RBX, CALL_RAX, RET), 3);
  assert_true(facts.known);
  assert_false(facts.has_frame_size);
}

static void a_cold_part_starts_with_its_frame_built(void **state) {
  (void)state;
  struct bytes code = BYTES(PUSH_RBX, CALL_RAX);
  assert_int_equal(scan_from(64, code, 1).frame_size, 72);
  assert_false(scan_from(0, code, 1).has_frame_size);
}

static void a_prologue_with_a_frame_pointer(void **state) {
  (void)state;
  struct code_facts facts = scan(BYTES(SET_UP_FRAME, SUB_RSP(48), CALL_RAX, LEAVE, RET), 11);
  assert_true(facts.keeps_frame_pointer);
  assert_false(facts.reuses_frame_pointer || facts.allocates);
  assert_int_equal(facts.frame_size, 8);
  assert_int_equal(facts.body_size, 64);
  assert_int_equal(facts.fixed_size, 48);
}

static void alloca_leaves_only_the_fixed_part_known(void **state) {
  (void)state;
  // sub %rax, %rsp
  struct code_facts facts =
      scan(BYTES(SET_UP_FRAME, SUB_RSP(16), 0x48, 0x29, 0xc4, CALL_RAX, LEAVE, RET), 11);
  assert_true(facts.allocates);
  assert_false(facts.has_frame_size || facts.switches_stack);
  assert_int_equal(facts.fixed_size, 16);
}

static void a_prologue_that_realigns(void **state) {
  (void)state;
  // lea 8(%rsp), %r10; and $-32, %rsp; push -8(%r10)
  struct code_facts facts = scan(BYTES(0x4c, 0x8d, 0x54, 0x24, 8, 0x48, 0x83, 0xe4, 0xe0, 0x41,
                                       0xff, 0x72, 0xf8, SET_UP_FRAME, CALL_RAX),
                                 17);
  assert_int_equal(facts.realigns.alignment, 32);
  assert_int_equal(facts.realigns.size, 8);
  assert_true(facts.copies_return_address && facts.keeps_frame_pointer);
}

static void the_place_of_the_canary(void **state) {
  (void)state;
  // mov %fs:0x28, %rax; mov %rax, 24(%rsp)
  struct bytes code = BYTES(SUB_RSP(40), 0x64, 0x48, 0x8b, 0x04, 0x25, 0x28, 0, 0, 0, 0x48, 0x89,
                            0x44, 0x24, 24, CALL_RAX);
  assert_int_equal(scan(code, 0).canary, -24);
}

static void code_that_misleads_an_unwinder(void **state) {
  (void)state;
  assert_true(scan(BYTES(0x31, 0xed, RET), 0).reuses_frame_pointer); // xor %ebp, %ebp
  struct code_facts facts =
      scan(BYTES(0x4c, 0x89, 0xc4, 0xff, 0xe2), 0); // mov %r8, %rsp; jmp *%rdx
  assert_true(facts.switches_stack && facts.jumps_up);
  assert_false(scan(BYTES(PUSH_RBX, 0x06), 0).known); // no such instruction
}

static void a_call_of_the_entry_hook(void **state) {
  (void)state;
  struct code_facts facts = scan(BYTES(CALL(HOOK - CODE - 5), RET), 0);
  assert_true(facts.instrumented);
  assert_false(facts.makes_calls);
  assert_true(facts.awaits_entry);
}

static void what_ends_before_a_return_address(void **state) {
  (void)state;
  const struct instruction_set *x86 = &x86_instructions;
  uint64_t callee;
  assert_int_equal(x86->follows_call(READER(CALL(0x20)), CODE + 5, &callee), ANSWER_YES);
  assert_int_equal(callee, CODE + 0x25);
  assert_int_equal(x86->follows_call(READER(SUB_RSP(8), CALL_RAX), CODE + 6, &callee), ANSWER_YES);
  assert_int_equal(callee, 0);
  assert_int_equal(x86->follows_call(READER(SUB_RSP(8)), CODE + 4, &callee), ANSWER_NO);
  assert_int_equal(x86->follows_call(READER(CALL_RAX), CODE, &callee), ANSWER_UNKNOWN);
  assert_true(x86->follows_empty_call(READER(CALL(0)), CODE + 5));
  assert_false(x86->follows_empty_call(READER(CALL(1)), CODE + 5));
  assert_true(x86->follows_system_call(READER(0x0f, 0x05), CODE + 2));
}

static void returns_and_stubs(void **state) {
  (void)state;
  const struct instruction_set *x86 = &x86_instructions;
  assert_int_equal(x86->is_return(READER(RET), CODE), ANSWER_YES);
  assert_int_equal(x86->is_return(READER(0xf3, RET), CODE), ANSWER_YES);
  assert_int_equal(x86->is_return(READER(LEAVE, RET), CODE), ANSWER_NO);
  assert_int_equal(x86->is_return(READER(RET), CODE + 1), ANSWER_UNKNOWN);
  // endbr64; bnd jmp *DATA(%rip)
  assert_int_equal(
      x86->stub_target(READER(0xf3, 0x0f, 0x1e, 0xfa, 0xf2, 0xff, 0x25, DATA - CODE - 11, 0, 0, 0),
                       CODE),
      LINKED);
  assert_int_equal(x86->stub_target(READER(SET_UP_FRAME, SUB_RSP(8), CALL_RAX, RET), CODE), 0);
}

static void what_an_instruction_does_with_its_registers(void **state) {
  (void)state;
  const struct code_reader *call = READER(0x41, 0xff, 0x53, 8); // call *8(%r11)
  struct registers registers = {0};
  struct instruction_facts facts;
  assert_true(x86_instructions.examine(call, CODE, &registers, 0, &facts));
  assert_true(facts.kind == INSTRUCTION_CALL && facts.indirect && !facts.has_value);
  register_set(&registers, X86_R11, DATA - 8);
  assert_true(x86_instructions.examine(call, CODE, &registers, 0, &facts));
  assert_true(facts.has_value);
  assert_int_equal(facts.value, LINKED);
  assert_string_equal(x86_instructions.format(call, CODE).text, "call *0x8(%r11)");

  // movaps %xmm0, (%r11)
  assert_true(
      x86_instructions.examine(READER(0x41, 0x0f, 0x29, 0x03), CODE, &registers, 0, &facts));
  assert_true(facts.accesses[0].writes && facts.accesses[0].misaligned);
  assert_int_equal(facts.accesses[0].range.start, DATA - 8);
}

#ifdef __x86_64__
#define ASSERT_PLACES(name, NAME)                                                                  \
  do {                                                                                             \
    assert_string_equal(arch_x86_64.register_names[X86_##NAME], #name);                            \
    assert_int_equal(arch_x86_64.regset_offsets[X86_##NAME],                                       \
                     offsetof(struct user_regs_struct, name));                                     \
    assert_int_equal(arch_x86_64.signal_frame_offsets[X86_##NAME],                                 \
                     offsetof(ucontext_t, uc_mcontext.gregs[REG_##NAME]));                         \
  } while (0)

static void the_table_agrees_with_the_hosts_headers(void **state) {
  (void)state;
  ASSERT_PLACES(rax, RAX);
  ASSERT_PLACES(rdx, RDX);
  ASSERT_PLACES(rcx, RCX);
  ASSERT_PLACES(rbx, RBX);
  ASSERT_PLACES(rsi, RSI);
  ASSERT_PLACES(rdi, RDI);
  ASSERT_PLACES(rbp, RBP);
  ASSERT_PLACES(rsp, RSP);
  ASSERT_PLACES(r8, R8);
  ASSERT_PLACES(r9, R9);
  ASSERT_PLACES(r10, R10);
  ASSERT_PLACES(r11, R11);
  ASSERT_PLACES(r12, R12);
  ASSERT_PLACES(r13, R13);
  ASSERT_PLACES(r14, R14);
  ASSERT_PLACES(r15, R15);
  ASSERT_PLACES(rip, RIP);
  assert_int_equal(arch_x86_64.regset_size, sizeof(struct user_regs_struct));
  assert_int_equal(arch_x86_64.thread_pointer.offset, offsetof(struct user_regs_struct, fs_base));
}
#endif

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_frame_grows_and_shrinks),
      cmocka_unit_test(a_jump_carries_the_size_past_a_return),
      cmocka_unit_test(paths_that_disagree_give_no_size),
      cmocka_unit_test(a_cold_part_starts_with_its_frame_built),
      cmocka_unit_test(a_prologue_with_a_frame_pointer),
      cmocka_unit_test(alloca_leaves_only_the_fixed_part_known),
      cmocka_unit_test(a_prologue_that_realigns),
      cmocka_unit_test(the_place_of_the_canary),
      cmocka_unit_test(code_that_misleads_an_unwinder),
      cmocka_unit_test(a_call_of_the_entry_hook),
      cmocka_unit_test(what_ends_before_a_return_address),
      cmocka_unit_test(returns_and_stubs),
      cmocka_unit_test(what_an_instruction_does_with_its_registers),
#ifdef __x86_64__
      cmocka_unit_test(the_table_agrees_with_the_hosts_headers),
#endif
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
