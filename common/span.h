// Bytes from a file, and checked little-endian reads that consume them.
#ifndef COMMON_SPAN_H
#define COMMON_SPAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

// A read past the end gives zero and leaves the span empty and overrun, so a parser may check once,
// after several reads.
struct span {
  const unsigned char *bytes;
  size_t size;
  bool overrun;
};

static inline struct span span_take(struct span *span, uint64_t size) {
  if (size > span->size)
    return *span = (struct span){.overrun = true};
  struct span taken = {span->bytes, size, span->overrun};
  if (size) {
    span->bytes += size;
    span->size -= size;
  }
  return taken;
}

static inline struct span span_from(struct span span, uint64_t offset) {
  span_take(&span, offset);
  return span;
}

static inline struct span span_slice(struct span span, uint64_t offset, uint64_t size) {
  span_take(&span, offset);
  return span_take(&span, size);
}

static inline uint8_t span_byte(struct span *span) {
  if (!span->size) {
    span->overrun = true;
    return 0;
  }
  span->size--;
  return *span->bytes++;
}

// An unsigned integer of `size` bytes, of which the first eight count.
static inline uint64_t span_integer(struct span *span, size_t size) {
  struct span taken = span_take(span, size);
  uint64_t value = 0;
  for (size_t i = 0; i < taken.size && i < sizeof value; i++)
    value |= (uint64_t)taken.bytes[i] << 8 * i;
  return value;
}

static inline uint64_t span_leb128(struct span *span, bool is_signed) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 70; shift += 7) {
    uint8_t byte = span_byte(span);
    value |= (uint64_t)(byte & 0x7f) << shift;
    if (!(byte & 0x80))
      return is_signed && (byte & 0x40) && shift < 57 ? value | UINT64_MAX << (shift + 7) : value;
  }
  *span = (struct span){.overrun = true};
  return 0;
}

static inline uint64_t span_uleb128(struct span *span) {
  return span_leb128(span, false);
}

// A string that ends within the span, or NULL.
static inline const char *span_string(struct span *span) {
  size_t length = span->size ? strnlen((const char *)span->bytes, span->size) : 0;
  return (const char *)span_take(span, length + 1).bytes;
}

// A table of strings without its last one, if that does not end.
static inline struct span span_whole_strings(struct span span) {
  while (span.size && span.bytes[span.size - 1] != '\0')
    span.size--;
  return span;
}

static inline const char *span_string_at(struct span span, uint64_t offset) {
  span_take(&span, offset);
  return span_string(&span);
}

#endif
