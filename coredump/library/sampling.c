// Sampling. One snapshot is filled again and again, so that what it knows of each address stays
// until a library is loaded or unloaded.
#include "common/array.h"
#include "coredump/library/boundary.h"
#include "coredump/library/reader.h"
#include "coredump/library/snapshot.h"
#include "coredump/target/attach_error.h"
#include "coredump/target/interrupter.h"
#include "coredump/target/layout_watch.h"
#include "coredump/target/live.h"
#include "coredump/target/proc.h"
#include "coredump/target/tracee.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
  MICROSECONDS = 1000000,
  ASKING_INTERVAL = MICROSECONDS / 100,
  STOPPED_AT_ONCE = 4, // each waits while the others are copied
  PATIENCE = 2000,     // in microseconds, before further threads are asked as well
  STACK_WINDOW = 1 << 20,
  SURVEY_BEATS = 1500,
  SURVEY_INTERVAL = 200,
  MAX_STRAY_SITES = 1 << 14, // a walk that has gone wrong takes any word for an address
};

struct sampler {
  struct shstk_sample_options options;
  struct shstk_sampling result;
  struct shstk_snapshot *snapshot;
  struct target *target;
  struct live *live;
  struct interrupter interrupter;
  struct layout_watch layout;
  struct error *error;
  int64_t start;      // the end of the first tick
  uint64_t next_tick; // 0 before the first
  bool is_over, succeeded;
};

// One sample.

static bool is_mapped(const struct target *target, uint64_t address, bool as_code) {
  const struct region *region = target_region(target, address);
  return region && (region->executable || !as_code);
}

static bool regions_fit_threads(const struct analysis *analysis) {
  const struct target *target = analysis->engine.target;
  ARRAY_FOR_EACH (trace, analysis->traces, analysis->count) {
    const uint64_t *registers = trace->thread->registers.value;
    if (trace->incomplete.code || !is_mapped(target, registers[REGISTER_PC], true) ||
        !is_mapped(target, registers[REGISTER_SP], false))
      return false;
    ARRAY_FOR_EACH (entry, trace->shadow.entries, trace->shadow.count)
      if (entry->return_address && !is_mapped(target, entry->return_address, true))
        return false;
  }
  return true;
}

static bool copy(struct sampler *sampler) {
  struct analysis *analysis = sampler->snapshot->analysis;
  pid_t tid = sampler->target->threads[0].tid;
  analysis_restart(analysis);
  if (!layout_watch_code_is_same(&sampler->layout, tid)) {
    engine_forget_code(&analysis->engine);
    if (!live_read_layout(sampler->live, tid, sampler->error) ||
        !layout_watch_restart(&sampler->layout, sampler->target, tid, sampler->error))
      return false;
  }
  live_copy_stacks(sampler->live);
  return analysis_collect(analysis, sampler->error);
}

static bool copy_stopped_threads(struct sampler *sampler) {
  struct target *target = sampler->target;
  target->thread_count = 0;
  ARRAY_FOR_EACH (asked, sampler->interrupter.asked, sampler->interrupter.asked_count)
    if (asked->is_stopped &&
        !tracee_add_thread(target, asked->tid, &asked->status, true, sampler->error))
      return false;
  if (!target->thread_count)
    return true;
  if (!copy(sampler))
    return false;
  if (regions_fit_threads(sampler->snapshot->analysis))
    return true;
  layout_watch_update(&sampler->layout, target, target->threads[0].tid, true);
  return copy(sampler);
}

static bool deliver(struct sampler *sampler) {
  struct shstk_snapshot *snapshot = sampler->snapshot;
  struct analysis *analysis = snapshot->analysis;
  if (!analysis_finish(analysis, sampler->error) ||
      !(snapshot->traces = results_open(analysis, sampler->error)))
    return false;
  sampler->options.on_sample(sampler->options.context, snapshot);
  results_close(snapshot->traces, analysis->count);
  snapshot->traces = NULL;
  if (analysis->engine.sites.stray_count > MAX_STRAY_SITES)
    sampler->layout.has_code = false;
  return true;
}

// Waits, and samples the threads that have stopped by then.
static bool take_samples(struct sampler *sampler, int64_t deadline) {
  size_t stopped = interrupter_wait(&sampler->interrupter, deadline);
  if (!stopped)
    return true;
  bool copied = copy_stopped_threads(sampler);
  bool has_ended = !copied && sampler->error->kind == ERROR_ABSENT;
  interrupter_release(&sampler->interrupter);
  live_end_copying(sampler->live);
  size_t count = copied ? sampler->target->thread_count : 0;
  sampler->result.lost_samples += stopped - count;
  return count ? deliver(sampler) : copied || has_ended;
}

// One tick.

static bool tick(struct sampler *sampler) {
  struct interrupter *interrupter = &sampler->interrupter;
  AUTO_FREE pid_t *tids = NULL;
  size_t count;
  if (!proc_list_threads(interrupter->pid, &tids, &count, sampler->error))
    return sampler->result.process_ended = sampler->error->kind == ERROR_ABSENT;
  bool any_lives = false, has_updated = false;
  size_t asked_before = interrupter->asked_count;
  ARRAY_FOR_EACH (tid, tids, count) {
    if (sampler->options.thread && *tid != sampler->options.thread)
      continue;
    char state = proc_read_state(*tid);
    any_lives |= state && state != 'Z' && state != 'X';
    if (state == 'S' && interrupter_is_blind(interrupter))
      interrupter_observe(interrupter, *tid);
    if (state != 'R')
      continue;
    if (!has_updated)
      layout_watch_update(&sampler->layout, sampler->target, *tid, false);
    has_updated = true;
    if (!interrupter_ask(interrupter, *tid, sampler->error))
      return false;
    if (interrupter->asked_count < asked_before + STOPPED_AT_ONCE)
      continue;
    if (!take_samples(sampler, monotonic_microseconds() + PATIENCE))
      return false;
    asked_before = interrupter->asked_count;
  }
  // While a thread other than the first is in exec, the list may show only the first, as a zombie.
  struct proc_status status;
  sampler->result.process_ended =
      !any_lives && (sampler->options.thread || !proc_read_status(interrupter->pid, &status) ||
                     (proc_has_ended(&status) && count <= 1));
  sampler->result.ticks++;
  return !interrupter->asked_count || take_samples(sampler, monotonic_microseconds() + PATIENCE);
}

// The whole run.

// Without perf events a thread is stopped at any point, which some system calls do not survive. So
// this first watches which calls each thread sleeps in.
static bool survey(struct sampler *sampler) {
  struct interrupter *interrupter = &sampler->interrupter;
  AUTO_FREE pid_t *tids = NULL;
  size_t count;
  if (!proc_list_threads(interrupter->pid, &tids, &count, sampler->error))
    return sampler->error->kind == ERROR_ABSENT;
  interrupter_try_triggers(interrupter, tids, count);
  int64_t end = monotonic_microseconds() + (int64_t)(SURVEY_BEATS * interrupter->beat / 1000);
  while (interrupter_is_blind(interrupter) && monotonic_microseconds() < end) {
    ARRAY_FOR_EACH (tid, tids, count)
      interrupter_observe(interrupter, *tid);
    usleep(SURVEY_INTERVAL);
  }
  return true;
}

static bool begin(struct sampler *sampler) {
  if (!survey(sampler) || !tick(sampler))
    return false;
  sampler->start = monotonic_microseconds();
  sampler->next_tick = 1;
  return true;
}

// Waits a while, and takes the next tick if that is due.
static bool go_on(struct sampler *sampler) {
  struct shstk_sampling *result = &sampler->result;
  uint64_t rate = sampler->options.rate ?: DEFAULT_SAMPLE_RATE, next = sampler->next_tick;
  int64_t now = monotonic_microseconds();
  result->microseconds = (uint64_t)(now - sampler->start);
  sampler->is_over = result->process_ended ||
                     !sampler->options.goes_on(sampler->options.context, result->microseconds);
  if (sampler->is_over)
    return true;
  uint64_t due = result->microseconds * rate / MICROSECONDS;
  int64_t next_time = sampler->start + (int64_t)((next * MICROSECONDS + rate - 1) / rate);
  if (!take_samples(sampler, due >= next ? now : MIN(next_time, now + ASKING_INTERVAL)))
    return false;
  if (due < next)
    return true;
  result->missed_ticks += due - next;
  sampler->next_tick = due + 1;
  return tick(sampler);
}

// The kernel detaches a thread that will not stop only when its tracer exits. So a tracer thread
// with such threads ends early, and the caller starts another.
static void *run_tracer(void *argument) {
  struct sampler *sampler = argument;
  struct interrupter *interrupter = &sampler->interrupter;
  bool succeeded = sampler->next_tick || begin(sampler);
  while (succeeded && !sampler->is_over && !interrupter->has_strays)
    succeeded = go_on(sampler);
  int64_t deadline = monotonic_microseconds() + (sampler->is_over ? ASKING_INTERVAL : PATIENCE);
  while (succeeded && interrupter->asked_count && monotonic_microseconds() < deadline)
    succeeded = take_samples(sampler, deadline);
  interrupter_abandon(interrupter);
  sampler->succeeded = succeeded;
  return NULL;
}

static void warn_of_limits(const struct interrupter *interrupter, struct warnings *warnings) {
  static const char remedy[] = "run this as root, or with kernel.perf_event_paranoid at";
  static const char risk[] = "were stopped wherever they were, which can cut a long write short";
  if (interrupter->trigger_refusal)
    warnings_add(warnings, "perf events are not available (%s), so threads %s; %s 2 or less",
                 strerror(interrupter->trigger_refusal), risk, remedy);
  else if (!interrupter->arch->breakpoint_length)
    warnings_add(warnings, "on %s, time in the kernel is counted for the code nearby",
                 interrupter->arch->name);
  else if (interrupter->lacks_probe)
    warnings_add(warnings,
                 "time in the kernel is counted for the code nearby, unless the call sleeps; %s 1 "
                 "or less",
                 remedy);
  if (interrupter->lacks_signal)
    warnings_add(warnings, "threads that block or catch SIGURG, and block SIGWINCH, %s", risk);
  if (interrupter->has_spared)
    warnings_add(warnings,
                 "threads that were seen in calls that a stop could disturb were not sampled");
}

// An idle process is never attached to, so find out now whether it could be.
static bool check_process(struct sampler *sampler, pid_t pid, struct error *error) {
  pid_t wanted = sampler->options.thread;
  struct proc_status process, status;
  AUTO_FREE pid_t *tids = NULL;
  size_t count;
  if (!proc_read_status(pid, &process) || process.process == getpid())
    return attach_explain_error(pid, ESRCH, error);
  sampler->interrupter.pid = process.process;
  if (!proc_list_threads(pid, &tids, &count, error))
    return false;
  ARRAY_FOR_EACH (tid, tids, count)
    if ((!wanted || *tid == wanted) && proc_read_status(*tid, &status) && !proc_has_ended(&status))
      return status.tracer ? attach_explain_error(*tid, EPERM, error)
                           : live_read_layout(sampler->live, *tid, error);
  if (!wanted)
    return attach_explain_error(pid, ESRCH, error);
  return error_set(error, ERROR_ABSENT, "it has no thread %d; %s", wanted,
                   sampler->snapshot->reader->remedies.all_threads);
}

static bool sample(struct sampler *sampler, pid_t pid, struct error *error) {
  sampler->target = sampler->snapshot->analysis->engine.target;
  sampler->target->is_sampled = true;
  sampler->error = error;
  if (!(sampler->live = live_start(sampler->target, STACK_WINDOW, error)))
    return false;
  sampler->interrupter.arch = sampler->target->arch;
  bool succeeded = check_process(sampler, pid, error);
  while (succeeded && !sampler->is_over)
    succeeded = tracer_run(run_tracer, sampler, error) && sampler->succeeded;
  sampler->result.lost_samples += sampler->interrupter.lost;
  warn_of_limits(&sampler->interrupter, &sampler->snapshot->warnings);
  interrupter_close(&sampler->interrupter);
  layout_watch_close(&sampler->layout);
  return succeeded;
}

static bool take_options(struct sampler *sampler, const struct shstk_sample_options *options,
                         struct error *error) {
  return SIZED_TAKE(&sampler->options, options, error) &&
         ((sampler->options.on_sample && sampler->options.goes_on) ||
          error_set(error, ERROR_USAGE, "sampling needs on_sample and goes_on"));
}

bool shstk_sample_process(struct shstk_reader *reader, int32_t pid,
                          const struct shstk_sample_options *options, struct shstk_sampling *result,
                          struct shstk_error *public_error) {
  struct sampler sampler = {0};
  struct error error;
  bool succeeded = take_options(&sampler, options, &error);
  struct shstk_snapshot_options each = {.size = sizeof each,
                                        .executable = sampler.options.executable,
                                        .compare = sampler.options.compare};
  succeeded = succeeded && snapshot_create(reader, pid, &each, &sampler.snapshot, &error) &&
              sample(&sampler, pid, &error);
  snapshot_give_up(sampler.snapshot);
  sized_give(result, &sampler.result, sizeof sampler.result);
  return succeeded || error_publish(&error, public_error);
}
