// The symbolizer's containers and its tidying of names.
#include "common/array.h"
#include "common/span.h"
#include "symbolize/dwarf/cache.h"
#include "symbolize/elf/range_map.h"
#include "symbolize/elf/symbol_names.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static uint64_t next_random(uint64_t *state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return *state >> 33;
}

static void check_address(const struct range_map *map, uint64_t address) {
  size_t covering = 0;
  for (size_t i = 0; i < map->count; i++)
    covering += map->ranges[i].start <= address && address < map->ranges[i].end;
  const struct range_entry *previous = NULL;
  for (const struct range_entry *range = range_map_find(map, address); range;
       range = range_map_next(map, address, range)) {
    assert_in_range(address, range->start, range->end - 1);
    assert_true(!previous || range->start < previous->start ||
                (range->start == previous->start && range->value > previous->value));
    previous = range;
    covering--;
  }
  assert_int_equal(covering, 0);
}

// The larger maps are too disordered for the insertion sort.
static void range_map_agrees_with_a_plain_loop(void **state) {
  (void)state;
  uint64_t random = 1;
  for (size_t count = 0; count < 2000; count = 2 * count + 1) {
    struct range_map map = {0};
    for (size_t i = 0; i < count; i++) {
      uint64_t start = next_random(&random) % 1000;
      assert_true(range_map_add(&map, start, start + next_random(&random) % (i % 9 ? 8 : 400), i));
    }
    range_map_sort(&map);
    for (uint64_t address = 0; address < 1500; address++)
      check_address(&map, address);
    range_map_free(&map);
  }
}

static void cache_keeps_entries_as_it_grows(void **state) {
  (void)state;
  static char keys[1001];
  struct cache cache = {0};
  for (size_t i = 0; i < 1000; i++) {
    assert_null(cache_get(&cache, &keys[i]));
    cache_put(&cache, &keys[i], &keys[i + 1]);
  }
  for (size_t i = 0; i < 1000; i++)
    assert_ptr_equal(cache_get(&cache, &keys[i]), &keys[i + 1]);
  cache_free(&cache);
}

static void span_stops_at_its_end(void **state) {
  (void)state;
  static const unsigned char bytes[] = {0x34, 0x12, 0x80, 0x7f, 'a', 0, 'b'};
  struct span span = {.bytes = bytes, .size = sizeof bytes};
  assert_int_equal(span_integer(&span, 2), 0x1234);
  assert_int_equal(span_leb128(&span, true), -128);
  assert_string_equal(span_string(&span), "a");
  assert_false(span.overrun);
  assert_null(span_string(&span));
  assert_int_equal(span_integer(&span, 1), 0);
  assert_true(span.overrun);
}

static void only_a_compilers_suffixes_are_removed(void **state) {
  (void)state;
  static const char *const names[][2] = {
      {"f.cold", "f"},
      {"f.part.0.isra.12.cold", "f"},
      {"f.llvm.8273645", "f"},
      {"memcpy@@GLIBC_2.14", "memcpy"},
      {"puts@plt", "puts@plt"},
      {"main.main", "main.main"},
      {"main._omp_fn.0", "main._omp_fn.0"},
      {".cold", ".cold"},
      {"_Znot mangled", "_Znot mangled"},
      {"_Z1fi.cold", WITH_BFD ? "f(int)" : "_Z1fi"},
      {"_Z1fi@plt", WITH_BFD ? "f(int)@plt" : "_Z1fi@plt"},
  };
  struct pool pool = {0};
  for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
    assert_string_equal(symbol_name_readable(&pool, names[i][0]), names[i][1]);
  pool_free(&pool);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(range_map_agrees_with_a_plain_loop),
      cmocka_unit_test(cache_keeps_entries_as_it_grows),
      cmocka_unit_test(span_stops_at_its_end),
      cmocka_unit_test(only_a_compilers_suffixes_are_removed),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
