// The figures were set by hand, and then checked on the overflows that bench_writers.py tunes on.
#include "coredump/blame/prior.h"

#include "coredump/blame/likeness.h"

#include <sys/param.h>

static const double priors[] = {
    [EVIDENCE_NONE] = 0.04,           [EVIDENCE_TRAIL] = 0.1,
    [EVIDENCE_RUN_FROM_SCALAR] = 0.1, [EVIDENCE_NOISE] = 0.5,
    [EVIDENCE_RUN_FROM_TAIL] = 0.4,   [EVIDENCE_RECORDS] = 0.5,
    [EVIDENCE_BROKEN_RUN] = 0.8,      [EVIDENCE_ZEROS_FROM_START] = 0.8,
    [EVIDENCE_RUN_FROM_START] = 1,
};
static const double LEAST_FACTOR = 0.1;

double prior_of(const struct damaged_frame *damaged, const struct sym_local *local,
                enum evidence evidence) {
  struct range own = local->range, passed = {own.end, damaged->damage.lowest->address};
  bool is_zeros = likeness_is_to_zeros(damaged);
  double prior = priors[is_zeros && evidence == EVIDENCE_RECORDS ? EVIDENCE_TRAIL : evidence];
  if (!local->is_buffer)
    return evidence ? prior : prior * LEAST_FACTOR;
  if (evidence < EVIDENCE_BROKEN_RUN) {
    // The overflow has filled the buffer and passed all above it, if not all of that is left.
    double inside = likeness_of(damaged, own);
    prior = MAX(prior, priors[is_zeros ? EVIDENCE_RUN_FROM_TAIL : EVIDENCE_BROKEN_RUN] * inside *
                           inside * (is_zeros ? inside * inside : 1));
    if (range_size(passed) >= TELLING_BYTES)
      prior *= MAX(likeness_of(damaged, passed), LEAST_FACTOR);
  }
  // More of the same bytes just below suggest that the overflow only passed through.
  double below = likeness_of(
      damaged,
      (struct range){own.start - (is_zeros ? TELLING_BYTES : TELLING_BYTES / 2), own.start});
  return prior * MAX(1 - below * below, is_zeros ? 0.3 : LEAST_FACTOR);
}
