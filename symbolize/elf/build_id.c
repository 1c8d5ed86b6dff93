#include "symbolize/elf/build_id.h"

#include <stdio.h>
#include <string.h>

struct build_id build_id_from(const void *bytes, size_t size) {
  struct build_id id = {0};
  if (size && size <= sizeof id.bytes) {
    id.size = size;
    memcpy(id.bytes, bytes, size);
  }
  return id;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b) {
  return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

struct build_id_text build_id_format(const struct build_id *id) {
  struct build_id_text result = {{0}};
  for (size_t i = 0; i < id->size; i++)
    snprintf(result.text + 2 * i, sizeof "00", "%02x", id->bytes[i]);
  return result;
}
