// Telling whether bytes look like one run of writes: text, a repeated fill, a counter, or
// records of one shape.
#ifndef COREDUMP_BLAME_PATTERN_H
#define COREDUMP_BLAME_PATTERN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sample {
  const uint8_t *bytes;
  const bool *ignored; // or NULL: bytes that may have been written again since
  size_t size;
};

enum pattern {
  PATTERN_NONE,
  PATTERN_ZEROS,
  PATTERN_FILL,
  PATTERN_COUNTER,
  PATTERN_TEXT,
};

struct run {
  enum pattern pattern;
  size_t length;
  // The whole sample has no pair of zero bytes. Every address and small number has one, so saved
  // registers seldom pass for noise, while compressed or encrypted data nearly always does.
  bool is_noise;
};

// The longest run from the start of the sample. A text's terminator belongs to it.
struct run pattern_find_run(struct sample sample);

// How many bytes from the start are narrow text, with its terminator.
size_t pattern_text_length(struct sample sample);

// The sample starts with `inside` bytes of an array whose elements have this size. Whether the rest
// reads as more of them: the bytes that all its elements have in common keep their values.
bool pattern_records_go_on(struct sample sample, size_t inside, size_t element_size);

// Whether two stretches of bytes could be parts of the same data, by their share of zeros and of
// text.
bool pattern_are_alike(struct sample a, struct sample b);

#endif
