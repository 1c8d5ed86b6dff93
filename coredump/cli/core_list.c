#include "coredump/cli/core_list.h"

#include "common/array.h"

#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static int compare_names(const FTSENT **left, const FTSENT **right) {
  return strverscmp((*left)->fts_name, (*right)->fts_name);
}

static bool add(struct core_list *list, const char *path, const char *problem, const char *advice) {
  struct listed_core *core = ARRAY_APPEND(list->items, list->count);
  if (!core || !(core->path = strdup(path)))
    return false;
  char *failure = NULL;
  if (problem && asprintf(&failure, "%s; %s", problem, advice) < 0)
    return false;
  core->failure = failure;
  return true;
}

// A link to a file counts as that file. One to a folder is followed only where it is an operand.
static bool add_entry(struct core_list *list, const FTSENT *entry) {
  static const char check_it[] = "check the path and its permissions";
  struct stat status;
  if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR)
    return add(list, entry->fts_path, strerror(entry->fts_errno), check_it);
  if (stat(entry->fts_path, &status) != 0)
    return add(list, entry->fts_path, strerror(errno), check_it);
  if (S_ISDIR(status.st_mode))
    return true;
  return add(list, entry->fts_path, S_ISREG(status.st_mode) ? NULL : "it is not a regular file",
             "save a core to a file to have it grouped");
}

static bool add_operand(struct core_list *list, char *operand) {
  FTS *walk = fts_open((char *[]){operand, NULL},
                       FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, compare_names);
  if (!walk)
    return add(list, operand, strerror(errno), "check the path");
  bool fine = true;
  for (const FTSENT *entry; fine && (entry = fts_read(walk));)
    fine = add_entry(list, entry);
  fts_close(walk);
  return fine;
}

bool core_list_open(struct core_list *list, char *const *operands) {
  *list = (struct core_list){0};
  for (; *operands; operands++)
    if (!add_operand(list, *operands))
      return false;
  return true;
}

void core_list_close(struct core_list *list) {
  ARRAY_FOR_EACH (core, list->items, list->count) {
    free(core->path);
    free(core->failure);
  }
  free(list->items);
}
