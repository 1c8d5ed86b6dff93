// The limit on frames, which a core would need gigabytes to reach.
#include "coredump/walk/trace.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void a_thread_keeps_its_share_when_the_others_have_the_rest(void **state) {
  (void)state;
  enum {
    SHARE = 100
  };
  struct engine engine = {.entry_count = MAX_FRAMES, .frame_count = MAX_FRAMES};
  struct trace trace = {.budget.frames = SHARE};
  engine_use_budget(&engine, &trace.budget);

  for (int i = 0; i < SHARE; i++) {
    assert_true(trace_add_entry(&engine, &trace, (struct shadow_entry){1, 0}));
    assert_non_null(trace_add_frame(&engine, &trace, NULL, SHSTK_SOURCE_SHADOW));
  }
  assert_int_equal(trace.incomplete.code, REASON_NONE);
  assert_false(trace_add_entry(&engine, &trace, (struct shadow_entry){1, 0}));
  assert_null(trace_add_frame(&engine, &trace, NULL, SHSTK_SOURCE_SHADOW));
  assert_int_equal(trace.incomplete.code, REASON_TOTAL_FRAME_LIMIT);
  trace_free(&trace);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_thread_keeps_its_share_when_the_others_have_the_rest),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
