#include "coredump/blame/pattern.h"

#include "common/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
  LONGEST_PERIOD = 64,
  LEAST_TEXT = 4,
  // In percent.
  LEAST_SHARED_COLUMNS = 30,
  LEAST_AGREEMENT = 80,
  MOST_ZEROS_APART = 35,
  MOST_BINARY_IN_TEXT = 20,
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
  for (size_t i = 0; i < 2 * width; i++)
    if (sample.size < 3 * width || is_ignored(sample, i))
      return 0; // the first two give the step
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
  uint32_t code;
  return width == 1 && bytes[0] >= 0x80 ? utf8_decode(bytes, left, &code) : 0;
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

size_t pattern_text_length(struct sample sample) {
  return text_length(sample, 1);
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

static bool column_is_constant(struct sample sample, size_t inside, size_t column, size_t stride) {
  for (size_t at = column + stride; at < inside; at += stride)
    if (sample.bytes[at] != sample.bytes[column])
      return false;
  return true;
}

bool pattern_records_go_on(struct sample sample, size_t inside, size_t element_size) {
  if (element_size < 2 || inside < 2 * element_size)
    return false;
  size_t shared = 0, compared = 0, agreed = 0;
  for (size_t column = 0; column < element_size; column++) {
    if (!column_is_constant(sample, inside, column, element_size))
      continue;
    shared++;
    for (size_t at = column; at < sample.size; at += element_size) {
      bool counts = at >= inside && !is_ignored(sample, at);
      compared += counts;
      agreed += counts && sample.bytes[at] == sample.bytes[column];
    }
  }
  // An array that was only cleared has no shape to go by.
  return zeros_length(sample) < inside && shared * 100 >= element_size * LEAST_SHARED_COLUMNS &&
         compared >= sizeof(uint64_t) && agreed * 100 >= compared * LEAST_AGREEMENT;
}

// In percent of the bytes that count.
struct texture {
  int zeros, binary;
};

static bool measure_texture(struct sample sample, struct texture *texture) {
  size_t total = 0, zeros = 0, binary = 0;
  for (size_t i = 0; i < sample.size; i++) {
    if (is_ignored(sample, i))
      continue;
    total++;
    zeros += !sample.bytes[i];
    binary += sample.bytes[i] && !character_length(&sample.bytes[i], 1, 1);
  }
  if (total)
    *texture = (struct texture){(int)(zeros * 100 / total), (int)(binary * 100 / total)};
  return total != 0;
}

bool pattern_are_alike(struct sample a, struct sample b) {
  struct texture left, right;
  if (!measure_texture(a, &left) || !measure_texture(b, &right))
    return true;
  bool only_one_is_text = (!left.binary && right.binary > MOST_BINARY_IN_TEXT) ||
                          (!right.binary && left.binary > MOST_BINARY_IN_TEXT);
  return !only_one_is_text && abs(left.zeros - right.zeros) <= MOST_ZEROS_APART;
}
