// The snapshot of a program that is run to its crash, and run again to watch a smash.
#include "coredump/target/run/run.h"
#include "common/array.h"
#include "coredump/blame/observed.h"
#include "coredump/library/reader.h"
#include "coredump/library/snapshot.h"
#include "coredump/target/run/replay.h"

#include <stdlib.h>
#include <string.h>

enum {
  // The first watched run lets the watchpoints rest, and relies on where the crash had its stack.
  // The others do without the rest, and each starts from the crash before it.
  WATCHED_RUNS = 3,
  WATCHED_SLOWNESS = 10, // times the limit on time
};

struct runs {
  struct shstk_reader *reader;
  struct shstk_command command;
  struct shstk_snapshot_options options;
  struct pool strings;
  struct replay input;
  struct run_options run;

  // Of the last run.
  struct shstk_ending ending;
  struct shstk_snapshot *snapshot;
  struct shstk_error failure; // where it crashed, and there is no snapshot
  bool has_plan, saw_write;
  struct watch_plan plan;
};

// Replaces each @@, and says whether there was one.
static char *put_input(struct pool *pool, const char *word, const char *path, bool *was_put) {
  char *result = pool_format(pool, "%s", "");
  for (const char *place; result && path && (place = strstr(word, "@@")); word = place + 2) {
    result = pool_format(pool, "%s%.*s%s%s", result, (int)(place - word), word,
                         *path == '-' ? "./" : "", path);
    *was_put = true;
  }
  return result ? pool_format(pool, "%s%s", result, word) : NULL;
}

static bool fill_from_crash(struct shstk_snapshot *snapshot, const void *process,
                            struct error *error) {
  return run_fill_target(process, snapshot->analysis->engine.target, error) &&
         snapshot_collect(snapshot, error);
}

static void on_crash(void *context, const struct crashed_process *process, pid_t tid) {
  struct runs *runs = context;
  runs->snapshot =
      snapshot_open(runs->reader, tid, fill_from_crash, process, &runs->options, &runs->failure);
  if (!runs->snapshot)
    return;
  struct analysis *analysis = runs->snapshot->analysis;
  for (size_t i = 0; runs->command.watch && !runs->has_plan && i < analysis->count; i++) {
    struct trace *trace = &analysis->traces[i];
    runs->has_plan = observed_plan(&analysis->engine, trace, &runs->plan);
    runs->saw_write = runs->run.watch && observed_blame(&analysis->engine, trace, runs->run.watch);
  }
  run_release_target(analysis->engine.target);
}

static bool prepare(struct runs *runs, struct error *error) {
  const struct shstk_command *command = &runs->command;
  if (!command->argument_count)
    return error_set(error, ERROR_USAGE, "a command needs a program, as its first argument");
  runs->options.size = sizeof runs->options;
  runs->options.defer = false;
  runs->run = (struct run_options){
      .launch = {.arguments =
                     pool_zeroed(&runs->strings, command->argument_count + 1, sizeof(char *)),
                 .environment = launch_make_environment(&runs->strings, command->isolate),
                 .output = command->output ?: -1,
                 .is_isolated = command->isolate,
                 .fixes_addresses = command->isolate || command->watch},
      .milliseconds = command->milliseconds,
      .on_state = command->on_state,
      .state_context = command->context,
      .on_crash = on_crash,
      .crash_context = runs,
  };
  struct launch *launch = &runs->run.launch;
  pthread_sigmask(SIG_BLOCK, NULL, &launch->mask);
  bool is_named = false, fine = launch->arguments && launch->environment;
  for (size_t i = 0; fine && i < command->argument_count; i++)
    fine = (launch->arguments[i] = put_input(&runs->strings, command->arguments[i],
                                             i ? command->input : NULL, &is_named));
  if (!fine)
    return error_no_memory(error);
  return replay_open(&runs->input, is_named ? "/dev/null" : command->input, command->watch, error);
}

// Succeeds only with a snapshot, which the caller must take.
static bool run_once(struct runs *runs, struct error *error) {
  runs->snapshot = NULL;
  runs->has_plan = runs->saw_write = false;
  if (!replay_begin(&runs->input, error))
    return false;
  runs->run.launch.input = runs->input.descriptor;
  bool ran = run_program(&runs->run, &runs->ending, error);
  replay_end(&runs->input);
  if (!ran || runs->snapshot)
    return ran;
  switch (runs->ending.kind) {
  case SHSTK_ENDING_CRASHED:
    return error_set(error, (enum error_kind)runs->failure.code, "%s", runs->failure.message);
  case SHSTK_ENDING_TIMED_OUT:
    return error_set(error, ERROR_ABSENT, "it did not crash within its time limit of %g s",
                     (double)runs->run.milliseconds / 1000);
  case SHSTK_ENDING_KILLED:
    return error_set(error, ERROR_ABSENT, "it was killed by %s, which left no crash to report",
                     words_signal(runs->ending.status).text);
  default:
    return error_set(error, ERROR_ABSENT, "it did not crash, but exited with status %d%s",
                     runs->ending.status,
                     runs->ending.killed_others ? "; the processes that it left have been killed, "
                                                  "so keep a server in the foreground"
                                                : "");
  }
}

// Fills in `why` unless the write was seen. Returns whether another run may do better.
static bool run_watched(struct runs *runs, const char *signature, struct error *why) {
  struct watch watch = {.arch = arch_for_machine(arch_host_machine()), .plan = runs->plan};
  struct error error;
  runs->run.watch = &watch;
  bool crashed = run_once(runs, &error);
  runs->run.watch = NULL;
  watch_close(&watch);
  bool is_same =
      crashed && runs->has_plan && strcmp(runs->snapshot->signature ?: "", signature ?: "") == 0;
  runs->saw_write &= is_same;
  if (!is_same)
    return error_set(why, ERROR_ABSENT, "when the program was run again, %s; %s",
                     crashed ? "it crashed in another way" : error.message,
                     runs->input.kind == REPLAY_SHARED
                         ? "what is typed at a terminal cannot be replayed, so give it a file"
                         : "the crash must repeat with the same input");
  if (watch.refusal)
    return error_set(why, ERROR_SYSTEM,
                     "the kernel refused a hardware watchpoint: %s; try another machine",
                     strerror(watch.refusal));
  error_record(why, ERROR_ABSENT, "%s",
               watch.has_fired
                   ? "no store or system call that was watched made it; the stack may lie "
                     "elsewhere in each run, or another process may have written it"
                   : "no watchpoint ever fired; this machine's debug registers may not work");
  return !runs->saw_write;
}

// Returns the snapshot of the run that showed the write, or else the first with a warning.
static struct shstk_snapshot *watch_smash(struct runs *runs, struct shstk_snapshot *first) {
  struct error why = {.message = "no return address or canary was overwritten, so there is nothing "
                                 "to watch"};
  runs->run.launch.is_isolated = true;
  runs->run.on_state = NULL;
  runs->run.milliseconds *= WATCHED_SLOWNESS;
  bool goes_on = runs->has_plan;
  for (int i = 0; goes_on && i < WATCHED_RUNS; i++) {
    runs->plan.function = i ? 0 : runs->plan.function;
    goes_on = run_watched(runs, first->signature, &why);
    shstk_snapshot_close(runs->saw_write ? first : runs->snapshot);
    if (runs->saw_write)
      return runs->snapshot;
  }
  warnings_add(&first->warnings, "the write was not observed: %s", why.message);
  return first;
}

struct shstk_snapshot *shstk_snapshot_open_run(struct shstk_reader *reader,
                                               const struct shstk_command *command,
                                               const struct shstk_snapshot_options *options,
                                               struct shstk_ending *ending,
                                               struct shstk_error *public_error) {
  struct runs runs = {.reader = reader, .input.record = -1};
  struct error error;
  warnings_free(&reader->last_warnings);
  bool crashed = SIZED_TAKE(&runs.command, command, &error) &&
                 SIZED_TAKE(&runs.options, options, &error) && prepare(&runs, &error) &&
                 run_once(&runs, &error);
  if (ending)
    sized_give(ending, &runs.ending, sizeof runs.ending);
  struct shstk_snapshot *snapshot = runs.snapshot;
  if (!crashed)
    error_publish(&error, public_error);
  else if (runs.command.watch)
    snapshot = watch_smash(&runs, snapshot);
  replay_close(&runs.input);
  pool_free(&runs.strings);
  return snapshot;
}
