// Strings in structured logs: JSON as Docker and journald write it, and logfmt. One log may be
// wrapped in another, so a place in a line has a depth: the number of strings around it.
#ifndef SYMBOLIZE_CLI_QUOTING_H
#define SYMBOLIZE_CLI_QUOTING_H

#include "symbolize/cli/scan.h"

#include <stdio.h>

// Zero it at the start of a line.
struct quoting {
  unsigned depth;
  size_t backslashes; // that came last
  bool after_word;    // so a quote here starts no value, as in 3.5" disk
};

// Follows the quotes in the next stretch of the line.
void quoting_advance(struct quoting *quoting, struct text text);

// For a word that follows a backslash: how much of it is the rest of an escape such as \n.
size_t quoting_escape_length(struct text word);

// The text with JSON's escapes undone `depth` times, from malloc; or NULL.
char *quoting_decode(struct text text, unsigned depth);

// Writes text that has no control characters, so that it reads the same at that depth.
void quoting_write(FILE *out, const char *text, unsigned depth);

#endif
