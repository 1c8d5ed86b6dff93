#include "symbolize/elf/symbol_names.h"

#include "common/array.h"
#include "symbolize/elf/demangle.h"

#include <stdlib.h>
#include <string.h>

// What GCC and Clang append to a copy or a part of a function. Only these are removed, because in
// Go, say, a dot belongs to the name.
static const char *const clone_suffixes[] = {
    ".cold", ".constprop", ".isra",   ".part",        ".lto_priv", ".localalias",
    ".llvm", ".__uniq",    ".__part", ".specialized", ".clone",
};

static size_t without_number(const char *name, size_t length) {
  size_t rest = length;
  while (rest > 0 && name[rest - 1] >= '0' && name[rest - 1] <= '9')
    rest--;
  return rest < length && rest > 1 && name[rest - 1] == '.' ? rest - 1 : length;
}

static size_t without_clone_suffix(const char *name, size_t length) {
  size_t rest = without_number(name, length);
  for (size_t i = 0; i < ARRAY_LENGTH(clone_suffixes); i++) {
    size_t size = strlen(clone_suffixes[i]);
    if (rest > size && memcmp(name + rest - size, clone_suffixes[i], size) == 0)
      return rest - size;
  }
  return length;
}

size_t symbol_name_tidy_length(const char *name) {
  const char *at = strchr(name, '@');
  size_t length = at && at != name && strcmp(at, "@plt") != 0 ? (size_t)(at - name) : strlen(name);
  if (!memchr(name, '.', length))
    return length;
  for (size_t shorter; (shorter = without_clone_suffix(name, length)) < length;)
    length = shorter;
  return length;
}

const char *symbol_name_demangled(struct pool *pool, const char *name) {
  if (name[0] != '_')
    return NULL;
  char *tidy = strndup(name, symbol_name_tidy_length(name));
  AUTO_FREE char *demangled = tidy ? demangle(tidy) : NULL;
  free(tidy);
  return demangled ? pool_string(pool, demangled, strlen(demangled)) : NULL;
}

const char *symbol_name_readable(struct pool *pool, const char *name) {
  const char *demangled = symbol_name_demangled(pool, name);
  if (demangled)
    return demangled;
  size_t length = symbol_name_tidy_length(name);
  return name[length] ? pool_string(pool, name, length) : name;
}
