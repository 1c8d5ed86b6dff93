// The check of an ordinary stack against a hardware shadow stack, on stacks that are built here.
#include "common/signal_names.h"
#include "tests/unit/built_x86_64.h"

struct slots {
  uint64_t main, outer, middle, inner, leaf;
};

static struct slots call_down_to_leaf(struct built *built) {
  struct slots slots;
  slots.main = call(built, MAIN);
  slots.outer = call(built, OUTER);
  slots.middle = call(built, MIDDLE);
  slots.inner = call(built, INNER);
  slots.leaf = call(built, LEAF);
  return slots;
}

static const struct slot *frame_pointer_slot(const struct trace *trace, size_t index) {
  return &trace->frames.items[index].slots[SHSTK_SLOT_FRAME_POINTER];
}

static void an_intact_stack(void **state) {
  struct slots slots = call_down_to_leaf(*state);
  const struct trace *trace = built_analyse(*state);
  assert_chain(trace->frames, LEAF, INNER, MIDDLE, OUTER, MAIN, START);
  assert_int_equal(trace->verdict, SHSTK_VERDICT_INTACT);
  assert_int_equal(trace->incomplete.code, REASON_NONE);
  assert_int_equal(trace->coverage.checked, 5);
  assert_slot(return_slot(trace, 0), SLOT_INTACT, slots.leaf);
  assert_slot(return_slot(trace, 2), SLOT_INTACT, slots.middle);
  assert_slot(frame_pointer_slot(trace, 2), SLOT_INTACT, slots.middle - WORD_BYTES);
  assert_slot(return_slot(trace, 4), SLOT_INTACT, slots.main);
}

static void an_overwritten_return_address(void **state) {
  struct slots slots = call_down_to_leaf(*state);
  *stack_word(*state, slots.inner) = SMASHED;
  const struct trace *trace = built_analyse(*state);
  assert_chain(trace->frames, LEAF, INNER, MIDDLE, OUTER, MAIN, START);
  assert_int_equal(trace->verdict, SHSTK_VERDICT_DAMAGED);
  assert_slot(return_slot(trace, 0), SLOT_INTACT, slots.leaf);
  assert_slot(return_slot(trace, 1), SLOT_DAMAGED, slots.inner);
  assert_int_equal(return_slot(trace, 1)->found, SMASHED);
  assert_int_equal(return_slot(trace, 1)->expected, call_address(MIDDLE, 1));
  assert_slot(return_slot(trace, 2), SLOT_INTACT, slots.middle);
  assert_int_equal(trace->overwritten.start, slots.inner);
  assert_int_equal(trace->overwritten.end, slots.inner + sizeof "AAAAAAAA"); // it reads as text
}

static void a_return_address_replaced_by_another(void **state) {
  struct slots slots = call_down_to_leaf(*state);
  *stack_word(*state, slots.inner) = call_address(ALLOCATOR, 1);
  const struct trace *trace = built_analyse(*state);
  assert_chain(trace->frames, LEAF, INNER, MIDDLE, OUTER, MAIN, START);
  assert_slot(return_slot(trace, 1), SLOT_DAMAGED, slots.inner);
}

static void an_overflow_through_several_frames(void **state) {
  struct slots slots = call_down_to_leaf(*state);
  for (uint64_t at = slots.leaf + WORD_BYTES; at <= slots.outer; at += WORD_BYTES)
    *stack_word(*state, at) = SMASHED;
  const struct trace *trace = built_analyse(*state);
  assert_slot(return_slot(trace, 1), SLOT_DAMAGED, slots.inner);
  assert_slot(return_slot(trace, 2), SLOT_DAMAGED, slots.middle);
  assert_slot(return_slot(trace, 3), SLOT_DAMAGED, slots.outer);
  assert_slot(return_slot(trace, 4), SLOT_INTACT, slots.main);
  assert_int_equal(trace->frames.items[3].placement, PLACED_BY_SIZE);
  assert_int_equal(trace->overwritten.end, slots.outer + sizeof "AAAAAAAA");
}

static void an_overwritten_saved_frame_pointer(void **state) {
  struct slots slots = call_down_to_leaf(*state);
  uint64_t saved_at = slots.middle - WORD_BYTES, right = slots.outer - WORD_BYTES;
  *stack_word(*state, saved_at) = SMASHED;
  const struct trace *trace = built_analyse(*state);
  assert_int_equal(trace->verdict, SHSTK_VERDICT_DAMAGED);
  assert_slot(frame_pointer_slot(trace, 2), SLOT_DAMAGED, saved_at);
  assert_int_equal(frame_pointer_slot(trace, 2)->expected, right);
  assert_slot(return_slot(trace, 2), SLOT_INTACT, slots.middle);
  assert_slot(return_slot(trace, 3), SLOT_INTACT, slots.outer);
  assert_int_equal(frame_fp(&trace->frames.items[3]), right);
}

static void a_refused_return(void **state) {
  struct built *built = *state;
  struct slots slots = call_down_to_leaf(built);
  *stack_word(built, slots.leaf) = SMASHED;
  run_to_return(built);
  built->signal = (struct crash_signal){SIGSEGV, true, SEGV_CPERR, 0};
  const struct trace *trace = built_analyse(built);
  assert_int_equal(trace->refused.cause, SHSTK_REFUSAL_OVERWRITTEN);
  assert_int_equal(trace->refused.expected->pc, call_address(INNER, 1));
  assert_int_equal(trace->refused.found->pc, SMASHED);
  assert_slot(return_slot(trace, 0), SLOT_DAMAGED, slots.leaf);
}

static void entries_that_a_jump_left_are_not_frames(void **state) {
  struct built *built = *state;
  call(built, MAIN);
  uint64_t slot = call(built, OUTER);
  struct registers jump_buffer = built->thread.registers;
  call(built, MIDDLE);
  call(built, INNER);
  built->thread.registers = jump_buffer;
  call(built, LEAF);
  const struct trace *trace = built_analyse(built);
  assert_chain(trace->frames, LEAF, OUTER, MAIN, START);
  assert_chain(trace->candidates, MIDDLE, OUTER);
  assert_slot(return_slot(trace, 1), SLOT_INTACT, slot);
  assert_int_equal(trace->verdict, SHSTK_VERDICT_UNKNOWN);
  assert_int_equal(trace->unknown.code, REASON_DEAD_ENTRIES);
}

// The next entry's call goes through a pointer, so the code cannot show that it has ended.
static void a_jump_that_no_slot_can_show_makes_the_trace_partial(void **state) {
  struct built *built = *state;
  uint64_t oldest = call(built, MAIN);
  uint64_t slot = call(built, OUTER);
  struct registers jump_buffer = built->thread.registers;
  call(built, MIDDLE);
  enter(built, LEAF, function_address(TRAMPOLINE + 1) + 2);
  built->thread.registers = jump_buffer;
  built_add_function(built, BYTES(0xff, 0xd0, 0xc3), BYTES(DW_CFA_nop)); // call *%rax; ret
  call(built, LEAF);
  for (uint64_t at = slot; at <= oldest; at += WORD_BYTES)
    *stack_word(built, at) = SMASHED;
  const struct trace *trace = built_analyse(built);
  assert_int_equal(trace->verdict, SHSTK_VERDICT_DAMAGED);
  assert_int_equal(trace->incomplete.code, REASON_JUMP_POSSIBLE);
  assert_int_equal(function_number(trace->incomplete.site->pc), OUTER);
}

static void a_stack_with_no_intact_slot_and_no_recursion_is_complete(void **state) {
  struct slots slots = call_down_to_leaf(*state);
  for (uint64_t at = slots.leaf; at <= slots.main; at += WORD_BYTES)
    *stack_word(*state, at) = SMASHED;
  const struct trace *trace = built_analyse(*state);
  assert_chain(trace->frames, LEAF, INNER, MIDDLE, OUTER, MAIN, START);
  assert_int_equal(trace->incomplete.code, REASON_NONE);
}

static void a_signal_frame(void **state) {
  struct built *built = *state;
  call(built, MAIN);
  uint64_t slot = call(built, OUTER), interrupted = PROGRAM_COUNTER(built);
  deliver_signal(built, INNER);
  const struct trace *trace = built_analyse(built);
  assert_chain(trace->frames, INNER, TRAMPOLINE, OUTER, MAIN, START);
  assert_true(trace->frames.items[1].is_restorer);
  assert_int_equal(trace->frames.items[2].source, SHSTK_SOURCE_SIGNAL_CONTEXT);
  assert_int_equal(trace->frames.items[2].site->pc, interrupted);
  assert_slot(return_slot(trace, 2), SLOT_INTACT, slot);
  assert_int_equal(trace->verdict, SHSTK_VERDICT_INTACT);
}

static void a_spoiled_signal_frame_is_a_gap(void **state) {
  struct built *built = *state;
  call(built, MAIN);
  call(built, OUTER);
  *stack_word(built, deliver_signal(built, INNER)) = SMASHED;
  const struct trace *trace = built_analyse(built);
  assert_chain(trace->frames, INNER, TRAMPOLINE, MAIN, START);
  assert_true(trace->frames.items[2].gap_before);
  assert_int_equal(trace->unknown.code, REASON_CONTEXT_LOST);
}

static void an_unreadable_stack_is_not_called_damaged(void **state) {
  struct built *built = *state;
  call_down_to_leaf(built);
  built->stack_is_unreadable = true;
  const struct trace *trace = built_analyse(built);
  assert_chain(trace->frames, LEAF, INNER, MIDDLE, OUTER, MAIN, START);
  assert_int_equal(trace->incomplete.code, REASON_NONE);
  assert_int_equal(trace->verdict, SHSTK_VERDICT_UNKNOWN);
  assert_int_equal(trace->unknown.code, REASON_STACK_UNREADABLE);
  assert_int_equal(trace->coverage.checked, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ON_BUILT_PROGRAM(an_intact_stack),
      ON_BUILT_PROGRAM(an_overwritten_return_address),
      ON_BUILT_PROGRAM(a_return_address_replaced_by_another),
      ON_BUILT_PROGRAM(an_overflow_through_several_frames),
      ON_BUILT_PROGRAM(an_overwritten_saved_frame_pointer),
      ON_BUILT_PROGRAM(a_refused_return),
      ON_BUILT_PROGRAM(entries_that_a_jump_left_are_not_frames),
      ON_BUILT_PROGRAM(a_jump_that_no_slot_can_show_makes_the_trace_partial),
      ON_BUILT_PROGRAM(a_stack_with_no_intact_slot_and_no_recursion_is_complete),
      ON_BUILT_PROGRAM(a_signal_frame),
      ON_BUILT_PROGRAM(a_spoiled_signal_frame_is_a_gap),
      ON_BUILT_PROGRAM(an_unreadable_stack_is_not_called_damaged),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
