// Finding the files to be grouped.
#include "common/array.h"
#include "coredump/library/group/groups.h"
#include "coredump/target/proc_files.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int compare_names(const FTSENT **left, const FTSENT **right) {
  return strverscmp((*left)->fts_name, (*right)->fts_name);
}

static bool add(struct shstk_groups *groups, const char *path, const char *problem,
                const char *advice) {
  struct listed_core *core = ARRAY_APPEND(groups->cores, groups->core_count);
  return core && (core->path = pool_format(&groups->strings, "%s", path)) &&
         (!problem || (core->failure = pool_format(&groups->strings, "%s; %s", problem, advice)));
}

static bool is_afl_readme(const FTSENT *entry) {
  static const char opening[] = "Command line used to find this crash";
  char start[sizeof opening];
  return strcmp(entry->fts_name, "README.txt") == 0 &&
         proc_read_start(entry->fts_path, start, sizeof start) && strcmp(start, opening) == 0;
}

// A link to a file counts as that file. One to a folder is followed only where the caller named it.
static bool add_entry(struct shstk_groups *groups, const FTSENT *entry) {
  static const char check_it[] = "check the path and its permissions";
  struct stat status;
  if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR)
    return add(groups, entry->fts_path, strerror(entry->fts_errno), check_it);
  if (stat(entry->fts_path, &status) != 0)
    return add(groups, entry->fts_path, strerror(errno), check_it);
  if (S_ISDIR(status.st_mode))
    return true;
  if (!S_ISREG(status.st_mode))
    return add(groups, entry->fts_path, "it is not a regular file",
               groups->has_inputs ? "save the input to a file to have it run"
                                  : "save a core to a file to have it grouped");
  if (groups->has_inputs && access(entry->fts_path, R_OK) != 0)
    return add(groups, entry->fts_path, strerror(errno), check_it);
  return (groups->has_inputs && is_afl_readme(entry)) || add(groups, entry->fts_path, NULL, NULL);
}

bool groups_list_cores(struct shstk_groups *groups, const char *path) {
  FTS *walk = fts_open((char *[]){(char *)path, NULL},
                       FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, compare_names);
  if (!walk)
    return add(groups, path, strerror(errno), "check the path");
  bool fine = true;
  for (FTSENT *entry; fine && (entry = fts_read(walk));) {
    if (groups->has_inputs && entry->fts_level && strcmp(entry->fts_name, ".state") == 0)
      fts_set(walk, entry, FTS_SKIP); // AFL++ keeps empty files there, named as its inputs are
    else
      fine = add_entry(groups, entry);
  }
  fts_close(walk);
  return fine;
}
