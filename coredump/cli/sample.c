// --sample: many instants of a running process.
#include "common/array.h"
#include "common/complain.h"
#include "coredump/cli/commands.h"
#include "coredump/cli/terminal.h"

#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>

static atomic_bool is_interrupted;

static bool goes_on(void *context, uint64_t microseconds, uint64_t samples) {
  const struct shstk_profile_options *options = context;
  progress_draw("Sampling", microseconds, options->microseconds, ", %" PRIu64 " samples", samples);
  return !is_interrupted;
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

// Folded stacks have standard output to themselves.
static void print(struct shstk_profile *profile, const struct options *options) {
  size_t limit = options->report.limit;
  if (options->folded)
    shstk_profile_write(profile, stderr, SHSTK_PROFILE_SUMMARY, limit);
  enum shstk_profile_form form = options->report.json ? SHSTK_PROFILE_JSON : SHSTK_PROFILE_TEXT;
  shstk_profile_write(profile, stdout, options->folded ? SHSTK_PROFILE_FOLDED : form, limit);
}

static enum exit_status judge(const struct shstk_profile *profile, const struct options *options) {
  struct shstk_profile_totals totals = {.size = sizeof totals};
  shstk_profile_count(profile, &totals);
  if (!totals.samples) {
    complain("process %d: no thread of it was running at any tick; sample it while it is at work, "
             "or leave --sample out to see where it waits",
             options->pid);
    return EXIT_NO_TRACE;
  }
  if (options->snapshot.compare && !totals.judged) {
    complain(
        "process %d: no sample had a whole shadow stack to compare with; run the program under "
        "shstk-run, or rebuild it with CC='shstk-cc gcc'",
        options->pid);
    return EXIT_NO_TRACE;
  }
  if (!options->has_threshold)
    return totals.partial ? EXIT_PARTIAL : EXIT_COMPLETE;
  ARRAY_FOR_EACH (wrong, totals.wrong, ARRAY_LENGTH(totals.wrong)) {
    double percent = 100 * (double)*wrong / (double)totals.judged;
    if (percent > options->threshold) {
      complain("a walk is wrong in %.1f%% of the samples, which is above %g%%", percent,
               options->threshold);
      return EXIT_DAMAGED;
    }
  }
  return EXIT_COMPLETE;
}

enum exit_status sample_process(const struct options *options) {
  struct shstk_profile_options given = options->profile;
  given.executable = options->snapshot.executable;
  given.thread = options->snapshot.thread;
  given.compare = options->snapshot.compare;
  given.context = &given;
  given.goes_on = goes_on;
  struct shstk_error error;
  struct shstk_profile *profile = NULL;
  struct shstk_reader *reader = shstk_reader_open(&options->reader, &error);
  set_signals(true);
  bool succeeded = reader && shstk_profile_process(reader, options->pid, &given, &profile, &error);
  set_signals(false);
  progress_clear();
  if (profile)
    print(profile, options);
  bool delivered = finish_output();
  for (size_t i = 0; reader && shstk_reader_warning(reader, i); i++)
    complain("warning: %s", shstk_reader_warning(reader, i));
  if (!succeeded)
    complain("process %d: %s", options->pid, error.message);
  enum exit_status status = succeeded && delivered ? judge(profile, options) : EXIT_NO_TRACE;
  shstk_profile_close(profile);
  shstk_reader_close(reader);
  return status;
}
