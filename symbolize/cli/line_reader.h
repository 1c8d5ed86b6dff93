// Lines from a descriptor, each as soon as it has arrived, in constant memory.
#ifndef SYMBOLIZE_CLI_LINE_READER_H
#define SYMBOLIZE_CLI_LINE_READER_H

#include "symbolize/cli/scan.h"

#include <stdio.h>

enum {
  LINE_CAPACITY = 128 * 1024
};

// A line that does not fit comes in pieces, which never part a word or an element of markup that
// has a sane length.
struct line {
  struct text bom; // a UTF-8 byte order mark; joined files have one each
  struct text body;
  struct text ending; // LF, CRLF or CR; empty at the end of the input, and if more of it follows
  bool is_piece;
};

// Set the first two fields, and zero the rest.
struct line_reader {
  int descriptor;
  FILE *output; // or NULL; flushed before each read, and a failure to write ends the input
  int error, output_error; // errno values, once a read or a write has failed
  bool at_end, in_pieces;
  size_t start, end;
  char buffer[LINE_CAPACITY];
};

// The line lasts until the next call. False at the end of the input.
bool line_reader_next(struct line_reader *reader, struct line *line);

// Whether the input starts with this text, white space aside. It takes nothing, and waits for no
// more than it needs to tell.
bool line_reader_starts_with(struct line_reader *reader, const char *start);

// All the rest, from malloc. NULL if memory runs out.
char *line_reader_rest(struct line_reader *reader, size_t *size);

#endif
