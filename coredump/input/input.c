#include "coredump/input/input.h"

#include "coredump/input/stream.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
  MAX_LAYERS = 4, // a compressed apport report has three
  PROGRESS_STEP = 1 << 20,
};

struct descriptor {
  int fd;
  off_t offset; // or -1 for a pipe
};

static size_t read_once(struct descriptor *from, void *out, size_t size, struct error *failure) {
  ssize_t count = TEMP_FAILURE_RETRY(from->offset < 0 ? read(from->fd, out, size)
                                                      : pread(from->fd, out, size, from->offset));
  if (count < 0) {
    error_record(failure, ERROR_SYSTEM, "cannot read it: %s", strerror(errno));
    return 0;
  }
  if (from->offset >= 0)
    from->offset += count;
  return (size_t)count;
}

static size_t descriptor_produce(struct stream *stream, uint8_t *out, size_t size) {
  return read_once(stream->state, out, size, stream->failure);
}

static bool start_stream(struct input *input) {
  stream_close(input->stream);
  input->position = 0;
  input->failure.kind = ERROR_NONE;
  input->stream = stream_open(NULL, sizeof(struct descriptor), &input->failure);
  if (!input->stream)
    return false;
  input->stream->produce = descriptor_produce;
  *(struct descriptor *)input->stream->state =
      (struct descriptor){input->fd, input->access == INPUT_ONCE ? -1 : 0};

  for (int layers = 0; layers < MAX_LAYERS; layers++) {
    struct stream *layer = codec_open(input->stream) ?: apport_open(input->stream);
    if (!layer)
      break;
    input->stream = layer;
  }
  return true;
}

static bool choose_access(struct input *input, struct error *error) {
  struct stat status;
  if (fstat(input->fd, &status) != 0)
    return error_set(error, ERROR_SYSTEM, "cannot read it: %s", strerror(errno));
  if (S_ISDIR(status.st_mode))
    return error_set(error, ERROR_UNSUPPORTED, "it is a directory; name a core file in it");
  input->access = S_ISREG(status.st_mode) ? INPUT_REREAD : INPUT_ONCE;
  if (!start_stream(input))
    return error_no_memory(error);
  if (input->access == INPUT_REREAD && !input->stream->below) {
    input->access = INPUT_RANDOM;
    input->size = (uint64_t)status.st_size;
  }
  return true;
}

struct input *input_open(int fd, input_progress *progress, void *progress_context,
                         struct error *error) {
  struct input *input = allocate_zeroed(sizeof *input, error);
  if (!input) {
    close(fd);
    return NULL;
  }
  *input = (struct input){.fd = fd, .progress = progress, .progress_context = progress_context};
  if (choose_access(input, error))
    return input;
  input_close(input);
  return NULL;
}

void input_close(struct input *input) {
  if (!input)
    return;
  stream_close(input->stream);
  close(input->fd);
  free(input);
}

size_t input_peek(struct input *input, void *buffer, size_t size) {
  const uint8_t *bytes;
  size_t count = stream_peek(input->stream, size, &bytes);
  memcpy(buffer, bytes, MIN(size, count));
  return MIN(size, count);
}

static size_t read_file(struct input *input, uint64_t offset, uint8_t *buffer, size_t size) {
  if (offset >= input->size)
    return 0;
  struct descriptor from = {input->fd, (off_t)offset};
  size_t done = 0;
  for (size_t count = 1; count && done < size; done += count)
    count = read_once(&from, buffer + done, size - done, &input->failure);
  return done;
}

static size_t advance(struct input *input, void *buffer, size_t size) {
  uint64_t before = input->position;
  size_t count = stream_read(input->stream, buffer, size);
  input->position += count;
  input->size = MAX(input->size, input->position);
  if (input->progress && before / PROGRESS_STEP != input->position / PROGRESS_STEP)
    input->progress(input->progress_context, input->position, input->expected_size);
  return count;
}

size_t input_read(struct input *input, uint64_t offset, void *buffer, size_t size) {
  if (input->access == INPUT_RANDOM)
    return read_file(input, offset, buffer, size);
  if (offset < input->position && (input->access == INPUT_ONCE || !start_stream(input)))
    return 0;
  if (!input->stream)
    return 0;
  while (input->position < offset)
    if (!advance(input, NULL, MIN(offset - input->position, PROGRESS_STEP)))
      return 0;
  return advance(input, buffer, size);
}

void *input_read_new(struct input *input, uint64_t offset, size_t *size) {
  uint8_t *buffer = NULL;
  size_t done = 0, capacity = 0;
  do {
    capacity = MIN(*size, MAX(capacity * 2, 1 << 16));
    uint8_t *larger = realloc(buffer, capacity + 1);
    if (!larger) {
      free(buffer);
      return NULL;
    }
    buffer = larger;
    done += input_read(input, offset + done, buffer + done, capacity - done);
  } while (done == capacity && done < *size);
  *size = done;
  return buffer;
}

uint64_t input_skip_hole(struct input *input, uint64_t offset) {
  if (input->access != INPUT_RANDOM || offset >= input->size)
    return offset;
  off_t data = lseek(input->fd, (off_t)offset, SEEK_DATA);
  if (data < 0)
    return errno == ENXIO ? input->size : offset;
  return (uint64_t)data;
}
