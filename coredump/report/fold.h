// Listing frames with recursion folded, mutual recursion too.
#ifndef COREDUMP_REPORT_FOLD_H
#define COREDUMP_REPORT_FOLD_H

#include "coredump/report/printer.h"

// A list with one row, or group of rows, for each frame.
struct listing {
  const struct frames *frames;
  const struct trace *trace;
  void (*print_row)(const struct printer *printer, const struct listing *listing, size_t index);
  // Or NULL: whether two frames with the same site show the same in every other respect.
  bool (*rows_alike)(const struct listing *listing, size_t a, size_t b);
  size_t count;
  int name_width;
};

// Prints one round of each recursion and a line for the rest, up to the limit on frames.
void print_folded(const struct printer *printer, const struct listing *whole);

// The width of a column for the frames' names, between a least and a greatest.
int listing_name_width(const struct frames *frames);

#endif
