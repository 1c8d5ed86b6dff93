// The parser of /proc/PID/maps, and the search of this process's own.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <string.h>

#include "runtime/lib/sys/own_maps.h"
#include "runtime/lib/sys/system.h"

static struct maps_line parsed(const char *text) {
  struct maps_line line;
  assert_true(shstk_maps_parse(text, strlen(text), &line));
  return line;
}

static void assert_path(struct maps_line line, size_t capacity, const char *expected) {
  char path[64];
  shstk_maps_copy_path(&line, path, capacity);
  assert_string_equal(path, expected);
}

static void every_field_is_read(void **state) {
  (void)state;
  struct maps_line line =
      parsed("7f00a000-ffffffffff601000 r-xs 0001f000 103:0a 4199    /a b/c\\012d (deleted)\n");
  assert_int_equal(line.start, 0x7f00a000);
  assert_int_equal(line.end, 0xffffffffff601000);
  assert_true(line.readable && !line.writable && line.executable && line.shared);
  assert_int_equal(line.offset, 0x1f000);
  assert_int_equal(line.major, 0x103);
  assert_int_equal(line.minor, 10);
  assert_int_equal(line.inode, 4199);
  assert_path(line, 64, "/a b/c\nd (deleted)");
  assert_path(line, 5, "/a b");

  line = parsed("1000-2000 -w-p 00000000 00:00 0 \n");
  assert_true(!line.readable && line.writable && !line.executable && !line.shared);
  assert_int_equal(line.path_length, 0);
}

static void an_edited_copy_is_read(void **state) {
  (void)state;
  struct maps_line line = parsed("  0x1A000-0X1B000\tr-xp  0 FD:1\t7\t[vdso]");
  assert_int_equal(line.start, 0x1a000);
  assert_int_equal(line.major, 0xfd);
  assert_path(line, 64, "[vdso]");
}

static void other_lines_are_refused(void **state) {
  (void)state;
  const char *others[] = {"Size:  4 kB", "1000-2000 r-zp 0 0:0 0", "1000 2000 r-xp 0 0:0 0",
                          "10000000000000000-2000 r-xp 0 0:0 0"};
  struct maps_line line;
  for (size_t i = 0; i < sizeof others / sizeof *others; i++)
    assert_false(shstk_maps_parse(others[i], strlen(others[i]), &line));
}

static void nothing_past_the_length_is_read(void **state) {
  (void)state;
  const char whole[] = "0x1000-2000 r-xp 0 0:0 5";
  char *end = (char *)shstk_map_guarded(PAGE_BYTES) + PAGE_BYTES;
  struct maps_line line;
  for (size_t length = 0; length < sizeof whole; length++)
    assert_int_equal(shstk_maps_parse(memcpy(end - length, whole, length), length, &line),
                     length == strlen(whole));
}

static void own_mappings_are_found(void **state) {
  (void)state;
  uintptr_t page = (uintptr_t)shstk_map_guarded(PAGE_BYTES);
  struct mapping mapping;
  assert_int_equal(shstk_mapping_find(page + 1, &mapping), 0);
  assert_true(mapping.start == page && mapping.end == page + PAGE_BYTES && !mapping.executable);
  assert_int_equal(shstk_mapping_find((uintptr_t)parsed, &mapping), 0);
  assert_true(mapping.executable);
  assert_int_equal(shstk_mapping_find(1, &mapping), -EFAULT);
  assert_int_equal(shstk_mapping_find(UINTPTR_MAX, &mapping), -EFAULT);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_field_is_read),     cmocka_unit_test(an_edited_copy_is_read),
      cmocka_unit_test(other_lines_are_refused), cmocka_unit_test(nothing_past_the_length_is_read),
      cmocka_unit_test(own_mappings_are_found),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
