#include "coredump/cli/sample.h"

#include "common/array.h"
#include "common/complain.h"
#include "coredump/cli/sample_results.h"
#include "coredump/cli/terminal.h"

#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>

struct sampling {
  struct sample_results results;
  struct pool strings;
  bool out_of_memory;
};

static atomic_bool is_interrupted;

static const char *keep(struct sampling *sampling, const char *text) {
  const char *copy = text ? pool_format(&sampling->strings, "%s", text) : NULL;
  sampling->out_of_memory |= text && !copy;
  return copy;
}

static void count_trace(struct sampling *sampling, const struct shstk_trace *trace) {
  struct sample_results *results = &sampling->results;
  struct shstk_thread_state thread = {.size = sizeof thread};
  shstk_trace_thread(trace, &thread);
  const char *flaw = thread.incomplete_reason;
  results->samples++;
  if (flaw) {
    struct partial_kind *kind =
        &results->partial_kinds[thread.incomplete_code % ARRAY_LENGTH(results->partial_kinds)];
    kind->first_reason = kind->first_reason ?: keep(sampling, flaw);
    kind->samples++;
    results->partial++;
  } else if (results->options->snapshot.compare) {
    sampling->out_of_memory |= !audit_add(&results->audit, trace);
  }
  sampling->out_of_memory |=
      !profile_add(&results->profile, trace, results->options->sampling.stacks);
}

static void on_sample(void *context, const struct shstk_snapshot *snapshot) {
  struct sampling *sampling = context;
  if (!sampling->results.samples) {
    struct shstk_program program = {.size = sizeof program};
    shstk_snapshot_program(snapshot, &program);
    sampling->results.executable = keep(sampling, program.executable);
    sampling->results.command = keep(sampling, program.command);
  }
  const struct shstk_trace *trace;
  for (size_t i = 0; (trace = shstk_snapshot_trace(snapshot, i)); i++)
    count_trace(sampling, trace);
}

static bool goes_on(void *context, uint64_t microseconds) {
  struct sampling *sampling = context;
  uint64_t total = (uint64_t)(sampling->results.options->sampling.seconds * 1e6);
  progress_draw("Sampling", microseconds, total, ", %" PRIu64 " samples",
                sampling->results.samples);
  sampling->results.was_interrupted = is_interrupted;
  return microseconds < total && !is_interrupted && !sampling->out_of_memory;
}

static void note_interrupt(int number) {
  (void)number;
  is_interrupted = true;
}

// A second Ctrl-C kills. Ctrl-Z could leave a thread of the process waiting for us.
static void set_signals(bool is_sampling) {
  struct sigaction once = {.sa_handler = is_sampling ? note_interrupt : SIG_DFL,
                           .sa_flags = SA_RESTART | (int)SA_RESETHAND};
  struct sigaction again = {.sa_handler = once.sa_handler, .sa_flags = SA_RESTART};
  sigaction(SIGINT, &once, NULL);
  sigaction(SIGTERM, &again, NULL);
  signal(SIGTSTP, is_sampling ? SIG_IGN : SIG_DFL);
  signal(SIGTTOU, is_sampling ? SIG_IGN : SIG_DFL);
  signal(SIGCHLD, SIG_DFL);
}

static bool collect(struct sampling *sampling, struct shstk_reader *reader,
                    struct shstk_error *error) {
  const struct options *options = sampling->results.options;
  struct shstk_sample_options given = {
      .size = sizeof given,
      .executable = options->snapshot.executable,
      .thread = options->snapshot.thread,
      .compare = options->snapshot.compare || options->sampling.stacks != STACKS_TRUE,
      .rate = options->sampling.rate,
      .context = sampling,
      .on_sample = on_sample,
      .goes_on = goes_on,
  };
  set_signals(true);
  bool succeeded =
      shstk_sample_process(reader, options->pid, &given, &sampling->results.sampling, error);
  set_signals(false);
  progress_clear();
  return succeeded;
}

// Folded stacks have standard output to themselves. False if memory runs out.
static bool print(struct sample_results *results, const struct shstk_reader *reader) {
  const struct options *options = results->options;
  FILE *out = options->sampling.folded ? stderr : stdout;
  profile_sort(&results->profile);
  if (!audit_finish(&results->audit))
    return false;
  if (options->report.json) {
    sample_print_json(out, results, reader);
    return true;
  }
  sample_print_summary(out, results);
  if (options->snapshot.compare)
    sample_print_audit(out, results);
  else if (!options->sampling.folded)
    sample_print_hottest(out, results);
  return !options->sampling.folded || sample_print_folded(stdout, &results->profile);
}

static enum exit_status judge(const struct sample_results *results) {
  const struct options *options = results->options;
  const struct audit *audit = &results->audit;
  if (!results->samples) {
    complain("process %d: no thread of it was running at any tick; sample it while it is at work, "
             "or leave --sample out to see where it waits",
             options->pid);
    return EXIT_NO_TRACE;
  }
  if (options->snapshot.compare && !audit->judged) {
    complain(
        "process %d: no sample had a whole shadow stack to compare with; run the program under "
        "shstk-run, or rebuild it with CC='shstk-cc gcc'",
        options->pid);
    return EXIT_NO_TRACE;
  }
  if (!options->sampling.has_threshold)
    return results->partial ? EXIT_PARTIAL : EXIT_COMPLETE;
  ARRAY_FOR_EACH (walk, audit->walks, AUDITED_WALKS) {
    if (audit_percent(audit, walk->wrong) > options->sampling.threshold) {
      complain("a walk is wrong in %.1f%% of the samples, which is above %g%%",
               audit_percent(audit, walk->wrong), options->sampling.threshold);
      return EXIT_DAMAGED;
    }
  }
  return EXIT_COMPLETE;
}

static enum exit_status run(struct sampling *sampling, struct shstk_reader *reader) {
  struct sample_results *results = &sampling->results;
  struct shstk_error error;
  bool succeeded = collect(sampling, reader, &error);
  if (!sampling->out_of_memory && (succeeded || results->samples))
    sampling->out_of_memory = !print(results, reader);
  bool delivered = finish_output();
  const char *warning;
  for (size_t i = 0; (warning = shstk_reader_warning(reader, i)); i++)
    complain("warning: %s", warning);
  if (!succeeded || sampling->out_of_memory)
    complain("process %d: %s", results->options->pid, succeeded ? "out of memory" : error.message);
  return succeeded && delivered && !sampling->out_of_memory ? judge(results) : EXIT_NO_TRACE;
}

enum exit_status sample_process(const struct options *options) {
  struct sampling sampling = {
      .results = {.options = options, .sampling.size = sizeof sampling.results.sampling}};
  struct shstk_error error;
  struct shstk_reader *reader = shstk_reader_open(&options->reader, &error);
  if (!reader) {
    complain("%s", error.message);
    return EXIT_NO_TRACE;
  }
  enum exit_status status = run(&sampling, reader);
  profile_close(&sampling.results.profile);
  audit_close(&sampling.results.audit);
  pool_free(&sampling.strings);
  shstk_reader_close(reader);
  return status;
}
