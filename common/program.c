#include "common/program.h"

#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "common/complain.h"

void *must_have(void *memory) {
  if (!memory) {
    complain("out of memory");
    exit(EXIT_LAUNCHER_FAILED);
  }
  return memory;
}

char *formatted(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text;
  int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  return must_have(length < 0 ? NULL : text);
}

const char *own_folder(void) {
  // This name serves without /proc too, and when the loader was run by hand.
  char *path = realpath((const char *)getauxval(AT_EXECFN), NULL);
  path = path ?: realpath("/proc/self/exe", NULL);
  return path ? dirname(path) : ".";
}

bool is_among(const char *text, size_t length, const char *words) {
  for (const char *word = words; *word;) {
    size_t same = 0;
    while (same < length && word[same] == text[same] && !strchr(" *", word[same]))
      same++;
    if (word[same] == '*' || (same == length && (word[same] == ' ' || !word[same])))
      return true;
    word = strchrnul(word + same, ' ');
    word += *word == ' ';
  }
  return false;
}
