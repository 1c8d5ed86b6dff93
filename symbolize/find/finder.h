// Where programs and their debug information are looked for. Every candidate is checked against a
// build ID or a checksum, where there is one to check against.
#ifndef SYMBOLIZE_FIND_FINDER_H
#define SYMBOLIZE_FIND_FINDER_H

#include "symbolize/elf/binary.h"
#include "symbolize/find/build_id_index.h"
#include "symbolize/find/debuginfod.h"
#include "symbolize/find/request.h"

// What the searches for all files share. Starts out zeroed.
struct finder_cache {
  struct downloader downloader;
  bool indexed; // the debug directories are read when a search by name first fails
  struct build_id_index index;
};

// For one program or library, and all that belongs to it.
struct finder {
  struct sym_options options; // its warnings and remedies are never NULL
  struct finder_cache *cache;
};

// A file, and where to look for its neighbours.
struct found_file {
  struct binary *binary; // NULL if nothing was found
  const char *root;      // the sysroot if the file lies in it, or NULL
};

// The program or library; failing that, its debug file. Warns if it is not the former.
struct found_file finder_find_program(struct finder *finder, const struct sym_request *request);

// The program or library at this path in the sysroot, or else on this machine.
struct found_file finder_open_program(struct finder *finder, const char *path, struct error *error);

// The separate debug file of a program.
struct found_file finder_find_debug_file(struct finder *finder, struct found_file program);

// The file into which dwz moved what several debug files share. Warns if one is wanted but missing.
struct found_file finder_find_supplement(struct finder *finder, struct found_file debug_file);

// What a skeleton unit says about the rest of it, and a test of whether a file holds that.
struct split_request {
  struct found_file program;
  struct found_file debug_file;
  const char *name;
  const char *directory; // or NULL
  bool (*accept)(void *context, const struct binary *binary);
  void *context;
};

// A .dwo file. Warns if there is none.
struct found_file finder_find_split_unit(struct finder *finder,
                                         const struct split_request *request);

// The .dwp file in which a program's .dwo files were packed.
struct found_file finder_find_package(struct finder *finder, const struct split_request *request);

#endif
