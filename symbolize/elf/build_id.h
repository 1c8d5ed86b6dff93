// The GNU build ID, which tells one build of a program or library from every other.
#ifndef SYMBOLIZE_ELF_BUILD_ID_H
#define SYMBOLIZE_ELF_BUILD_ID_H

#include <stdbool.h>
#include <stddef.h>

struct build_id {
  size_t size; // 0 where unknown
  unsigned char bytes[64];
};

// Unknown if there are too many bytes.
struct build_id build_id_from(const void *bytes, size_t size);

bool build_id_equal(const struct build_id *a, const struct build_id *b);

struct build_id_text {
  char text[2 * 64 + 1]; // in hex
};

struct build_id_text build_id_format(const struct build_id *id);

#endif
