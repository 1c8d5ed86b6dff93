// A buffered stream of bytes. Streams stack: a decoder reads from the one below it.
#ifndef COREDUMP_INPUT_STREAM_H
#define COREDUMP_INPUT_STREAM_H

#include "common/error.h"

#include <stdint.h>

enum {
  STREAM_BUFFER_SIZE = 128 << 10
};

struct stream {
  // Makes up to `size` bytes. Returns 0 at the end, or once it has filled in `failure`.
  size_t (*produce)(struct stream *stream, uint8_t *out, size_t size);
  void (*release)(struct stream *stream); // or NULL: frees what `state` points to
  void *state;
  struct stream *below;
  struct error *failure; // shared by the whole stack; the first failure stands
  bool ended;
  size_t start, end; // the unread part of the buffer
  uint8_t buffer[STREAM_BUFFER_SIZE];
};

// A stream with zeroed state and no `produce` yet. Closing it closes those below.
struct stream *stream_open(struct stream *below, size_t state_size, struct error *failure);
void stream_close(struct stream *stream);

// Points to the next bytes and returns how many: at least `wanted`, unless the stream ends first.
size_t stream_peek(struct stream *stream, size_t wanted, const uint8_t **bytes);
void stream_consume(struct stream *stream, size_t size);

// Returns how many bytes it copied, or with a NULL buffer skipped.
uint64_t stream_read(struct stream *stream, void *buffer, uint64_t size);

// Records the first failure, and is 0 for `produce` to return.
#define stream_fail(stream, ...)                                                                   \
  ((stream)->failure->kind ? (void)0 : error_record((stream)->failure, __VA_ARGS__), 0)

// The streams that unwrap a core.

// Where the stream starts as zstd, lz4, xz, gzip or zlib data does, puts a decoder on top of it and
// returns that. Otherwise returns NULL, having consumed nothing but skippable frames.
struct stream *codec_open(struct stream *below);

// An apport report (Ubuntu's .crash file) has lines of "Key: value". Where the stream is one, this
// returns a stream of its CoreDump field. Otherwise it returns NULL, having consumed nothing.
struct stream *apport_open(struct stream *below);

#endif
