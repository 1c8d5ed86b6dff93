// Stacks and how often each was seen, as a tree of calls. It grows only with distinct stacks.
#ifndef COREDUMP_CLI_PROFILE_H
#define COREDUMP_CLI_PROFILE_H

#include "common/pool.h"
#include "coredump/cli/options.h"

// A function, as reached by one chain of callers.
struct profile_call {
  const char *name;
  struct profile_call *caller; // NULL for an outermost one
  struct profile_call *first_callee, *sibling;
  size_t depth;     // 1 for an outermost one
  uint64_t samples; // in which it was the innermost
};

// Starts out zeroed.
struct profile {
  struct profile_call *first_outermost;
  struct profile_call **stacks; // the calls that have samples
  size_t stack_count;
  struct pool pool;
};

// Where calls are missing, the stack has a name in brackets that says so. False if memory runs out.
bool profile_add(struct profile *profile, const struct shstk_trace *trace, enum stacks which);

// The most frequent first.
void profile_sort(struct profile *profile);
void profile_close(struct profile *profile);

// A frame's function, or else its module and where the function starts in that.
struct frame_name {
  char text[288];
};
const char *name_frame(const struct shstk_frame *frame, struct frame_name *room);

#endif
