#include "coredump/blame/likeness.h"

#include <ctype.h>

enum {
  MAX_WORDS = 512, // that are looked at, evenly spread
};

struct texture {
  uint64_t word;
  unsigned zeros; // one bit for each byte
  bool is_text, is_fill;
};

static struct texture texture_of(uint64_t word) {
  struct texture texture = {word, .is_text = true, .is_fill = word == (word << 8 | word >> 56)};
  for (unsigned i = 0; i < WORD_BYTES; i++) {
    uint8_t byte = (uint8_t)(word >> 8 * i);
    texture.zeros |= (unsigned)!byte << i;
    texture.is_text &= byte < 0x80 && (isprint(byte) || isspace(byte));
  }
  return texture;
}

// If the overflow ends within its only slot, this takes a word below what a hook may have pushed.
static struct texture overflow_texture(const struct damaged_frame *damaged) {
  uint64_t slot = damaged->damage.lowest->address, word = 0;
  bool is_whole = evidence_proven_end(damaged) >= slot + WORD_BYTES - 2;
  target_read_word(damaged->engine->target, is_whole ? slot : slot - 2 * (uint64_t)WORD_BYTES,
                   &word);
  return texture_of(word);
}

static bool are_alike(struct texture overflow, struct texture other) {
  if (overflow.is_fill)
    return other.word == overflow.word;
  return overflow.is_text == other.is_text && __builtin_popcount(overflow.zeros ^ other.zeros) <= 1;
}

double likeness_of(const struct damaged_frame *damaged, struct range range) {
  struct texture overflow = overflow_texture(damaged);
  uint64_t start = align_down(range.start + WORD_BYTES - 1, WORD_BYTES), word;
  uint64_t count = range.end > start ? (range.end - start) / WORD_BYTES : 0;
  size_t seen = 0, alike = 0;
  for (uint64_t i = 0; i < count; i += count / MAX_WORDS + 1, seen++)
    alike += target_read_word(damaged->engine->target, start + i * WORD_BYTES, &word) &&
             are_alike(overflow, texture_of(word));
  return seen ? (double)alike / (double)seen : 0;
}

bool likeness_is_to_zeros(const struct damaged_frame *damaged) {
  return !overflow_texture(damaged).word;
}

bool likeness_leaves_trail(const struct damaged_frame *damaged, uint64_t start) {
  struct range way = {start, damaged->damage.lowest->address};
  return range_size(way) >= TELLING_BYTES && !likeness_is_to_zeros(damaged) &&
         likeness_of(damaged, way) >= 0.75;
}
