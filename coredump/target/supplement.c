#include "coredump/target/supplement.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct supplement {
  struct target_memory own;
  struct known_word *words; // by address
  size_t count;
};

static size_t read_supplemented(void *context, uint64_t address, void *buffer, size_t size) {
  const struct supplement *supplement = context;
  uint8_t *out = buffer;
  for (size_t done = 0;;) {
    done += supplement->own.read(supplement->own.context, address + done, out + done, size - done);
    uint64_t at = address + done;
    const struct known_word *word = RANGES_FIND(supplement->words, supplement->count, at);
    if (done == size || !word)
      return done;
    size_t count = MIN(size - done, word->range.end - at);
    memcpy(out + done, (const uint8_t *)&word->value + (at - word->range.start), count);
    done += count;
  }
}

static void close_supplement(void *context) {
  struct supplement *supplement = context;
  if (supplement->own.close)
    supplement->own.close(supplement->own.context);
  free(supplement->words);
  free(supplement);
}

bool target_supplement(struct target *target, struct known_word *words, size_t count) {
  struct supplement *supplement = malloc(sizeof *supplement);
  if (!supplement) {
    free(words);
    return false;
  }
  RANGES_SORT(words, count);
  *supplement = (struct supplement){target->memory, words, count};
  target->memory = (struct target_memory){read_supplemented, close_supplement, supplement, NULL};
  return true;
}
