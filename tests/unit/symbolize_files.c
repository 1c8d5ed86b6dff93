// The parts of the symbolizer's interface that shstk-symbolize does not use, tried on this program.
#include "symbolize/sym_file.h"

#include <dlfcn.h>
#include <link.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

int main(void);

static struct symbolizer *symbolizer;
static struct sym_file *self;
static int writable = 1;

static uint64_t file_address(const void *address) {
  return (uintptr_t)address - _r_debug.r_map->l_addr;
}

static int open_self(void **state) {
  (void)state;
  struct error error;
  symbolizer = symbolizer_open(&(struct sym_options){0}, &error);
  struct sym_request request = {.path = "/nowhere", .local_path = "/proc/self/exe"};
  self = symbolizer ? sym_file_open(symbolizer, &request) : NULL;
  return self ? 0 : -1;
}

static int close_self(void **state) {
  (void)state;
  symbolizer_close(symbolizer);
  return 0;
}

static void symbols_by_address(void **state) {
  (void)state;
  struct sym_symbol symbol;
  assert_true(sym_file_symbol_at(self, file_address(main) + 1, &symbol));
  assert_string_equal(symbol.name, "main");
  assert_int_equal(symbol.address, file_address(main));
  assert_false(sym_file_symbol_at(self, file_address(&writable), &symbol));
}

static void only_constant_memory_is_read(void **state) {
  (void)state;
  unsigned char code[16];
  assert_true(sym_file_read(self, file_address(main), code, sizeof code));
  assert_memory_equal(code, (const void *)main, sizeof code);
  assert_false(sym_file_read(self, file_address(&writable), code, 1));
  assert_false(sym_file_read(self, file_address(main), code, SIZE_MAX));

  uint64_t header = 0;
  assert_true(sym_file_address(self, 1, &header));
  assert_true(sym_file_read(self, header, code, 3));
  assert_memory_equal(code, "ELF", 3);
  assert_false(sym_file_address(self, UINT64_MAX, &header));
}

static void rules_and_dies(void **state) {
  (void)state;
  assert_non_null(sym_file_eh_frame(self));
  Dwarf_Die die;
  if (!sym_file_function_die(self, file_address(main), &die))
    skip(); // built without -g
  assert_string_equal(sym_file_function_name(self, &die), "main");
  assert_non_null(strstr(sym_file_declaring_file(self, &die), __FILE__));
}

static void unwind_rules_give_a_functions_extent(void **state) {
  (void)state;
  struct sym_symbol symbol;
  struct range range;
  assert_true(sym_file_symbol_at(self, file_address(main), &symbol));
  assert_true(eh_frame_function_range(&self->functions, symbol.address + symbol.size - 1, &range));
  assert_int_equal(range.start, symbol.address);
  assert_int_equal(range_size(range), symbol.size);
  assert_false(eh_frame_function_range(&self->functions, file_address(&writable), &range));
  assert_false(eh_frame_function_range(&self->functions, 0, &range));
}

static void the_signal_trampoline_is_known(void **state) {
  (void)state;
  struct sigaction action = {.sa_handler = SIG_IGN};
  sigaction(SIGUSR1, &action, NULL);
  sigaction(SIGUSR1, NULL, &action);
#ifdef __aarch64__
  skip(); // the trampoline is in the vDSO, which has no file
#endif
  Dl_info library;
  assert_true(dladdr(action.sa_restorer, &library));
  struct error error;
  struct sym_file *file = sym_file_open_path(symbolizer, library.dli_fname, &error);
  uint64_t address = (uintptr_t)action.sa_restorer - (uintptr_t)library.dli_fbase;
  assert_true(sym_file_is_signal_trampoline(file, address));
  assert_false(sym_file_is_signal_trampoline(file, address + 1));
}

static void answers_are_remembered(void **state) {
  (void)state;
  struct sym_request request = {.path = "/nowhere", .local_path = "/proc/self/exe"};
  assert_ptr_equal(sym_file_open(symbolizer, &request), self);
  request.local_path = NULL;
  assert_null(sym_file_open(symbolizer, &request));
}

static void each_list_hears_of_its_own_files(void **state) {
  (void)state;
  struct warnings first = {0}, second = {0};
  symbolizer_set_warnings(symbolizer, &first);
  assert_null(sym_file_open(symbolizer, &(struct sym_request){.path = "/gone/a"}));
  assert_null(sym_file_open(symbolizer, &(struct sym_request){.path = "/gone/b"}));
  symbolizer_set_warnings(symbolizer, &second);
  for (int i = 0; i < 2; i++)
    assert_null(sym_file_open(symbolizer, &(struct sym_request){.path = "/gone/b"}));
  symbolizer_set_warnings(symbolizer, NULL);
  assert_int_equal(first.count, 2);
  assert_int_equal(second.count, 1);
  assert_string_equal(second.messages[0], first.messages[1]);
  warnings_free(&first);
  warnings_free(&second);
}

static void sources_must_be_regular_files(void **state) {
  (void)state;
  int descriptor = symbolizer_open_source(symbolizer, "/proc/self/exe");
  assert_true(descriptor >= 0);
  close(descriptor);
  assert_int_equal(symbolizer_open_source(symbolizer, "/dev/null"), -1);
  assert_int_equal(symbolizer_open_source(symbolizer, "/"), -1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(symbols_by_address),
      cmocka_unit_test(only_constant_memory_is_read),
      cmocka_unit_test(rules_and_dies),
      cmocka_unit_test(unwind_rules_give_a_functions_extent),
      cmocka_unit_test(the_signal_trampoline_is_known),
      cmocka_unit_test(answers_are_remembered),
      cmocka_unit_test(each_list_hears_of_its_own_files),
      cmocka_unit_test(sources_must_be_regular_files),
  };
  return cmocka_run_group_tests(tests, open_self, close_self);
}
