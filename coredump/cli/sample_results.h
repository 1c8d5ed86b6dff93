// What --sample has found, and the forms that it is written in.
#ifndef COREDUMP_CLI_SAMPLE_RESULTS_H
#define COREDUMP_CLI_SAMPLE_RESULTS_H

#include "coredump/cli/audit.h"
#include "coredump/cli/profile.h"

struct sample_results {
  const struct options *options;
  const char *executable, *command; // each NULL where unknown
  struct shstk_sampling sampling;
  bool was_interrupted;
  uint64_t samples, partial;
  // By shstk_reason. Gaps in a trace that is complete count as SHSTK_REASON_NONE.
  struct partial_kind {
    uint64_t samples;
    const char *first_reason;
  } partial_kinds[32];
  struct profile profile;
  struct audit audit;
};

// How many samples there were, and how many were partial, lost or missed.
void sample_print_summary(FILE *out, const struct sample_results *results);
void sample_print_hottest(FILE *out, const struct sample_results *results);
void sample_print_audit(FILE *out, const struct sample_results *results);

// False if memory runs out.
bool sample_print_folded(FILE *out, const struct profile *profile);

void sample_print_json(FILE *out, const struct sample_results *results,
                       const struct shstk_reader *reader);

#endif
