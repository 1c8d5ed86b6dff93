// A minidump's bytes, and checked ways to its streams, lists and strings.
#ifndef COREDUMP_TARGET_MINIDUMP_FILE_H
#define COREDUMP_TARGET_MINIDUMP_FILE_H

#include "common/span.h"
#include "coredump/input/input.h"
#include "coredump/target/minidump/format.h"

// docs/minidumps.md states these limits.
enum {
  MAX_STREAMS = 1 << 12,
  MAX_UNPACKED_BYTES = 512 << 20, // of a dump that is compressed, or comes through a pipe
};

struct minidump_file {
  struct span bytes;
  bool is_mapped; // else the bytes came from malloc
  struct md_header header;
  struct span directory;
  bool is_cut; // something that it refers to lies past its end
};

bool minidump_file_open(struct minidump_file *file, struct input *input, struct error *error);
void minidump_file_close(struct minidump_file *file);

// Copies a struct from the start of a span, and consumes it. False if too little is left.
#define SPAN_READ(span, out) span_copy(span, out, sizeof *(out))

static inline bool span_copy(struct span *span, void *out, size_t size) {
  struct span taken = span_take(span, size);
  if (taken.size)
    memcpy(out, taken.bytes, size);
  return taken.size != 0;
}

// Empty unless all of it is there.
struct span minidump_bytes(struct minidump_file *file, struct md_location location);

// The first stream of this type. Empty if there is none, or only a part of it.
struct span minidump_stream(struct minidump_file *file, enum stream_type type);

// The items of a stream that starts with their count; overrun if the two do not agree. A count past
// the limit is an error, in which `what` names the items.
bool minidump_list(struct span stream, size_t item_size, size_t limit, const char *what,
                   struct span *items, struct error *error);

// Converts the UTF-16 string at an offset to UTF-8, and cuts it to fit. Empty if it is not there.
void minidump_string(struct minidump_file *file, uint64_t offset, char *text, size_t capacity);

#endif
