// A profile's life: it counts the samples of shstk_sample_process, is ranked, and is closed.
#include "coredump/library/profile/profile.h"

#include "common/array.h"
#include "coredump/library/boundary.h"
#include "coredump/library/reader.h"

#include <stdlib.h>

// False if memory runs out.
static bool count_trace(struct shstk_profile *profile, const struct shstk_trace *trace) {
  struct shstk_thread_state thread = {.size = sizeof thread};
  shstk_trace_thread(trace, &thread);
  profile->totals.samples++;
  if (!stacks_add(profile, trace))
    return false;
  if (!thread.incomplete_reason)
    return !profile->options.compare || audit_add(profile, trace);
  struct partial_kind *kind =
      &profile->partial_kinds[thread.incomplete_code % ARRAY_LENGTH(profile->partial_kinds)];
  profile->totals.partial++;
  if (kind->samples++)
    return true;
  kind->first_reason = thread.incomplete_reason;
  return pool_keep(&profile->pool, &kind->first_reason);
}

static void on_sample(void *context, const struct shstk_snapshot *snapshot) {
  struct shstk_profile *profile = context;
  if (!profile->totals.samples) {
    struct shstk_program program = {.size = sizeof program};
    shstk_snapshot_program(snapshot, &program);
    profile->executable = program.executable;
    profile->command = program.command;
    profile->out_of_memory |= !pool_keep(&profile->pool, &profile->executable) ||
                              !pool_keep(&profile->pool, &profile->command);
  }
  const struct shstk_trace *trace;
  for (size_t i = 0; (trace = shstk_snapshot_trace(snapshot, i)); i++)
    profile->out_of_memory |= !count_trace(profile, trace);
}

static bool goes_on(void *context, uint64_t microseconds) {
  struct shstk_profile *profile = context;
  const struct shstk_profile_options *options = &profile->options;
  profile->was_interrupted = options->goes_on && !options->goes_on(options->context, microseconds,
                                                                   profile->totals.samples);
  return microseconds < (options->microseconds ?: UINT64_MAX) && !profile->was_interrupted &&
         !profile->out_of_memory;
}

static bool collect(struct shstk_profile *profile, struct shstk_reader *reader,
                    struct shstk_error *error) {
  struct shstk_profile_options *options = &profile->options;
  options->rate = options->rate ?: DEFAULT_SAMPLE_RATE;
  struct shstk_sample_options given = {
      .size = sizeof given,
      .executable = options->executable,
      .thread = options->thread,
      .compare = options->compare || options->stacks != SHSTK_STACKS_TRUE,
      .rate = options->rate,
      .context = profile,
      .on_sample = on_sample,
      .goes_on = goes_on,
  };
  profile->sampling.size = sizeof profile->sampling;
  bool succeeded = shstk_sample_process(reader, profile->pid, &given, &profile->sampling, error);
  warnings_add_all(&profile->warnings, &reader->last_warnings);
  profile->out_of_memory |= !stacks_finish(profile) || !audit_finish(profile);
  return profile->out_of_memory ? error_publish_no_memory(error) : succeeded;
}

bool shstk_profile_process(struct shstk_reader *reader, int32_t pid,
                           const struct shstk_profile_options *options,
                           struct shstk_profile **result, struct shstk_error *public_error) {
  struct error error;
  struct shstk_profile *profile = calloc(1, sizeof *profile);
  *result = NULL;
  if (!profile)
    return error_publish_no_memory(public_error);
  profile->pid = pid;
  bool succeeded = SIZED_TAKE(&profile->options, options, &error)
                       ? collect(profile, reader, public_error)
                       : error_publish(&error, public_error);
  if (succeeded || (profile->totals.samples && !profile->out_of_memory))
    *result = profile;
  else
    shstk_profile_close(profile);
  return succeeded;
}

void shstk_profile_close(struct shstk_profile *profile) {
  if (!profile)
    return;
  for (size_t kind = 0; kind < WALK_KINDS; kind++) {
    free(profile->functions[kind].items);
    free(profile->modules[kind].items);
  }
  free(profile->stacks);
  warnings_free(&profile->warnings);
  pool_free(&profile->pool);
  free(profile);
}

void shstk_profile_count(const struct shstk_profile *profile, struct shstk_profile_totals *totals) {
  sized_give(totals, &profile->totals, sizeof profile->totals);
}
