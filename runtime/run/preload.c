#include "runtime/run/preload.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/program.h"
#include "runtime/abi/settings.h"
#include "runtime/lib/libc/libc.h"

#define LIBRARY_NAME "libshstk.so.1"

#ifndef SHSTK_LIBDIR_FROM_BINDIR
#define SHSTK_LIBDIR_FROM_BINDIR "../lib"
#endif

static const char *library_in(const char *folder) {
  const char *real = realpath(folder, NULL);
  const char *path = real ? formatted("%s/" LIBRARY_NAME, real) : NULL;
  return path && access(path, R_OK) == 0 ? path : NULL;
}

struct problem preload_find(const char **library) {
  *library = NULL;
  if (!LIBC_ALLOWS_HARDWARE)
    return (struct problem){"this shstk was built for musl, and has only a software shadow stack",
                            "build the program with shstk-cc, and run it without shstk-run"};
  const char *beside = own_folder();
  const char *installed = formatted("%s/" SHSTK_LIBDIR_FROM_BINDIR, beside);
  *library = library_in(beside) ?: library_in(installed);
  if (!*library)
    return (struct problem){formatted(LIBRARY_NAME " is in neither %s nor %s", beside, installed),
                            "install it with shstk-run, by make install"};
  if (strchr(*library, ':') || (strchr(*library, ' ') && strchr(*library, ';')))
    return (struct problem){formatted("the loader would split the path %s", *library),
                            "install under a prefix without : or ;"};
  return (struct problem){0};
}

void set_variable(const char *name, const char *value) {
  must_have(setenv(name, value, 1) == 0 ? environ : NULL);
}

static const char *joined(const char *first, const char *second) {
  bool both = first && first[0] && second && second[0];
  return formatted("%s%s%s", first ?: "", both ? ":" : "", second ?: "");
}

void preload_add(const char *library) {
  if (strchr(library, ' ')) { /* LD_PRELOAD splits at spaces, and the search path does not. */
    const char *folder = dirname(formatted("%s", library));
    set_variable("LD_LIBRARY_PATH", joined(getenv("LD_LIBRARY_PATH"), folder));
    library = LIBRARY_NAME;
  }
  set_variable("LD_PRELOAD", joined(library, getenv("LD_PRELOAD")));
  set_variable(ASAN_OPTIONS_VARIABLE, joined(ASAN_ANY_ORDER, getenv(ASAN_OPTIONS_VARIABLE)));
}
