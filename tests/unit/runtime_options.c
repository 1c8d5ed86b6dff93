// struct shstk_log_options, as callers built against older and newer headers would pass it.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <string.h>

#include "runtime/abi/shstk.h"
#include "runtime/lib/sys/system.h"

static char *guard_page;
static char text[1024];

// The struct ends at a guard page, where reading past it faults.
static int format_with_size(size_t size, long later_member) {
  struct {
    struct shstk_log_options options;
    long later_member;
  } whole = {{size, SHSTK_LOG_BARE, .prefix = "> ", .heading = "title"}, later_member};
  size_t present = size < sizeof size ? sizeof size : size / sizeof size * sizeof size;
  return shstk_format_trace(text, sizeof text, memcpy(guard_page - present, &whole, present));
}

static void assert_starts(const char *start) {
  assert_memory_equal(text, start, strlen(start));
}

static void missing_members_take_their_defaults(void **state) {
  (void)state;
  assert_true(format_with_size(offsetof(struct shstk_log_options, context), 0) > 0);
  assert_starts("> title\n> {{{bt:0:");
  assert_true(format_with_size(offsetof(struct shstk_log_options, heading), 0) > 0);
  assert_starts("> {{{bt:0:");
  assert_true(format_with_size(offsetof(struct shstk_log_options, prefix), 0) > 0);
  assert_starts("{{{bt:0:");
  assert_true(format_with_size(sizeof(size_t), 0) > 0);
  assert_starts("{{{reset}}}");
}

static void an_unknown_member_must_be_zero(void **state) {
  (void)state;
  size_t longer = sizeof(struct shstk_log_options) + sizeof(long);
  assert_true(format_with_size(longer, 0) > 0);
  assert_starts("> title\n");
  assert_int_equal(format_with_size(longer, 1L << 62), -EINVAL);
}

static void a_size_of_no_release_is_refused(void **state) {
  (void)state;
  assert_int_equal(format_with_size(0, 0), -EINVAL);
  assert_int_equal(format_with_size(offsetof(struct shstk_log_options, prefix) + 4, 0), -EINVAL);
}

int main(void) {
  guard_page = (char *)shstk_map_guarded(PAGE_BYTES) + PAGE_BYTES;
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(missing_members_take_their_defaults),
      cmocka_unit_test(an_unknown_member_must_be_zero),
      cmocka_unit_test(a_size_of_no_release_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
