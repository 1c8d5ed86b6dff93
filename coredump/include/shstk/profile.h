/* libshstk-trace: a running process's stacks, counted as by `shstk-bt --sample`, and an audit of
 * the ordinary unwinders. The conventions are those at the top of <shstk/trace.h>. */
#ifndef SHSTK_PROFILE_H
#define SHSTK_PROFILE_H

#include "trace.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct shstk_profile;

enum shstk_stacks {
  SHSTK_STACKS_TRUE,
  SHSTK_STACKS_FRAME_POINTERS, /* what each ordinary walk finds, right or wrong */
  SHSTK_STACKS_UNWIND_RULES
};

struct shstk_profile_options {
  size_t size;
  const char *executable; /* these three are as in shstk_sample_options */
  int32_t thread;
  unsigned rate;
  bool compare;             /* audit the ordinary walks: see shstk_profile_culprit */
  enum shstk_stacks stacks; /* which to count */
  uint64_t microseconds;    /* how long to sample; by default until the process ends */

  /* Is asked as the one in shstk_sample_options is, unless it is NULL. False interrupts. */
  void *context;
  bool (*goes_on)(void *context, uint64_t microseconds, uint64_t samples);
};

/* Samples by shstk_sample_process, whose rules hold. Memory grows only with distinct stacks.
 * After a failure `*profile` has the samples that came before it, or is NULL if there are none. */
bool shstk_profile_process(struct shstk_reader *reader, int32_t pid,
                           const struct shstk_profile_options *options,
                           struct shstk_profile **profile, struct shstk_error *error);

/* Ends the life of the strings below. A profile may outlive its reader. NULL is ignored. */
void shstk_profile_close(struct shstk_profile *profile);

struct shstk_profile_totals {
  size_t size;
  uint64_t samples;
  uint64_t partial;  /* samples whose trace is incomplete */
  uint64_t judged;   /* samples that the audit compared with the ordinary walks */
  uint64_t wrong[2]; /* of those, where a walk misses the program's own calls; by shstk_walk_kind */
};

void shstk_profile_count(const struct shstk_profile *profile, struct shstk_profile_totals *totals);

struct shstk_stack {
  size_t size;
  uint64_t samples;
  /* From the innermost out. A name in brackets stands where calls are missing. The array lasts
   * until the profile is next asked for a stack, or written. */
  const char *const *functions;
  size_t depth;
};

/* The most frequent comes first. False past the last. */
bool shstk_profile_stack(struct shstk_profile *profile, size_t index, struct shstk_stack *stack);

/* A function that misleads an ordinary walk in one way; or a module, with the sum of its functions'
 * samples and the remedy that would mend the most of them. */
struct shstk_culprit {
  size_t size;
  const char *function; /* NULL for a module */
  const char *module;   /* NULL for generated code */
  const char *reason;   /* these two are as in shstk_walk */
  const char *explanation;
  const char *remedy;
  uint64_t samples;
};

/* The worst comes first. False past the last. */
bool shstk_profile_culprit(const struct shstk_profile *profile, enum shstk_walk_kind kind,
                           bool by_module, size_t index, struct shstk_culprit *culprit);

enum shstk_profile_form {
  SHSTK_PROFILE_TEXT,    /* the totals, and then the audit, or without one the hottest stacks */
  SHSTK_PROFILE_SUMMARY, /* the same, but never the stacks */
  SHSTK_PROFILE_FOLDED,  /* only the stacks, a line each, for a flame graph */
  SHSTK_PROFILE_JSON
};

/* Writes what shstk-bt would. In text, `limit` bounds the calls of a stack and each list of
 * culprits; 0 is the default. Errors of writing are left in the stream, for the caller to find. */
void shstk_profile_write(struct shstk_profile *profile, FILE *stream, enum shstk_profile_form form,
                         size_t limit);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
