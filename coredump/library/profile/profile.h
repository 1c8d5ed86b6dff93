// The state behind <shstk/profile.h>. Each function here that returns a bool fails only if memory
// runs out.
#ifndef COREDUMP_LIBRARY_PROFILE_PROFILE_H
#define COREDUMP_LIBRARY_PROFILE_PROFILE_H

#include "common/pool.h"
#include "coredump/include/shstk/profile.h"
#include "coredump/walk/trace.h"

// A node of the tree of calls: a function, as reached by one chain of callers.
struct profile_call {
  const char *name;
  struct profile_call *caller; // NULL for an outermost one
  struct profile_call *first_callee, *sibling;
  size_t depth;     // 1 for an outermost one
  uint64_t samples; // in which it was the innermost
};

struct culprits {
  struct shstk_culprit *items;
  size_t count;
};

struct shstk_profile {
  struct shstk_profile_options options; // with the rate filled in
  int32_t pid;
  const char *executable, *command; // each NULL where unknown
  struct shstk_sampling sampling;
  struct shstk_profile_totals totals;
  bool was_interrupted, out_of_memory;
  struct partial_kind {
    uint64_t samples;
    const char *first_reason;
  } partial_kinds[32]; // by shstk_reason

  struct profile_call *first_outermost;
  struct profile_call **stacks; // the calls that have samples
  size_t stack_count;
  const char **names; // room to list the deepest stack

  struct culprits functions[WALK_KINDS], modules[WALK_KINDS];
  struct warnings warnings;
  struct pool pool;
};

bool stacks_add(struct shstk_profile *profile, const struct shstk_trace *trace);
// Ranks the stacks, after the last sample.
bool stacks_finish(struct shstk_profile *profile);

// A frame's function, or else its module and where the function starts in that.
struct frame_name {
  char text[288];
};
const char *name_frame(const struct shstk_frame *frame, struct frame_name *room);

// Counts each ordinary walk that departs from a complete trace, and the function that misled it.
bool audit_add(struct shstk_profile *profile, const struct shstk_trace *trace);
// Ranks those functions after the last sample, and sums them up by module.
bool audit_finish(struct shstk_profile *profile);

static inline double audit_percent(const struct shstk_profile *profile, uint64_t samples) {
  return profile->totals.judged ? 100 * (double)samples / (double)profile->totals.judged : 0;
}

void profile_write_json(FILE *out, struct shstk_profile *profile);

#endif
