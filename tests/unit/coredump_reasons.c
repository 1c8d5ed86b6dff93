// Every reason has words and a public code, even those that no recorded core gives.
#include "coredump/report/reasons.h"
#include "coredump/report/words.h"
#include "coredump/source/registry.h"

#include <elf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static void each_is_put_into_words(void **state) {
  (void)state;
  struct error error;
  struct engine engine = {.target = target_open(NULL, &error)};
  assert_true(target_set_machine(engine.target, EM_X86_64, &error));
  engine.modules = (struct modules){
      .target = engine.target, .symbolizer = symbolizer_open(&(struct sym_options){0}, &error)};
  sites_open(&engine.sites, &engine.modules);
  struct trace trace = {.shadow.switched_off = SHSTK_OFF_FILLED};

  for (enum reason_code code = REASON_NONE + 1; code < REASON_COUNT; code++) {
    struct reason reason = {code, .site = sites_get(&engine.sites, 0x1234, true),
                            .detail = code == REASON_SOFTWARE_UNSOUND ? REGISTRY_BAD_DEPTH : 0};
    assert_non_null(words_reasons[reason_classify(&reason)]);
    struct reason_text words = reason_describe(&engine, &trace, &reason);
    // A particular that was not filled in would leave a space with nothing on one side of it.
    assert_true(words.text[0] > ' ' && words.text[strlen(words.text) - 1] > ' ');
    assert_null(strstr(words.text, "  "));
    assert_null(strstr(words.text, " ,"));
  }
  sites_close(&engine.sites);
  symbolizer_close(engine.modules.symbolizer);
  target_close(engine.target);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_is_put_into_words),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
