#include "coredump/trace/pattern.h"

#include <ctype.h>
#include <string.h>

enum {
  LONGEST_PERIOD = 64,
  LEAST_TEXT = 4,
};

static bool is_ignored(struct sample sample, size_t index) {
  return sample.ignored && sample.ignored[index];
}

static size_t zeros_length(struct sample sample) {
  size_t length = 0;
  while (length < sample.size && (is_ignored(sample, length) || !sample.bytes[length]))
    length++;
  return length;
}

static size_t fill_length(struct sample sample, size_t period) {
  size_t length = 0;
  for (; length < period; length++)
    if (length == sample.size || is_ignored(sample, length))
      return 0; // the first round is what the others are held to
  while (length < sample.size &&
         (is_ignored(sample, length) || sample.bytes[length] == sample.bytes[length % period]))
    length++;
  return length >= 2 * period ? length : 0;
}

// Integers of this width, each a constant step from the one before.
static size_t counter_length(struct sample sample, size_t width) {
  uint64_t first = 0, second = 0;
  if (sample.size < 3 * width)
    return 0;
  memcpy(&first, sample.bytes, width);
  memcpy(&second, sample.bytes + width, width);
  size_t length = 0;
  for (uint64_t value = first; length + width <= sample.size; value += second - first) {
    if (!is_ignored(sample, length) && memcmp(sample.bytes + length, &value, width) != 0)
      break;
    length += width;
  }
  return length >= 3 * width ? length : 0;
}

// The length of the character here, or 0. Wide characters count as Latin-1 padded with zeros.
static size_t character_length(const uint8_t *bytes, size_t left, size_t width) {
  static const uint8_t zeros[sizeof(wchar_t)];
  bool printable = bytes[0] < 0x7f && (bytes[0] >= ' ' || isspace(bytes[0]));
  if (printable)
    return left >= width && memcmp(bytes + 1, zeros, width - 1) == 0 ? width : 0;
  size_t length = bytes[0] >= 0xf5   ? 0
                  : bytes[0] >= 0xf0 ? 4
                  : bytes[0] >= 0xe0 ? 3
                  : bytes[0] >= 0xc2 ? 2
                                     : 0;
  for (size_t i = 1; i < length; i++)
    if (i >= left || (bytes[i] & 0xc0) != 0x80)
      return 0;
  return width == 1 ? length : 0;
}

static size_t text_length(struct sample sample, size_t width) {
  size_t length = 0;
  for (size_t step = 1; step && length < sample.size; length += step)
    step = is_ignored(sample, length)
               ? 1
               : character_length(sample.bytes + length, sample.size - length, width);
  if (length < LEAST_TEXT * width)
    return 0;
  return length + (length < sample.size && !sample.bytes[length]);
}

static bool is_noise(struct sample sample) {
  for (size_t i = 0; i + 1 < sample.size; i++)
    if (!sample.bytes[i] && !sample.bytes[i + 1] && !is_ignored(sample, i) &&
        !is_ignored(sample, i + 1))
      return false;
  return true;
}

static void prefer_longer(struct run *best, enum pattern pattern, size_t length) {
  if (length > best->length)
    *best = (struct run){pattern, length, best->is_noise};
}

struct run pattern_find_run(struct sample sample) {
  struct run best = {.is_noise = is_noise(sample)};
  prefer_longer(&best, PATTERN_ZEROS, zeros_length(sample));
  for (size_t period = 1; period <= LONGEST_PERIOD; period++)
    prefer_longer(&best, PATTERN_FILL, fill_length(sample, period));
  for (size_t width = 1; width <= sizeof(uint64_t); width *= 2)
    prefer_longer(&best, PATTERN_COUNTER, counter_length(sample, width));
  prefer_longer(&best, PATTERN_TEXT, text_length(sample, 1));
  prefer_longer(&best, PATTERN_TEXT, text_length(sample, sizeof(wchar_t)));
  return best;
}
