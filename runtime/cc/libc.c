#include "runtime/cc/libc.h"

#include <libgen.h>
#include <unistd.h>

#include "common/program.h"
#include "runtime/cc/files.h"

static bool names_musl(const char *name) {
  return name && strstr(name, "musl");
}

/* rustc, and musl's wrapper of Clang, drive a compiler that is set up for glibc. Only the start-up
 * files then tell, and musl's crt1.o has a function that glibc's lacks. */
static bool starts_as_musl(const struct command *linker) {
  static const char function[] = "_start_c";
  ARRAY_FOR_EACH (word, linker->words, linker->count) {
    if (!is_one_of(strrchr(*word, '/') ?: "", "/crti.o /crt1.o /Scrt1.o /rcrt1.o"))
      continue;
    const char *path = formatted("%s/crt1.o", dirname(formatted("%s", *word)));
    struct content file = access(path, R_OK) == 0 ? files_read(path) : (struct content){"", 0};
    if (memmem(file.bytes, file.size, function, sizeof function))
      return true;
  }
  return false;
}

const char *libc_of_link(const struct jobs *jobs) {
  const char *loader = command_value(&jobs->linker, "-dynamic-linker");
  return names_musl(jobs->target) || (loader && names_musl(strrchr(loader, '/'))) ||
                 starts_as_musl(&jobs->linker)
             ? "musl"
             : "glibc";
}
