/* A plugin for GNU ld, gold and mold that stands before LLVM's. LLVM's plugin still reads the
 * bitcode's symbols, so the link takes in the same files. But where it would optimize, this plugin
 * adds the objects that lto.c has made already. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/cc/plugin/settings.h"

/* The little of the linkers' plugin interface that this needs. Each function returns 0 if it works.
 */
enum tag {
  TAG_END = 0,
  TAG_ON_ALL_SYMBOLS_READ = 6,
  TAG_ADD_INPUT_FILE = 10,
};
typedef int handler(void);
struct offer {
  int tag;
  union {
    int (*on_all_symbols_read)(handler *);
    int (*add_input_file)(const char *);
  };
};
#define FAILED 3

static struct offer registration, adding;

static int add_objects(void) {
  static char *paths; /* The linker keeps them. */
  paths = strdup(getenv(PLUGIN_ENV_OBJECTS) ?: "");
  int status = paths ? 0 : FAILED;
  for (char *rest = paths, *path; !status && *(path = strsep(&rest, "\n"));)
    status = adding.add_input_file(path);
  return status;
}

static int register_ours(handler *optimize) {
  (void)optimize;
  return registration.on_all_symbols_read(add_objects);
}

__attribute__((visibility("default"))) int onload(struct offer *offers) {
  void *real = dlopen(getenv(PLUGIN_ENV_REAL) ?: "", RTLD_NOW);
  int (*real_onload)(struct offer *) = real ? (int (*)(struct offer *))dlsym(real, "onload") : NULL;
  if (!real_onload) {
    fprintf(stderr, "shstk-cc: cannot load LLVM's plugin: %s\n", dlerror());
    return FAILED;
  }
  for (struct offer *offer = offers; offer->tag != TAG_END; offer++) {
    if (offer->tag == TAG_ADD_INPUT_FILE)
      adding = *offer;
    if (offer->tag == TAG_ON_ALL_SYMBOLS_READ) {
      registration = *offer;
      offer->on_all_symbols_read = register_ours;
    }
  }
  return real_onload(offers);
}
