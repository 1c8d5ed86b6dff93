// PCRE2's compiled matcher calls back into the program, which aborts.
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>

static int on_callout(pcre2_callout_block *block, void *context) {
  (void)block, (void)context;
  abort();
}

__attribute__((noipa)) static int match(const pcre2_code *code) {
  pcre2_match_context *context = pcre2_match_context_create(NULL);
  pcre2_set_callout(context, on_callout, NULL);
  pcre2_match_data *data = pcre2_match_data_create_from_pattern(code, NULL);
  return pcre2_match(code, (PCRE2_SPTR) "xaaab", 5, 0, 0, data, context) + 1;
}

int main(void) {
  int error;
  PCRE2_SIZE offset;
  pcre2_code *code =
      pcre2_compile((PCRE2_SPTR) "(a+)(?C1)b", PCRE2_ZERO_TERMINATED, 0, &error, &offset, NULL);
  return !code || pcre2_jit_compile(code, PCRE2_JIT_COMPLETE) || match(code);
}
