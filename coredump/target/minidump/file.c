#include "coredump/target/minidump/file.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
  HIGH_SURROGATE = 0xd800,
  LOW_SURROGATE = 0xdc00,
  SURROGATE_MASK = 0xfc00,
  REPLACEMENT_CHARACTER = 0xfffd,
  LONGEST_CHARACTER = 4, // in UTF-8
};

static bool fail_truncated(const char *where, struct error *error) {
  return error_set(error, ERROR_TRUNCATED,
                   "it is a minidump that is truncated %s; get a whole copy", where);
}

static bool check_header(const struct md_header *header, struct error *error) {
  if (header->version != MINIDUMP_VERSION)
    return error_set(error, ERROR_CORRUPT, "its minidump header is corrupt; get a fresh copy");
  if (header->stream_count > MAX_STREAMS)
    return error_set(error, ERROR_UNSUPPORTED, "it claims more streams than the limit of %d",
                     MAX_STREAMS);
  return true;
}

static bool map_file(struct minidump_file *file, struct input *input, struct error *error) {
  void *bytes = mmap(NULL, input->size, PROT_READ, MAP_PRIVATE, input->fd, 0);
  if (bytes == MAP_FAILED)
    return error_set(error, ERROR_SYSTEM, "cannot read it: %m");
  file->bytes = (struct span){.bytes = bytes, .size = input->size};
  file->is_mapped = true;
  return true;
}

// Any part of a minidump may refer to any other, so all of a stream of bytes must be kept.
static bool read_whole(struct minidump_file *file, struct input *input, struct error *error) {
  size_t size = MAX_UNPACKED_BYTES + 1;
  file->bytes.bytes = input_read_new(input, 0, &size);
  file->bytes.size = size;
  if (!file->bytes.bytes)
    return error_no_memory(error);
  if (size > MAX_UNPACKED_BYTES)
    return error_set(error, ERROR_UNSUPPORTED,
                     "it is larger than the limit of %d MiB for a minidump that is compressed or "
                     "piped; unpack it to a file",
                     MAX_UNPACKED_BYTES >> 20);
  if (input->failure.kind && input->failure.kind != ERROR_TRUNCATED)
    return error_set(error, input->failure.kind, "%s", input->failure.message);
  file->is_cut = input->failure.kind == ERROR_TRUNCATED;
  return true;
}

bool minidump_file_open(struct minidump_file *file, struct input *input, struct error *error) {
  if (input_peek(input, &file->header, sizeof file->header) < sizeof file->header)
    return fail_truncated("in its header", error);
  if (!check_header(&file->header, error) ||
      !(input->access == INPUT_RANDOM ? map_file : read_whole)(file, input, error))
    return false;
  file->directory = span_slice(file->bytes, file->header.directory,
                               file->header.stream_count * sizeof(struct md_stream));
  if (file->directory.overrun)
    return fail_truncated("in its list of streams", error);
  struct md_stream stream;
  for (struct span rest = file->directory; SPAN_READ(&rest, &stream);)
    if (stream.type != STREAM_UNUSED)
      minidump_bytes(file, stream.location);
  return true;
}

void minidump_file_close(struct minidump_file *file) {
  if (file->is_mapped)
    munmap((void *)file->bytes.bytes, file->bytes.size);
  else
    free((void *)file->bytes.bytes);
}

struct span minidump_bytes(struct minidump_file *file, struct md_location location) {
  struct span bytes = span_slice(file->bytes, location.offset, location.size);
  file->is_cut |= bytes.overrun && location.size;
  return bytes;
}

struct span minidump_stream(struct minidump_file *file, enum stream_type type) {
  struct md_stream stream;
  for (struct span rest = file->directory; SPAN_READ(&rest, &stream);)
    if (stream.type == type)
      return minidump_bytes(file, stream.location);
  return (struct span){0};
}

bool minidump_list(struct span stream, size_t item_size, size_t limit, const char *what,
                   struct span *items, struct error *error) {
  uint64_t count = stream.size ? span_integer(&stream, sizeof(uint32_t)) : 0;
  if (count > limit)
    return error_set(error, ERROR_UNSUPPORTED, "it claims more %s than the limit of %zu", what,
                     limit);
  if (stream.size == count * item_size + sizeof(uint32_t))
    span_take(&stream, sizeof(uint32_t)); // some writers align the first item
  *items = stream.size == count * item_size ? stream : (struct span){.overrun = true};
  return true;
}

static uint32_t take_character(struct span *units) {
  uint32_t first = (uint32_t)span_integer(units, 2);
  struct span rest = *units;
  uint32_t second = (uint32_t)span_integer(&rest, 2);
  if ((first & SURROGATE_MASK) == HIGH_SURROGATE && (second & SURROGATE_MASK) == LOW_SURROGATE) {
    *units = rest;
    return 0x10000 + ((first - HIGH_SURROGATE) << 10) + (second - LOW_SURROGATE);
  }
  bool is_half = first >= HIGH_SURROGATE && (first & SURROGATE_MASK) <= LOW_SURROGATE;
  return is_half ? REPLACEMENT_CHARACTER : first;
}

static size_t encode_utf8(uint32_t code, char out[LONGEST_CHARACTER]) {
  static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
  size_t length = 1U + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  for (size_t i = length; --i; code >>= 6)
    out[i] = (char)(0x80 | (code & 0x3f));
  out[0] = (char)(leads[length] | code);
  return length;
}

void minidump_string(struct minidump_file *file, uint64_t offset, char *text, size_t capacity) {
  struct span rest = offset ? span_from(file->bytes, offset) : (struct span){0};
  uint64_t size = span_integer(&rest, sizeof(uint32_t));
  size_t used = 0;
  uint32_t code;
  for (struct span units = span_take(&rest, size); (code = take_character(&units));) {
    char encoded[LONGEST_CHARACTER];
    size_t length = encode_utf8(code, encoded);
    if (used + length >= capacity)
      break;
    memcpy(text + used, encoded, length);
    used += length;
  }
  text[used] = '\0';
}
