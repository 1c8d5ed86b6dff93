/* libshstk-trace: many cores, counted by signature, as by `shstk-bt --group`.
 * The conventions are those at the top of <shstk/trace.h>. */
#ifndef SHSTK_GROUP_H
#define SHSTK_GROUP_H

#include "trace.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct shstk_groups;

struct shstk_group_options {
  size_t size;
  /* Each worker opens a reader of its own, so the callbacks in these may run on several threads at
   * once. `progress` and `defer` are ignored. */
  const struct shstk_reader_options *reader;
  const struct shstk_snapshot_options *snapshot;
  /* The form of each group's report, and of shstk_groups_write. A report has one thread. */
  const struct shstk_report_options *report;
  size_t jobs; /* cores to read at a time; by default one for each CPU */

  /* Is told of each file that is done, on any worker, one at a time. `error` is NULL if the file
   * joined a group, or is an input that did not crash. */
  void *context;
  void (*on_core)(void *context, const char *core, const char *error, size_t done, size_t total);

  /* With this, the files are not cores but inputs. The command is run on each, isolated, and its
   * `input` and `on_state` are ignored. AFL++'s README.txt and .state are no input.
   */
  const struct shstk_command *command;
};

/* Reads the cores at `paths`, and all files at any depth in the folders among them. A file that
 * cannot be read is no error: see shstk_groups_failure. The result does not depend on `jobs`. */
struct shstk_groups *shstk_groups_open(const char *const *paths, size_t count,
                                       const struct shstk_group_options *options,
                                       struct shstk_error *error);

/* Ends the life of the strings and arrays below. NULL is ignored. */
void shstk_groups_close(struct shstk_groups *groups);

struct shstk_group {
  size_t size;
  const char *signature;
  const char *const *cores; /* in the order of `paths`, and within a folder by name */
  size_t count;
  const char *example;         /* the first core with a complete trace, or else the first */
  const char *report;          /* of the example's crashing thread, already escaped */
  const char *const *warnings; /* about the example */
  size_t warning_count;
  bool damaged; /* the crashing thread's stack is damaged in one of the cores at least */
};

/* The largest comes first. False past the last. */
bool shstk_groups_group(const struct shstk_groups *groups, size_t index, struct shstk_group *group);

/* The path of a file that could not be read, with the cause in `*error`. NULL past the last. */
const char *shstk_groups_failure(const struct shstk_groups *groups, size_t index,
                                 const char **error);

/* The path of an input that did not crash, with how its run ended. NULL past the last. */
const char *shstk_groups_uncrashed(const struct shstk_groups *groups, size_t index,
                                   struct shstk_ending *ending);

/* Writes what shstk-bt would. Errors of writing are left in the stream, for the caller to find. */
void shstk_groups_write(const struct shstk_groups *groups, FILE *stream);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
