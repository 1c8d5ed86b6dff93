#include "coredump/input/stream.h"

#include <string.h>
#include <sys/param.h>

// The field goes on over lines that start with a space, each of them base64 in its own right.
struct field {
  int8_t digits[256]; // each character's value, or -1
  uint32_t bits;
  unsigned bit_count;
  bool at_line_start;
};

static bool starts_with(struct stream *stream, const char *text) {
  const uint8_t *bytes;
  size_t length = strlen(text);
  return stream_peek(stream, length, &bytes) >= length && memcmp(bytes, text, length) == 0;
}

static bool skip_line(struct stream *stream) {
  const uint8_t *bytes;
  for (size_t size; (size = stream_peek(stream, 1, &bytes));) {
    const uint8_t *newline = memchr(bytes, '\n', size);
    stream_consume(stream, newline ? (size_t)(newline - bytes) + 1 : size);
    if (newline)
      return true;
  }
  return false;
}

static size_t field_produce(struct stream *stream, uint8_t *out, size_t size) {
  struct field *field = stream->state;
  size_t made = 0;
  while (!made) {
    const uint8_t *bytes;
    size_t count = stream_peek(stream->below, 1, &bytes), used = 0;
    for (count = MIN(count, size); used < count; used++) {
      uint8_t character = bytes[used];
      if (field->at_line_start && character != ' ')
        break;
      field->at_line_start = character == '\n';
      if (field->digits[character] < 0) {
        field->bit_count = 0;
        continue;
      }
      field->bits = field->bits << 6 | (uint32_t)field->digits[character];
      field->bit_count += 6;
      if (field->bit_count >= 8) {
        field->bit_count -= 8;
        out[made++] = (uint8_t)(field->bits >> field->bit_count);
      }
    }
    if (!used)
      break;
    stream_consume(stream->below, used);
  }
  return made;
}

static bool is_report(struct stream *stream) {
  const char *key = "\nProblemType: ";
  const uint8_t *bytes;
  if (starts_with(stream, "\177ELF"))
    return false;
  size_t size = stream_peek(stream, 4096, &bytes);
  return starts_with(stream, key + 1) || memmem(bytes, size, key, strlen(key));
}

struct stream *apport_open(struct stream *below) {
  if (!is_report(below))
    return NULL;
  struct stream *stream = stream_open(below, sizeof(struct field), below->failure);
  if (!stream)
    return NULL;
  stream->produce = field_produce;

  static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  struct field *field = stream->state;
  memset(field->digits, -1, sizeof field->digits);
  for (int8_t value = 0; alphabet[value]; value++)
    field->digits[(uint8_t)alphabet[value]] = value;
  field->at_line_start = true;

  for (bool found = false; !found && !stream->ended;) {
    found = starts_with(below, "CoreDump: base64");
    if (!skip_line(below))
      stream->ended =
          !stream_fail(stream, ERROR_ABSENT,
                       "it is an apport report with no CoreDump field: it is truncated, "
                       "or apport left the core out or has removed it; the cores of programs that "
                       "belong to no package are in /var/lib/apport/coredump");
  }
  return stream;
}
