// What the functions of the C library do with the buffers that they are given.
#ifndef COREDUMP_BLAME_WRITES_LIBRARY_H
#define COREDUMP_BLAME_WRITES_LIBRARY_H

#include <stdint.h>

// What a store or a call writes.
enum content {
  CONTENT_NONE,
  CONTENT_UNKNOWN, // perhaps nothing at all: the callee's code was not followed
  CONTENT_VALUE,   // a store's, of a fixed width
  CONTENT_FILL,    // one byte over and over, which is the source
  CONTENT_BYTES,   // any, copied from the source if there is one
  CONTENT_STRING,  // none that is zero, but the last
  CONTENT_LINE,    // likewise, and no newline before that
  CONTENT_FORMAT,  // a string, made by the format that is the source
  CONTENT_FIELDS,  // as scanf does: to each argument after the format that is the source
};

enum result {
  RESULT_UNKNOWN,
  RESULT_FIRST,        // it returns its first argument
  RESULT_WITHIN_FIRST, // or a pointer further on from there
  RESULT_NEVER,        // it does not return
};

// Arguments count from 1, and 0 stands for none.
struct library_function {
  const char *names; // each with a space on either side
  enum content content;
  uint8_t destination, source;
  uint8_t size, count; // it writes at most their product
  enum result result;
  uint8_t appends; // to the string that is there
};

// By its plain name; or NULL. All that can write as far as their caller says are listed.
const struct library_function *library_function_find(const char *name);

#endif
