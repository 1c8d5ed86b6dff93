// Each worker has a reader, which indexes a file once for all the cores that the worker takes. Of a
// core only its path is kept, and of a group one report.
#include "coredump/cli/group.h"

#include "common/array.h"
#include "common/complain.h"
#include "coredump/cli/group_report.h"
#include "coredump/cli/terminal.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
  WORKER_STACK_BYTES = 8 << 20
};

struct grouping {
  const struct options *options;
  struct core_list cores;

  pthread_mutex_t lock; // for all that follows, for what is noted of a core, and for the terminal
  size_t taken, done;
  struct group **groups;
  size_t group_count;
  bool has_damage;
};

// NULL if memory runs out.
static struct group *find_group(struct grouping *grouping, const char *signature) {
  ARRAY_FOR_EACH (group, grouping->groups, grouping->group_count)
    if (strcmp((*group)->signature, signature) == 0)
      return *group;
  struct group *group = calloc(1, sizeof *group);
  struct group **added = group && (group->signature = strdup(signature))
                             ? ARRAY_APPEND(grouping->groups, grouping->group_count)
                             : NULL;
  if (added)
    return *added = group;
  free(group ? group->signature : NULL);
  free(group);
  return NULL;
}

// So the choice does not depend on which worker was faster.
static bool is_better_example(const struct group *group, const struct listed_core *core,
                              bool is_complete) {
  return !group->example ||
         (is_complete != group->is_complete ? is_complete : core < group->example);
}

static void offer_example(struct grouping *grouping, struct group *group,
                          const struct listed_core *core, struct shstk_snapshot *snapshot) {
  struct shstk_thread_state thread = {.size = sizeof thread};
  shstk_trace_thread(shstk_snapshot_trace(snapshot, 0), &thread);
  if (!is_better_example(group, core, !thread.incomplete_code))
    return;
  struct shstk_report_options options = grouping->options->report;
  options.thread_limit = 1;
  char *report = shstk_snapshot_format(snapshot, &options, NULL);
  if (!report)
    return;
  free(group->report);
  warnings_free(&group->warnings);
  group->example = core;
  group->is_complete = !thread.incomplete_code;
  group->report = report;
  const char *warning;
  for (size_t i = 0; (warning = shstk_snapshot_warning(snapshot, i)); i++)
    warnings_add(&group->warnings, "%s", warning);
}

static bool add_to_group(struct grouping *grouping, struct listed_core *core,
                         struct shstk_snapshot *snapshot) {
  struct shstk_program program = {.size = sizeof program};
  struct shstk_check check = {.size = sizeof check};
  shstk_snapshot_program(snapshot, &program);
  shstk_trace_check(shstk_snapshot_trace(snapshot, 0), &check);
  struct group *group = find_group(grouping, program.signature);
  if (group)
    offer_example(grouping, group, core, snapshot);
  if (!group || !group->example)
    return false;
  core->group = group;
  group->count++;
  grouping->has_damage |= check.verdict == SHSTK_VERDICT_DAMAGED;
  return true;
}

static void read_core(struct grouping *grouping, struct shstk_reader *reader,
                      struct listed_core *core) {
  struct shstk_snapshot_options options = grouping->options->snapshot;
  struct shstk_error error = {.message = "out of memory"};
  options.progress = NULL;
  struct shstk_snapshot *snapshot =
      reader && !core->failure ? shstk_snapshot_open_core(reader, core->path, &options, &error)
                               : NULL;
  pthread_mutex_lock(&grouping->lock);
  if (!snapshot || !add_to_group(grouping, core, snapshot)) {
    core->failure = core->failure ?: strdup(error.message);
    if (!grouping->options->report.json || !diagnostics_join_output())
      complain("%s: %s", core->path, core->failure ?: error.message);
  }
  size_t total = grouping->cores.count;
  progress_draw("Reading the cores", ++grouping->done, total, " of %zu", total);
  pthread_mutex_unlock(&grouping->lock);
  shstk_snapshot_close(snapshot);
}

static void *work(void *argument) {
  struct grouping *grouping = argument;
  struct shstk_reader *reader = shstk_reader_open(&grouping->options->reader, NULL);
  for (;;) {
    pthread_mutex_lock(&grouping->lock);
    size_t index = grouping->taken++;
    pthread_mutex_unlock(&grouping->lock);
    if (index >= grouping->cores.count)
      break;
    read_core(grouping, reader, &grouping->cores.items[index]);
  }
  shstk_reader_close(reader);
  return NULL;
}

static size_t count_cpus(void) {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
}

// This thread works too, so all is done even if no other can be started.
static void run_workers(struct grouping *grouping) {
  size_t wanted = MIN(grouping->options->jobs ?: count_cpus(), grouping->cores.count), started = 0;
  AUTO_FREE pthread_t *others = calloc(wanted + 1, sizeof *others);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
  while (others && started + 1 < wanted &&
         pthread_create(&others[started], &attributes, work, grouping) == 0)
    started++;
  pthread_attr_destroy(&attributes);
  work(grouping);
  while (started)
    pthread_join(others[--started], NULL);
}

static void free_group(struct group *group) {
  free(group->signature);
  free(group->report);
  warnings_free(&group->warnings);
  free(group);
}

// One that memory ran out for has no core.
static void drop_empty_groups(struct grouping *grouping) {
  size_t kept = 0;
  ARRAY_FOR_EACH (group, grouping->groups, grouping->group_count) {
    if ((*group)->count)
      grouping->groups[kept++] = *group;
    else
      free_group(*group);
  }
  grouping->group_count = kept;
}

static enum exit_status report(struct grouping *grouping) {
  const struct shstk_report_options *options = &grouping->options->report;
  progress_clear();
  groups_print(grouping->groups, grouping->group_count, &grouping->cores, options->json);
  bool delivered = finish_output();
  size_t grouped = 0;
  ARRAY_FOR_EACH (each, grouping->groups, grouping->group_count) {
    const struct group *group = *each;
    grouped += group->count;
    for (size_t i = 0; !options->json && i < group->warnings.count; i++)
      complain("warning: %s: %s", group->example->path, group->warnings.messages[i]);
  }
  if (!grouping->cores.count)
    complain("there is no file in what was given; name core files, or folders that hold them");
  if (!delivered || !grouped)
    return EXIT_NO_TRACE;
  if (options->check && grouping->has_damage)
    return EXIT_DAMAGED;
  return grouped < grouping->cores.count ? EXIT_PARTIAL : EXIT_COMPLETE;
}

enum exit_status group_cores(const struct options *options) {
  struct grouping grouping = {.options = options, .lock = PTHREAD_MUTEX_INITIALIZER};
  enum exit_status status = EXIT_NO_TRACE;
  if (core_list_open(&grouping.cores, options->operands)) {
    run_workers(&grouping);
    drop_empty_groups(&grouping);
    status = report(&grouping);
  } else {
    complain("out of memory");
  }
  ARRAY_FOR_EACH (group, grouping.groups, grouping.group_count)
    free_group(*group);
  free(grouping.groups);
  core_list_close(&grouping.cores);
  return status;
}
