// The limit on frames, which a core would need gigabytes to reach.
#include "coredump/source/trace.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static void a_thread_keeps_its_share_when_the_others_have_the_rest(void **state) {
  (void)state;
  enum {
    SHARE = 100
  };
  struct error error;
  struct warnings warnings = {0};
  struct engine engine = {.entry_count = MAX_FRAMES, .frame_count = MAX_FRAMES};
  engine.modules.symbolizer = symbolizer_open(&(struct sym_options){.warnings = &warnings}, &error);
  struct trace trace = {.budget.frames = SHARE};
  engine_use_budget(&engine, &trace.budget);

  for (int i = 0; i < SHARE; i++) {
    assert_true(trace_add_entry(&engine, &trace, (struct shadow_entry){1, 0}));
    assert_non_null(trace_add_frame(&engine, &trace, NULL, SOURCE_SHADOW));
  }
  assert_string_equal(trace.incomplete_reason, "");
  assert_false(trace_add_entry(&engine, &trace, (struct shadow_entry){1, 0}));
  assert_null(trace_add_frame(&engine, &trace, NULL, SOURCE_SHADOW));
  assert_non_null(strstr(trace.incomplete_reason, "choose one thread with -t"));
  trace_free(&trace);
  symbolizer_close(engine.modules.symbolizer);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_thread_keeps_its_share_when_the_others_have_the_rest),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
