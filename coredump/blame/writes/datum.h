// What is known of a register or a word of memory: a number or an address on the stack, within
// bounds. The frame's CFA is known, so an address is absolute.
#ifndef COREDUMP_BLAME_WRITES_DATUM_H
#define COREDUMP_BLAME_WRITES_DATUM_H

#include "common/range.h"

#define UNBOUNDED (UINT64_C(1) << 63) // which no constant is

enum {
  MAX_PLACES = 64
};

// The memory whose writers are sought, cut at the ends of its variables. A set of places is a mask.
struct places {
  uint64_t bounds[MAX_PLACES + 1]; // in order
  size_t count;
  uint64_t floor; // while a callee runs, all below this is its own; else 0
};

// The place that holds the address, as a set; empty if none does.
uint64_t places_at(const struct places *places, uint64_t address);

// Those that overlap the range.
uint64_t places_in(const struct places *places, struct range range);

struct datum {
  uint64_t low;    // the value that it starts with. For an address, this says which buffer it is in
  uint64_t high;   // the most that it can be, or UNBOUNDED
  uint64_t others; // further places into which an address may point
  uint64_t global; // or 0: the word of which it is an exact copy, such as a slot of the GOT
  uint32_t origin; // or 0. Two with the same origin differ by as much as their `low` does
  bool on_stack;
  bool may_be_elsewhere; // on some paths it is no address on the stack
  bool may_be_negative;  // and so huge as a length, since only a signed comparison bounds it
  bool counts;           // it was formed where paths meet, as a loop's index is
};

static inline struct datum datum_unknown(uint32_t origin) {
  return (struct datum){.high = UNBOUNDED, .origin = origin};
}

static inline struct datum datum_constant(uint64_t number) {
  return (struct datum){.low = number, .high = number};
}

static inline struct datum datum_address(uint64_t address) {
  return (struct datum){.low = address, .high = address, .on_stack = true};
}

static inline bool datum_is_exact(struct datum datum) {
  return datum.low == datum.high;
}

static inline bool datum_is_constant(struct datum datum) {
  return datum_is_exact(datum) && !datum.on_stack;
}

static inline bool datum_is_bounded(struct datum datum) {
  return datum.high < UNBOUNDED || datum_is_exact(datum);
}

// The places into which it may point.
uint64_t datum_places(const struct places *places, struct datum datum);

struct datum datum_shift(struct datum datum, uint64_t amount);

// `base` + `index` * `scale`.
struct datum datum_sum(struct datum base, struct datum index, int64_t scale);

struct datum datum_mask(struct datum datum, uint64_t mask);
struct datum datum_shift_right(struct datum datum, unsigned bits);

// Makes `known` cover `other` as well, and returns whether it has changed. If it `widens`, a bound
// that has to grow is given up, so that a loop comes to rest.
bool datum_join(const struct places *places, struct datum *known, struct datum other, bool widens);

#endif
