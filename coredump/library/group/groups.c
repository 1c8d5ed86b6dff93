// Each worker has a reader, which indexes a file once for all the cores that the worker takes.
#include "coredump/library/group/groups.h"

#include "common/array.h"
#include "coredump/library/boundary.h"
#include "coredump/library/snapshot.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
  WORKER_STACK_BYTES = 8 << 20
};

struct grouping {
  struct shstk_group_options options;
  struct shstk_reader_options reader;
  struct shstk_snapshot_options snapshot;
  struct shstk_report_options report;
  struct shstk_command command;

  pthread_mutex_t lock; // guards all that follows, and the calls of `on_core`
  struct shstk_groups *groups;
  size_t taken, done;
  bool out_of_memory, has_run;
  struct shstk_error launch_failure; // which would be the same for every input
};

// The choice of example must not depend on which worker was faster. False if memory runs out.
static bool offer_example(struct grouping *grouping, struct group *group,
                          const struct listed_core *core, struct shstk_snapshot *snapshot) {
  bool is_complete = !snapshot->traces[0].inner->incomplete.code;
  if (group->example && (is_complete != group->is_complete ? !is_complete : core > group->example))
    return true;
  free(group->report);
  warnings_free(&group->warnings);
  group->example = core;
  group->is_complete = is_complete;
  group->report = shstk_snapshot_format(snapshot, &grouping->report, NULL);
  warnings_add_all(&group->warnings, &snapshot->warnings);
  return group->report != NULL;
}

// False if memory runs out.
static bool add_to_group(struct grouping *grouping, struct listed_core *core,
                         struct shstk_snapshot *snapshot) {
  struct shstk_groups *groups = grouping->groups;
  const char *signature = snapshot->signature ?: "";
  while (core->group < groups->count &&
         strcmp(groups->items[core->group].signature, signature) != 0)
    core->group++;
  if (core->group == groups->count &&
      !(pool_keep(&groups->strings, &signature) && ARRAY_APPEND(groups->items, groups->count)))
    return false;
  struct group *group = &groups->items[core->group];
  group->signature = group->signature ?: signature;
  group->is_damaged |= snapshot->traces[0].inner->verdict == SHSTK_VERDICT_DAMAGED;
  return offer_example(grouping, group, core, snapshot);
}

static struct shstk_snapshot *open_snapshot(const struct grouping *grouping,
                                            struct shstk_reader *reader, const char *path,
                                            struct shstk_ending *ending,
                                            struct shstk_error *error) {
  if (!grouping->groups->has_inputs)
    return shstk_snapshot_open_core(reader, path, &grouping->snapshot, error);
  struct shstk_command command = grouping->command;
  command.input = path;
  return shstk_snapshot_open_run(reader, &command, &grouping->snapshot, ending, error);
}

static void read_core(struct grouping *grouping, struct shstk_reader *reader,
                      struct listed_core *core) {
  struct shstk_error error = {.message = "out of memory"};
  struct shstk_snapshot *snapshot = NULL;
  struct shstk_ending ending = {.size = sizeof ending, .kind = SHSTK_ENDING_CRASHED};
  if (reader && !core->failure)
    snapshot = open_snapshot(grouping, reader, core->path, &ending, &error);
  pthread_mutex_lock(&grouping->lock);
  if (ending.kind == SHSTK_ENDING_NOT_RUN && !grouping->has_run) {
    grouping->launch_failure = error;
    grouping->taken = grouping->groups->core_count;
  } else if (ending.kind > SHSTK_ENDING_CRASHED) {
    core->ending = ending;
  } else if (!snapshot) {
    core->failure = core->failure ?: pool_format(&grouping->groups->strings, "%s", error.message);
    grouping->out_of_memory |= !core->failure;
  } else {
    grouping->out_of_memory |= !add_to_group(grouping, core, snapshot);
  }
  grouping->has_run |= snapshot || core->ending.kind;
  if (grouping->options.on_core)
    grouping->options.on_core(grouping->options.context, core->path, core->failure,
                              ++grouping->done, grouping->groups->core_count);
  pthread_mutex_unlock(&grouping->lock);
  shstk_snapshot_close(snapshot);
}

static void *work(void *argument) {
  struct grouping *grouping = argument;
  struct shstk_reader *reader = shstk_reader_open(&grouping->reader, NULL);
  for (;;) {
    pthread_mutex_lock(&grouping->lock);
    size_t index = grouping->taken++;
    pthread_mutex_unlock(&grouping->lock);
    if (index >= grouping->groups->core_count)
      break;
    read_core(grouping, reader, &grouping->groups->cores[index]);
  }
  shstk_reader_close(reader);
  return NULL;
}

static size_t count_cpus(void) {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
}

// The calling thread works too, so all is done even if no other can be started.
static void run_workers(struct grouping *grouping) {
  size_t wanted = MIN(grouping->options.jobs ?: count_cpus(), grouping->groups->core_count);
  size_t started = 0;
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

static int compare_groups(const void *left, const void *right) {
  const struct group *a = left, *b = right;
  if (a->count != b->count)
    return a->count > b->count ? -1 : 1;
  return strcmp(a->signature, b->signature);
}

// Gives each group its cores in the order of the list, and ranks them. False if memory runs out.
static bool sort_out(struct shstk_groups *groups) {
  ARRAY_FOR_EACH (core, groups->cores, groups->core_count) {
    struct group *group = core->failure || core->ending.kind ? NULL : &groups->items[core->group];
    if (group           ? !ARRAY_PUSH(group->cores, group->count, core->path)
        : core->failure ? !ARRAY_PUSH(groups->failures, groups->failure_count, *core)
                        : !ARRAY_PUSH(groups->uncrashed, groups->uncrashed_count, *core))
      return false;
  }
  if (groups->count)
    qsort(groups->items, groups->count, sizeof *groups->items, compare_groups);
  return true;
}

static bool read_all(struct grouping *grouping, const char *const *paths, size_t count,
                     const struct shstk_group_options *options, struct error *error) {
  if (!SIZED_TAKE(&grouping->options, options, error) ||
      !SIZED_TAKE(&grouping->reader, grouping->options.reader, error) ||
      !SIZED_TAKE(&grouping->snapshot, grouping->options.snapshot, error) ||
      !SIZED_TAKE(&grouping->report, grouping->options.report, error) ||
      !SIZED_TAKE(&grouping->command, grouping->options.command, error))
    return false;
  grouping->reader.size = sizeof grouping->reader;
  grouping->snapshot.size = sizeof grouping->snapshot;
  grouping->report.size = sizeof grouping->report;
  grouping->command.size = sizeof grouping->command;
  grouping->command.isolate = true;
  grouping->command.on_state = NULL;
  grouping->snapshot.progress = NULL;
  grouping->snapshot.defer = false;
  grouping->report.thread_limit = 1;
  if (!(grouping->groups = allocate_zeroed(sizeof *grouping->groups, error)))
    return false;
  grouping->groups->is_json = grouping->report.json;
  grouping->groups->has_inputs = grouping->options.command != NULL;
  for (size_t i = 0; i < count; i++)
    if (!groups_list_cores(grouping->groups, paths[i]))
      return error_no_memory(error);
  run_workers(grouping);
  const struct shstk_error *failure = &grouping->launch_failure;
  if (failure->code)
    return error_set(error, (enum error_kind)failure->code, "%s", failure->message);
  return (!grouping->out_of_memory && sort_out(grouping->groups)) || error_no_memory(error);
}

struct shstk_groups *shstk_groups_open(const char *const *paths, size_t count,
                                       const struct shstk_group_options *options,
                                       struct shstk_error *public_error) {
  struct grouping grouping = {.lock = PTHREAD_MUTEX_INITIALIZER};
  struct error error;
  if (read_all(&grouping, paths, count, options, &error))
    return grouping.groups;
  shstk_groups_close(grouping.groups);
  error_publish(&error, public_error);
  return NULL;
}

void shstk_groups_close(struct shstk_groups *groups) {
  if (!groups)
    return;
  ARRAY_FOR_EACH (group, groups->items, groups->count) {
    free(group->cores);
    free(group->report);
    warnings_free(&group->warnings);
  }
  free(groups->items);
  free(groups->cores);
  free(groups->failures);
  free(groups->uncrashed);
  pool_free(&groups->strings);
  free(groups);
}

bool shstk_groups_group(const struct shstk_groups *groups, size_t index, struct shstk_group *out) {
  if (index >= groups->count)
    return false;
  const struct group *group = &groups->items[index];
  SIZED_GIVE(out, .signature = group->signature, .cores = group->cores, .count = group->count,
             .example = group->example->path, .report = group->report,
             .warnings = (const char *const *)group->warnings.messages,
             .warning_count = group->warnings.count, .damaged = group->is_damaged);
  return true;
}

const char *shstk_groups_failure(const struct shstk_groups *groups, size_t index,
                                 const char **error) {
  if (index >= groups->failure_count)
    return NULL;
  *error = groups->failures[index].failure;
  return groups->failures[index].path;
}

const char *shstk_groups_uncrashed(const struct shstk_groups *groups, size_t index,
                                   struct shstk_ending *ending) {
  if (index >= groups->uncrashed_count)
    return NULL;
  sized_give(ending, &groups->uncrashed[index].ending, sizeof *ending);
  return groups->uncrashed[index].path;
}
