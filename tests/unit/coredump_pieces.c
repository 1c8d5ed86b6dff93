// The reader's small pure parts: patterns, extents and escaping.
#include "common/text.h"
#include "coredump/blame/pattern.h"
#include "coredump/report/words.h"
#include "coredump/target/extents.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define ASSERT_RUN(data, ignored, kind, size)                                                      \
  do {                                                                                             \
    struct run run =                                                                               \
        pattern_find_run((struct sample){(const void *)(data), ignored, sizeof(data)});            \
    assert_int_equal(run.pattern, kind);                                                           \
    assert_int_equal(run.length, size);                                                            \
  } while (0)

static void runs_end_where_their_pattern_does(void **state) {
  (void)state;
  static const int counter[] = {5, 8, 11, 14, 0};
  static const wchar_t wide[] = L"wide text";
  ASSERT_RUN("\0\0\0\0\1", NULL, PATTERN_ZEROS, 4);
  ASSERT_RUN("\xee\xef\xee\xef\xee\xef\xee\1", NULL, PATTERN_FILL, 7);
  ASSERT_RUN("caf\xc3\xa9 au lait\0\1\2", NULL, PATTERN_TEXT, 14);
  ASSERT_RUN(wide, NULL, PATTERN_TEXT, 37);
  ASSERT_RUN(counter, NULL, PATTERN_COUNTER, 16);
  ASSERT_RUN("\x91\x07\xd3\x18\xfa\x02\x80", NULL, PATTERN_NONE, 0);
}

static void a_run_goes_on_over_ignored_bytes(void **state) {
  (void)state;
  static const bool ignored[9] = {[3] = true, [4] = true};
  ASSERT_RUN("\xee\xee\xee\1\2\xee\xee\xee", ignored, PATTERN_FILL, 8);
  ASSERT_RUN("\xee\xee\xee\1\2\xee\xee\xee", NULL, PATTERN_FILL, 3);
}

static void overlapping_extents_lose_no_byte(void **state) {
  (void)state;
  struct extents extents = {0};
  char byte;
  assert_true(extents_add(&extents, (struct range){12, 14}, strdup("cd")));
  assert_true(extents_add(&extents, (struct range){15, 18}, strdup("fgh")));
  assert_true(extents_add(&extents, (struct range){10, 16}, strdup("abcdef")));
  extents_sort(&extents);
  for (uint64_t address = 10; address < 18; address++) {
    assert_int_equal(extents_read(&extents, address, &byte, 1), 1);
    assert_int_equal(byte, 'a' + address - 10);
  }
  assert_int_equal(extents_read(&extents, 9, &byte, 1) + extents_read(&extents, 18, &byte, 1), 0);
  extents_free(&extents);
}

static void an_address_is_not_shown_as_text(void **state) {
  (void)state;
  assert_string_equal(words_as_text(0x4847464544434241).text, "ABCDEFGH");
  assert_string_equal(words_as_text(0x44434241).text, "ABCD");
  assert_string_equal(words_as_text(0x555555556141).text, "");
  assert_string_equal(words_as_text(0x401141).text, "");
}

static void assert_written(void (*write)(FILE *, const char *), const char *text,
                           const char *wanted) {
  char buffer[64] = "";
  FILE *out = fmemopen(buffer, sizeof buffer, "w");
  write(out, text);
  fclose(out);
  assert_string_equal(buffer, wanted);
}

static void text_stays_text(void **state) {
  (void)state;
  assert_written(text_write_escaped, "\xc3\xa9\"\x1b\xc2\x9b", "\xc3\xa9\"\\x1b\\xc2\\x9b");
  assert_written(text_write_escaped, "\xc0\xaf\xe2\x82", "\\xc0\\xaf\\xe2\\x82");
  assert_written(text_write_json, "\"\\\n\xed\xa0\x80", "\"\\\"\\\\\\u000a\\\\xed\\\\xa0\\\\x80\"");
  assert_written(text_write_json, NULL, "null");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(runs_end_where_their_pattern_does),
      cmocka_unit_test(a_run_goes_on_over_ignored_bytes),
      cmocka_unit_test(overlapping_extents_lose_no_byte),
      cmocka_unit_test(an_address_is_not_shown_as_text),
      cmocka_unit_test(text_stays_text),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
