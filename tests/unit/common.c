// What all the programs share: signal names and UTF-8.
#include "common/signal_names.h"
#include "common/text.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static void signals_have_the_c_librarys_names(void **state) {
  (void)state;
  for (int number = 1; number <= NSIG; number++) {
    if (sigabbrev_np(number))
      assert_string_equal(signal_name(number) + strlen("SIG"), sigabbrev_np(number));
    else
      assert_null(signal_name(number));
  }
  assert_null(signal_name(0));
  assert_null(signal_name(-1));
}

static void a_codes_name_depends_on_its_signal(void **state) {
  (void)state;
  assert_string_equal(signal_code_name(SIGSEGV, 1), "SEGV_MAPERR");
  assert_string_equal(signal_code_name(SIGSEGV, 10), "SEGV_CPERR");
  assert_string_equal(signal_code_name(SIGBUS, 4), "BUS_MCEERR_AR");
  assert_string_equal(signal_code_name(SIGABRT, -6), "SI_TKILL");
  assert_null(signal_code_name(SIGABRT, 1));
}

static void only_whole_well_formed_utf8_is_decoded(void **state) {
  (void)state;
  uint32_t code;
  assert_int_equal(utf8_decode((const uint8_t *)"\xe2\x82\xac", 3, &code), 3);
  assert_int_equal(code, 0x20ac);
  assert_int_equal(utf8_decode((const uint8_t *)"\xe2\x82\xac", 2, &code), 0);
  assert_int_equal(utf8_decode((const uint8_t *)"\xe0\x80\x80", 3, &code), 0); // overlong
  assert_int_equal(utf8_decode((const uint8_t *)"\xed\xa0\x80", 3, &code), 0); // a surrogate
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(signals_have_the_c_librarys_names),
      cmocka_unit_test(a_codes_name_depends_on_its_signal),
      cmocka_unit_test(only_whole_well_formed_utf8_is_decoded),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
