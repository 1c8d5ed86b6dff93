#include "coredump/blame/writes/datum.h"

#include <sys/param.h>

enum {
  LARGEST_ALIGNMENT = 4096
};

uint64_t places_at(const struct places *places, uint64_t address) {
  return places_in(places, (struct range){address, address + 1});
}

uint64_t places_in(const struct places *places, struct range range) {
  uint64_t set = 0;
  for (size_t i = 0;
       range.end > places->floor && i < places->count && places->bounds[i] < range.end; i++)
    if (range.start < places->bounds[i + 1])
      set |= UINT64_C(1) << i;
  return set;
}

// For the lowest buffer, the code of `buffer[i - 1]` names an address that is in no place.
uint64_t datum_places(const struct places *places, struct datum datum) {
  if (!datum.on_stack)
    return 0;
  uint64_t own = places_at(places, datum.low);
  return (own || datum_is_exact(datum) ? own : places_at(places, datum.low + sizeof own)) |
         datum.others;
}

struct datum datum_shift(struct datum datum, uint64_t amount) {
  datum.high += datum_is_bounded(datum) ? amount : 0;
  datum.low += amount;
  datum.global = amount ? 0 : datum.global;
  return datum;
}

static struct datum subtract(struct datum base, struct datum index) {
  if (base.on_stack && index.on_stack && datum_is_exact(index)) {
    struct datum distance = datum_shift(base, -index.low);
    return (struct datum){distance.low, distance.high, .origin = base.origin,
                          .counts = base.counts};
  }
  // A length less an unknown one may wrap around.
  if (!base.on_stack || index.on_stack)
    return datum_unknown(0);
  // An address that counts back from the end of a buffer is in that buffer.
  base.low -= datum_is_exact(base);
  base.high = UNBOUNDED;
  base.origin = 0;
  return base;
}

struct datum datum_sum(struct datum base, struct datum index, int64_t scale) {
  if (datum_is_constant(index))
    return datum_shift(base, index.low * (uint64_t)scale);
  if (scale < 0)
    return subtract(base, index);
  if (index.on_stack && scale != 1)
    return datum_unknown(0);
  if (index.on_stack && base.on_stack)
    index = datum_unknown(0);
  struct datum sum = index.on_stack ? index : base;
  uint64_t most;
  sum.low = base.low + index.low * (uint64_t)scale;
  if (!datum_is_bounded(base) || __builtin_mul_overflow(index.high, scale, &most) ||
      !datum_is_bounded(index))
    sum.high = UNBOUNDED;
  else
    sum.high = base.high + most;
  sum.origin = scale != 1 ? 0 : datum_is_exact(base) ? index.origin : 0;
  sum.origin = datum_is_exact(index) ? base.origin : sum.origin;
  sum.global = 0;
  sum.counts = base.counts || index.counts;
  sum.may_be_negative = base.may_be_negative || index.may_be_negative;
  return sum;
}

struct datum datum_mask(struct datum datum, uint64_t mask) {
  bool aligns = -mask <= LARGEST_ALIGNMENT;
  if (datum_is_exact(datum) && (aligns || !datum.on_stack)) {
    datum.low = datum.high = datum.low & mask;
    return datum;
  }
  if (aligns ||
      (!datum.on_stack && !datum.may_be_negative && datum.high <= mask && !(mask & (mask + 1))))
    return datum;
  return (struct datum){.high = mask <= UINT16_MAX ? mask : UNBOUNDED};
}

struct datum datum_shift_right(struct datum datum, unsigned bits) {
  if (datum_is_exact(datum))
    return datum_constant(datum.low >> bits);
  return datum_is_bounded(datum) && !datum.on_stack && !datum.may_be_negative
             ? (struct datum){.high = datum.high >> bits}
             : datum_unknown(0);
}

static bool are_equal(struct datum a, struct datum b) {
  return a.low == b.low && a.high == b.high && a.others == b.others && a.global == b.global &&
         a.origin == b.origin && a.on_stack == b.on_stack &&
         a.may_be_elsewhere == b.may_be_elsewhere && a.counts == b.counts &&
         a.may_be_negative == b.may_be_negative;
}

static struct datum join_alike(const struct places *places, struct datum known, struct datum other,
                               bool widens) {
  struct datum joined = known;
  bool differ = known.low != other.low;
  if (other.high > known.high)
    joined.high = widens ? UNBOUNDED : MIN(other.high, UNBOUNDED);
  if (known.on_stack)
    joined.others |= datum_places(places, other) & ~places_at(places, known.low);
  else if ((int64_t)other.low < (int64_t)known.low)
    joined.low = 0;
  if (differ && datum_is_exact(joined))
    joined.high = UNBOUNDED; // it moves down, and `low` does not follow
  joined.origin = known.origin == other.origin && !differ ? known.origin : 0;
  joined.global = known.global == other.global ? known.global : 0;
  joined.may_be_elsewhere |= other.may_be_elsewhere;
  joined.may_be_negative |= other.may_be_negative;
  joined.counts |= other.counts || (differ && datum_is_exact(known));
  return joined;
}

bool datum_join(const struct places *places, struct datum *known, struct datum other, bool widens) {
  struct datum before = *known;
  if (known->on_stack == other.on_stack) {
    *known = join_alike(places, *known, other, widens);
  } else {
    bool is_null = datum_is_constant(known->on_stack ? other : *known);
    *known = known->on_stack ? *known : other;
    known->may_be_elsewhere |= !is_null;
    known->origin = 0;
  }
  return !are_equal(before, *known);
}
