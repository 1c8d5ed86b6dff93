// The searches for a frame's return slot and for a jump's landing, on stacks that are built here.
#include "coredump/check/jump.h"
#include "tests/unit/built_x86_64.h"

static struct engine *engine_of(struct built *built) {
  return &built->analysis->engine;
}

static void a_walk_counts_right_and_wrong_slots(void **state) {
  struct built *built = *state;
  call(built, MAIN);
  call(built, OUTER);
  *stack_word(built, call(built, MIDDLE)) = SMASHED;
  call(built, LEAF);
  const struct trace *trace = built_frames(built);
  struct probe probe = probe_from(engine_of(built), trace, 0, built->thread.registers, false);
  assert_int_equal(probe.matches, 3);
  assert_int_equal(probe.mismatches, 1);
  assert_int_equal(probe.first_wrong_value, SMASHED);
  assert_true(probe.starts_well && probe.ends_well);
}

static void the_search_passes_over_an_old_copy(void **state) {
  struct built *built = *state;
  call(built, MAIN);
  uint64_t slot = call(built, ALLOCATOR);
  *stack_word(built, STACK_POINTER(built) + WORD_BYTES) = *stack_word(built, slot);
  const struct trace *trace = built_frames(built);
  struct step step;
  assert_true(probe_search(engine_of(built), trace, 0, STACK_POINTER(built), &step));
  assert_int_equal(step.slot, slot);
  assert_int_equal(step.cfa, slot + WORD_BYTES);
}

static void an_overwritten_slot_is_found_by_counting_back(void **state) {
  struct built *built = *state;
  call(built, MAIN);
  call(built, OUTER);
  call(built, MIDDLE);
  call(built, INNER);
  uint64_t slot = call(built, ALLOCATOR);
  *stack_word(built, slot) = SMASHED;
  const struct trace *trace = built_frames(built);
  struct step step;
  assert_false(probe_search(engine_of(built), trace, 0, STACK_POINTER(built), &step));
  assert_true(probe_count_back(engine_of(built), trace, 0, STACK_POINTER(built), &step));
  assert_int_equal(step.slot, slot);
}

static void a_wild_stack_pointer_sends_the_search_to_the_threads_stack(void **state) {
  struct built *built = *state;
  call(built, MAIN);
  uint64_t slot = call(built, ALLOCATOR);
  STACK_POINTER(built) = FRAME_POINTER(built) = SMASHED;
  const struct trace *trace = built_analyse(built);
  assert_int_equal(trace->frames.items[0].placement, PLACED_BY_SEARCH);
  assert_slot(return_slot(trace, 0), SLOT_INTACT, slot);
}

static void the_search_ends_with_its_budget(void **state) {
  struct built *built = *state;
  call(built, MAIN);
  call(built, ALLOCATOR);
  struct trace *trace = built_frames(built);
  struct step step;
  trace->budget.effort = ALLOCATED_BYTES / WORD_BYTES;
  engine_of(built)->effort_left = 0;
  assert_false(probe_search(engine_of(built), trace, 0, STACK_POINTER(built), &step));
  assert_true(trace->budget.exhausted);
}

// Where a jump may have landed in frame 0, if its slot holds this return address and its caller's
// frame is smashed.
static size_t find_landing(struct built *built, uint64_t slot, uint64_t return_address) {
  *stack_word(built, slot) = return_address;
  for (uint64_t at = slot + WORD_BYTES; at < STACK + STACK_BYTES; at += WORD_BYTES)
    *stack_word(built, at) = SMASHED;
  struct trace *trace = built_frames(built);
  struct engine *engine = engine_of(built);
  // Without a site, the frame past the end is a crash for whoever takes it for a caller.
  trace_add_frame(engine, trace, NULL, SHSTK_SOURCE_SHADOW);
  trace_drop_frames(engine, trace, trace->frames.count - 1);
  struct step step;
  assert_true(step_by_rules(engine, trace->frames.items[0].site, &built->thread.registers, &step));
  return jump_find_by_slot(engine, trace, 0, &step, false);
}

static void a_jump_is_not_sought_past_the_oldest_frame(void **state) {
  struct built *built = *state;
  call(built, MAIN);
  built->thread.shadow_pointer += WORD_BYTES; // it was turned on in MAIN
  call(built, OUTER);
  assert_int_equal(find_landing(built, call(built, LEAF), call_address(MAIN, 1)), 0);
}

static void a_jump_is_not_sought_past_a_signal_trampoline(void **state) {
  struct built *built = *state;
  call(built, MAIN);
  deliver_signal(built, INNER);
  assert_int_equal(find_landing(built, call(built, LEAF), function_address(TRAMPOLINE)), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      ON_BUILT_PROGRAM(a_walk_counts_right_and_wrong_slots),
      ON_BUILT_PROGRAM(the_search_passes_over_an_old_copy),
      ON_BUILT_PROGRAM(an_overwritten_slot_is_found_by_counting_back),
      ON_BUILT_PROGRAM(a_wild_stack_pointer_sends_the_search_to_the_threads_stack),
      ON_BUILT_PROGRAM(the_search_ends_with_its_budget),
      ON_BUILT_PROGRAM(a_jump_is_not_sought_past_the_oldest_frame),
      ON_BUILT_PROGRAM(a_jump_is_not_sought_past_a_signal_trampoline),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
