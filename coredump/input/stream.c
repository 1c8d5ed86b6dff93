#include "coredump/input/stream.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct stream *stream_open(struct stream *below, size_t state_size, struct error *failure) {
  struct stream *stream = allocate_zeroed(sizeof *stream + state_size, failure);
  if (!stream)
    return NULL;
  stream->state = stream + 1;
  stream->below = below;
  stream->failure = failure;
  return stream;
}

void stream_close(struct stream *stream) {
  while (stream) {
    struct stream *below = stream->below;
    if (stream->release)
      stream->release(stream);
    free(stream);
    stream = below;
  }
}

size_t stream_peek(struct stream *stream, size_t wanted, const uint8_t **bytes) {
  if (stream->end - stream->start < wanted) {
    stream->end -= stream->start;
    memmove(stream->buffer, stream->buffer + stream->start, stream->end);
    stream->start = 0;
    while (stream->end < MIN(wanted, sizeof stream->buffer) && !stream->ended) {
      size_t room = sizeof stream->buffer - stream->end;
      size_t made = stream->produce(stream, stream->buffer + stream->end, room);
      stream->end += made;
      stream->ended = made == 0;
    }
  }
  *bytes = stream->buffer + stream->start;
  return stream->end - stream->start;
}

void stream_consume(struct stream *stream, size_t size) {
  stream->start += size;
}

uint64_t stream_read(struct stream *stream, void *buffer, uint64_t size) {
  uint64_t done = 0;
  while (done < size) {
    const uint8_t *bytes;
    size_t count = stream_peek(stream, 1, &bytes);
    count = MIN(count, size - done);
    if (!count)
      break;
    if (buffer)
      memcpy((uint8_t *)buffer + done, bytes, count);
    stream_consume(stream, count);
    done += count;
  }
  return done;
}
