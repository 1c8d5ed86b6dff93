#include "coredump/blame/plain_name.h"

#include "common/array.h"

#include <stdio.h>
#include <string.h>

// The C library's names for a function are that of the source with a prefix, and perhaps a suffix
// for the checking version or the processor's variant.
struct plain_name plain_name(const char *symbol) {
  static const char *const prefixes[] = {"__interceptor_", "__GI_",   "__isoc23_",
                                         "__isoc99_",      "__libc_", "_IO_new_",
                                         "_IO_",           "___",     "__"};
  static const char *const suffixes[] = {"_chk",  "_sse",     "_ssse", "_avx", "_evex",
                                         "_erms", "_generic", "_simd", "_sve", "_mops"};
  struct plain_name plain;
  const char *name = symbol;
  for (size_t i = 0; i < ARRAY_LENGTH(prefixes) && !strstr(symbol, "::"); i++)
    if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
      name += strlen(prefixes[i]);
  snprintf(plain.text, sizeof plain.text, "%s", name);
  plain.text[strcspn(plain.text, "@")] = '\0';
  for (size_t i = 0; i < ARRAY_LENGTH(suffixes) && name != symbol; i++) {
    char *found = strstr(plain.text, suffixes[i]);
    if (found)
      *found = '\0';
  }
  return plain;
}
