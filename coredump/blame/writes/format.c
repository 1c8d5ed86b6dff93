#include "coredump/blame/writes/format.h"

#include <stdlib.h>
#include <string.h>

enum {
  MOST_DIGITS = 24, // of an integer, with its sign or prefix
  LARGEST_SCALAR = 16,
};

struct literal literal_read(struct modules *modules, struct datum address) {
  struct literal literal = {0};
  struct module *module = datum_is_constant(address) ? modules_find(modules, address.low) : NULL;
  struct sym_file *file = module ? module_file(modules, module) : NULL;
  uint64_t offset;
  if (!file || !module_file_address(modules, module, address.low, &offset))
    return literal;
  for (size_t i = 0; i + 1 < sizeof literal.text && !literal.is_whole &&
                     sym_file_read(file, offset + i, &literal.text[i], 1);
       i++)
    literal.is_whole = !literal.text[i];
  return literal;
}

static uint64_t read_number(const char **at) {
  char *end;
  uint64_t number = **at >= '0' && **at <= '9' ? (uint32_t)strtoul(*at, &end, 10) : 0;
  *at += strspn(*at, "0123456789");
  return number;
}

uint64_t literal_most_written(struct literal literal, bool is_format) {
  uint64_t most = strlen(literal.text) + 1;
  for (const char *at = literal.text; is_format && (at = strchr(at, '%')); at++) {
    at += 1 + strspn(at + 1, "-+ #0'");
    most += read_number(&at);
    bool has_precision = *at == '.';
    at += has_precision;
    most += read_number(&at);
    at += strspn(at, "hlLqjzt");
    if (!*at || !(strchr("%cdiouxXpeEgG", *at) || (*at == 's' && has_precision)))
      return UNBOUNDED;
    most += strchr("%cs", *at) ? 0 : MOST_DIGITS;
  }
  return literal.is_whole ? most : UNBOUNDED;
}

bool format_next_field(const char **rest, uint64_t *most) {
  for (const char *at = *rest; (at = strchr(at, '%')) && *++at; at++) {
    bool is_skipped = *at == '*' || *at == '%';
    at += *at == '*';
    uint64_t width = read_number(&at);
    bool allocates = *at == 'm';
    at += strspn(at, "mhlLqjzt");
    if (allocates || !*at || !strchr("s[c", *at))
      *most = LARGEST_SCALAR;
    else
      *most = *at == 'c' ? width ?: 1 : width ? width + 1 : UNBOUNDED;
    if (*at == '[' && at[1] && at[2]) // a bracket that comes first is a member of the set
      at = strchrnul(at + 2 + (at[1] == '^'), ']');
    *rest = at + (*at != '\0');
    if (!is_skipped || !*at)
      return !is_skipped;
  }
  return false;
}
