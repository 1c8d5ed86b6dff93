// The locals in which a buffer overflow may have started, and what their bytes say of each.
#ifndef COREDUMP_BLAME_CANDIDATES_H
#define COREDUMP_BLAME_CANDIDATES_H

#include "coredump/blame/evidence.h"
#include "coredump/blame/owner.h"

struct candidate {
  struct sym_local local; // for a variable-length array, with the range of its last few bytes
  size_t owner;
  bool has_variable_length;
  enum evidence evidence;
  double prior;  // by the bytes alone
  double writer; // the weight of the likeliest write to it
};

struct candidates {
  const struct damaged_frame *damaged;
  enum answer trail;
  uint64_t allocated_end; // where the frame's fixed part begins, if it has another; or 0
  struct owner *owners;   // the damaged frame comes first
  size_t owner_count;
  struct candidate *items;
  size_t count;
};

// Set `damaged` and `trail` first, and zero the rest.
void candidates_gather(struct candidates *candidates, const struct trace *trace);
void candidates_free(struct candidates *candidates);

static inline const struct owner *candidate_owner(const struct candidates *candidates,
                                                  const struct candidate *candidate) {
  return &candidates->owners[candidate->owner];
}

// A stray write to one slot leaves none.
bool candidates_have_evidence(const struct candidates *candidates);

// Whether the range lies on the same stack as the lowest wrong slot, and below it.
bool lies_below_damage(const struct damaged_frame *damaged, struct range range);

// The last few bytes that the damaged frame has from alloca, or for an array with such elements.
struct range candidates_allocated_tail(const struct candidates *candidates, uint64_t element_size);

#endif
