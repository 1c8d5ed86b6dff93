// How places are written, as text and as JSON.
#ifndef SYMBOLIZE_CLI_PRINTER_H
#define SYMBOLIZE_CLI_PRINTER_H

#include "symbolize/cli/quoting.h"
#include "symbolize/cli/resolver.h"
#include "symbolize/cli/scan.h"

#include <stdio.h>

struct printer {
  FILE *out;
  bool color;
  struct quoting quoting; // where the output is, in a line of a structured log
  const struct warnings *warnings;
  size_t warnings_printed;
  void (*warn)(const char *message);
};

void print_text(const struct printer *printer, struct text text);

// In hexadecimal after 0x, with at least this many digits.
void print_address(const struct printer *printer, uint64_t address, int digits);

// " in FUNCTION at FILE:LINE" for one of a place's calls, then " [inlined]" if it was, or else the
// module and offset if there is no line.
void print_call(const struct printer *printer, const struct place *place, size_t index);

// All of a place's calls, on one line.
void print_place(const struct printer *printer, const struct place *place);

// One line of JSON.
void print_json(const struct printer *printer, uint64_t address, const struct place *place);

void print_new_warnings(struct printer *printer);

#endif
