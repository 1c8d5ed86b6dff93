// Words of memory that are known by other means, and fill in for what a target lacks.
#ifndef COREDUMP_TARGET_SUPPLEMENT_H
#define COREDUMP_TARGET_SUPPLEMENT_H

#include "coredump/target/target.h"

struct known_word {
  struct range range; // of WORD_BYTES
  uint64_t value;
};

// The target takes the array, even if memory runs out and this is false. Where it has memory of its
// own, that counts.
bool target_supplement(struct target *target, struct known_word *words, size_t count);

#endif
