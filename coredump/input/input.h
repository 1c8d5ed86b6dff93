// The bytes of a core, whatever they come wrapped in: a file or a pipe, compressed or not.
#ifndef COREDUMP_INPUT_INPUT_H
#define COREDUMP_INPUT_INPUT_H

#include "common/error.h"

#include <stdint.h>

enum input_access {
  INPUT_RANDOM, // a plain file
  INPUT_REREAD, // a compressed file: going back starts it again
  INPUT_ONCE,   // a pipe: going back fails
};

// Told now and then how far a stream has been read. `total` is 0 where unknown.
typedef void input_progress(void *context, uint64_t done, uint64_t total);

struct input {
  enum input_access access;
  uint64_t size;          // of a plain file; of a stream, how much of it has been seen
  uint64_t expected_size; // set by the reader, for progress
  struct error failure;   // why a read came up short, where that was not a clean end
  int fd;

  struct stream *stream;
  uint64_t position;
  input_progress *progress;
  void *progress_context;
};

// Takes over the descriptor, whether it succeeds or not. `progress` may be NULL.
struct input *input_open(int fd, input_progress *progress, void *progress_context,
                         struct error *error);
void input_close(struct input *input);

// Copies the first few bytes, and returns how many there are. Nothing may have been read yet.
size_t input_peek(struct input *input, void *buffer, size_t size);

// Returns how many bytes it read, which is fewer than `size` at the end or on a failure.
size_t input_read(struct input *input, uint64_t offset, void *buffer, size_t size);

// Reads into a new buffer, which grows only as bytes arrive, so `*size` may come from the input.
// Sets `*size` to how many there were. NULL if memory runs out.
void *input_read_new(struct input *input, uint64_t offset, size_t *size);

// The first offset from this one on that is not known to lie in a hole.
uint64_t input_skip_hole(struct input *input, uint64_t offset);

#endif
