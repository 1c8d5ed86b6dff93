#include "symbolize/find/build_id_index.h"

#include "common/array.h"
#include "symbolize/elf/binary.h"

#include <fts.h>
#include <stdlib.h>

enum {
  MAX_ENTRIES = 100000
};

static void add_file(struct build_id_index *index, const char *path) {
  struct error error;
  struct binary *binary = binary_open(path, &error);
  char *copy = binary && binary->build_id.size ? strdup(path) : NULL;
  struct indexed_file *file = copy ? ARRAY_APPEND(index->files, index->count) : NULL;
  if (file)
    *file = (struct indexed_file){binary->build_id, copy, binary_lacks_code(binary)};
  else
    free(copy);
  binary_close(binary);
}

static int compare_names(const FTSENT **left, const FTSENT **right) {
  return strcmp((*left)->fts_name, (*right)->fts_name);
}

void build_id_index_add(struct build_id_index *index, const char *directory,
                        struct warnings *warnings) {
  char *roots[] = {(char *)directory, NULL};
  FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_names);
  if (!walk)
    return;
  for (FTSENT *entry; (entry = fts_read(walk));) {
    if (index->entries_seen++ >= MAX_ENTRIES) {
      warnings_add(warnings,
                   "only part of %s was searched by build ID: the limit is %d files; name a "
                   "directory further down",
                   directory, MAX_ENTRIES);
      break;
    }
    // Files that the finder reaches by their names need no index, and there may be very many.
    if (entry->fts_info == FTS_D && entry->fts_level && strcmp(entry->fts_name, ".build-id") == 0)
      fts_set(walk, entry, FTS_SKIP);
    else if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
      add_file(index, entry->fts_path);
  }
  fts_close(walk);
}

void build_id_index_free(struct build_id_index *index) {
  for (size_t i = 0; i < index->count; i++)
    free(index->files[i].path);
  free(index->files);
}
