#include "coredump/walk/overwrite.h"

#include "common/array.h"

#include <sys/param.h>

enum {
  MAX_REWRITTEN_WORDS = 2, // in a row, by the program, since the overwrite
  OFFSET_BYTES = 3,        // those of an address that vary within a module, as a rule
  ADDRESS_BYTES = 6,
};

enum filling {
  FILLING_ZEROS,
  FILLING_TEXT,
  FILLING_NOISE,
  FILLING_OTHER, // anything but pointers
};

static unsigned leading_text(uint64_t word) {
  unsigned count = 0;
  for (uint8_t byte; count < WORD_BYTES; count++)
    if ((byte = (uint8_t)(word >> 8 * count)) > '~' || (byte < ' ' && (byte < '\t' || byte > '\r')))
      break;
  return count;
}

static enum filling filling_of(uint64_t word) {
  uint64_t top = word >> 8 * ADDRESS_BYTES;
  if (!word)
    return FILLING_ZEROS;
  if (leading_text(word) == WORD_BYTES)
    return FILLING_TEXT;
  return top && top != UINT16_MAX ? FILLING_NOISE : FILLING_OTHER;
}

static bool is_pointer(const struct engine *engine, uint64_t word) {
  return target_region(engine->target, word) || modules_find(&engine->modules, word);
}

// Whether the word may be more of the filling. Text may have other bytes in it, so noise continues
// it.
static bool continues(const struct engine *engine, enum filling filling, uint64_t word) {
  enum filling own = filling_of(word);
  if (filling == FILLING_OTHER)
    return !is_pointer(engine, word);
  return filling == FILLING_ZEROS ? own == FILLING_ZEROS
                                  : own == FILLING_TEXT || own == FILLING_NOISE;
}

// How many bytes of the first word that is not all filling may be filling.
static unsigned count_partly_filled(const struct engine *engine, enum filling filling,
                                    uint64_t word) {
  if (filling == FILLING_ZEROS)
    return (unsigned)__builtin_ctzll(word) / 8;
  if (filling == FILLING_TEXT)
    return leading_text(word) + !(uint8_t)(word >> 8 * leading_text(word)); // and any terminator
  return modules_find(&engine->modules, word) ? OFFSET_BYTES : WORD_BYTES;
}

// Whether the bytes above the lowest few can be what is left of a return address.
static bool keeps_high_bytes(const struct engine *engine, uint64_t word, unsigned changed) {
  uint64_t low = changed < WORD_BYTES ? (1ULL << 8 * changed) - 1 : UINT64_MAX;
  word = target_strip_signature(engine->target, word);
  ARRAY_FOR_EACH (module, engine->modules.items, engine->modules.count)
    if ((word & ~low) < module->range.end && (word | low) >= module->range.start)
      return true;
  return false;
}

// Whether two more words of the filling start at this address.
static bool resumes(struct engine *engine, enum filling filling, uint64_t address, uint64_t limit) {
  uint64_t words[2];
  return address + sizeof words <= limit &&
         target_read(engine->target, address, words, sizeof words) &&
         continues(engine, filling, words[0]) && continues(engine, filling, words[1]);
}

uint64_t overwrite_find_end(struct engine *engine, uint64_t slot, uint64_t limit) {
  uint64_t word, below;
  if (!target_read_word(engine->target, slot, &word) ||
      !target_read_word(engine->target, slot - WORD_BYTES, &below))
    return limit;
  // An overwrite that ends within the slot shows its kind below it.
  enum filling filling = filling_of(filling_of(word) == FILLING_OTHER ? below : word);
  if (filling == FILLING_OTHER && is_pointer(engine, word))
    return limit;
  // After a stray write, the word below has nothing to do with it.
  if (!continues(engine, filling, word) &&
      !keeps_high_bytes(engine, word, count_partly_filled(engine, filling, word) ?: 1))
    return limit;
  for (uint64_t at = slot; at < limit; at += WORD_BYTES) {
    if (!engine_spend(engine) || !target_read_word(engine->target, at, &word))
      break;
    if (continues(engine, filling, word)) {
      filling =
          filling == FILLING_TEXT && filling_of(word) == FILLING_NOISE ? FILLING_NOISE : filling;
      continue;
    }
    bool goes_on = false;
    for (unsigned words = 1; words <= MAX_REWRITTEN_WORDS && at > slot; words++)
      goes_on |= resumes(engine, filling, at + (uint64_t)words * WORD_BYTES, limit);
    if (!goes_on)
      return MAX(at + count_partly_filled(engine, filling, word), slot + 1);
  }
  return limit;
}

bool overwrite_shows_in(struct engine *engine, uint64_t address) {
  uint64_t word;
  if (!target_read_word(engine->target, address, &word) || !continues(engine, FILLING_NOISE, word))
    return false;
  uint64_t stripped = target_strip_signature(engine->target, word);
  return stripped == word || !sites_could_return_to(&engine->sites, stripped);
}

bool overwrite_is_text(struct engine *engine, uint64_t address) {
  uint64_t word;
  return target_read_word(engine->target, address, &word) && filling_of(word) == FILLING_TEXT;
}

bool overwrite_leads_up_to(struct engine *engine, uint64_t slot) {
  return overwrite_shows_in(engine, slot - WORD_BYTES) &&
         overwrite_shows_in(engine, slot - 2 * (uint64_t)WORD_BYTES);
}
