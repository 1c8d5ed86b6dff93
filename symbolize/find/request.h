// What a caller asks to have found, and where to look.
#ifndef SYMBOLIZE_FIND_REQUEST_H
#define SYMBOLIZE_FIND_REQUEST_H

#include "common/error.h"
#include "symbolize/elf/build_id.h"

// How the user acts on a message's advice, which depends on the front end that shows it.
struct remedies {
  const char *sysroot, *debug_dir;      // each completes "supply the file through ..."
  const char *one_thread, *all_threads; // whole clauses, which only readers of cores use
};

// Whether a debuginfod server may be asked for a file. With no function, it may.
struct download_consent {
  bool (*is_given)(void *context);
  void *context;
};

struct sym_options {
  const char *sysroot;           // or NULL; absolute symbolic links resolve inside it
  const char *const *debug_dirs; // searched before /usr/lib/debug
  size_t debug_dir_count;
  struct warnings *warnings; // told of each file that is missing, unreadable or of another build
  const struct remedies *remedies; // or NULL for shstk-symbolize's options
  struct download_consent consent;
};

struct sym_request {
  const char *path;       // as the process saw it; may end in " (deleted)"
  const char *local_path; // or NULL: a file to try first, outside the sysroot
  struct build_id build_id;
  bool id_may_be_digest; // as in a minidump; see digest.h
  const char *neighbour; // or NULL: the program, if `path` may be a bare soname to search for
  const void *image;     // or NULL: the whole file, as for the vDSO; copied
  size_t image_size;
  bool names_only; // its code will not be read, so its debug file alone does as well
};

#endif
