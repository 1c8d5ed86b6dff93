#include "runtime/run/output.h"

#include <locale.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "runtime/abi/settings.h"

void *must_have(void *memory) {
  if (!memory) {
    fputs("shstk-run: out of memory\n", stderr);
    exit(SHSTK_EXIT_FAILURE);
  }
  return memory;
}

static char *formatted_list(const char *format, va_list arguments) {
  char *text;
  return must_have(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *formatted(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = formatted_list(format, arguments);
  va_end(arguments);
  return text;
}

static bool changes_direction(wchar_t c) {
  return (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

void write_escaped(FILE *out, const char *text) {
  setlocale(LC_CTYPE, ""); /* Not at the start: a launch that says nothing should not pay for it. */
  for (size_t left = strlen(text); left > 0;) {
    wchar_t character;
    size_t length = mbrtowc(&character, text, left, &(mbstate_t){0});
    if (length <= left && iswprint((wint_t)character) && !changes_direction(character)) {
      fwrite(text, 1, length, out);
    } else {
      fprintf(out, "\\x%02x", (unsigned char)*text);
      length = 1;
    }
    text += length;
    left -= length;
  }
}

void complain(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = formatted_list(format, arguments);
  va_end(arguments);
  fputs("shstk-run: ", stderr);
  write_escaped(stderr, text);
  fputc('\n', stderr);
  free(text);
}
