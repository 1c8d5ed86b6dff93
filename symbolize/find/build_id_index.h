// The ELF files below the debug directories, by build ID, whatever their names.
#ifndef SYMBOLIZE_FIND_BUILD_ID_INDEX_H
#define SYMBOLIZE_FIND_BUILD_ID_INDEX_H

#include "common/error.h"
#include "symbolize/elf/build_id.h"

// Starts out zeroed.
struct build_id_index {
  struct indexed_file {
    struct build_id build_id;
    char *path;
    bool lacks_code;
  } * files;
  size_t count;
  size_t entries_seen;
};

// Adds the files at any depth. Links to files are followed, and links to directories are not.
void build_id_index_add(struct build_id_index *index, const char *directory,
                        struct warnings *warnings);
void build_id_index_free(struct build_id_index *index);

#endif
