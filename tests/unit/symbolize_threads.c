// Several threads at once, each with a symbolizer of its own, name all the code of this program.
#include "common/array.h"
#include "symbolize/sym_file.h"

#include <link.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

extern const char __executable_start[], __etext[];

struct worker {
  pthread_t thread;
  pthread_barrier_t *start; // or NULL
  char missing_path[32];
  char *names; // of all that was found, one a line
  size_t names_size;
  struct warnings warnings;
};

static void name_all_code(struct sym_file *file, FILE *out) {
  const uint64_t step = 16, bias = _r_debug.r_map->l_addr; // the step is a PLT stub's size
  for (uint64_t at = (uintptr_t)__executable_start; at < (uintptr_t)__etext; at += step) {
    const struct sym_location *locations;
    size_t count = sym_file_lookup(file, at - bias, &locations);
    ARRAY_FOR_EACH (place, locations, count)
      fprintf(out, "%s %s:%u\n", place->function ?: "", place->file ?: "", place->line);
  }
  fprintf(out, "%d %d\n", !!sym_file_eh_frame(file), !!sym_file_debug_frame(file));
}

static void *work(void *argument) {
  struct worker *worker = argument;
  if (worker->start)
    pthread_barrier_wait(worker->start);
  FILE *out = open_memstream(&worker->names, &worker->names_size);
  struct error error;
  struct symbolizer *symbolizer =
      symbolizer_open(&(struct sym_options){.warnings = &worker->warnings}, &error);
  sym_file_open(symbolizer, &(struct sym_request){.path = worker->missing_path});
  struct sym_file *file = sym_file_open_path(symbolizer, "/proc/self/exe", &error);
  if (file)
    name_all_code(file, out);
  symbolizer_close(symbolizer);
  fclose(out);
  return NULL;
}

static void threads_agree_with_a_lone_one(void **state) {
  (void)state;
  struct worker workers[4] = {0}, alone = {0};
  pthread_barrier_t start;
  pthread_barrier_init(&start, NULL, ARRAY_LENGTH(workers));
  for (size_t i = 0; i < ARRAY_LENGTH(workers); i++) {
    workers[i].start = &start;
    snprintf(workers[i].missing_path, sizeof workers[i].missing_path, "/gone/%zu", i);
    assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
  }
  for (size_t i = 0; i < ARRAY_LENGTH(workers); i++)
    pthread_join(workers[i].thread, NULL);
  pthread_barrier_destroy(&start);

  work(&alone); // last, so that whatever is set up on first use was set up in a race
  assert_non_null(strstr(alone.names, "\nmain "));
  assert_non_null(strstr(alone.names, "\nelf_memory@plt "));
  for (size_t i = 0; i < ARRAY_LENGTH(workers); i++) {
    assert_true(strcmp(workers[i].names, alone.names) == 0);
    assert_int_equal(workers[i].warnings.count, 1);
    assert_non_null(strstr(workers[i].warnings.messages[0], workers[i].missing_path));
    free(workers[i].names);
    warnings_free(&workers[i].warnings);
  }
  free(alone.names);
  warnings_free(&alone.warnings);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(threads_agree_with_a_lone_one)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
