#include "runtime/cc/installation.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/complain.h"
#include "common/program.h"
#include "runtime/cc/files.h"

/* The build makes this: MUSL_FOLDER, MUSL_LIBRARY, RUNTIME_LIBC, SHARED_LIBRARY, TOOLS_FOLDER and
 * WRAP_ALL. */
#include "cc_settings.h"

static bool is_installed_in(const char *folder, struct installation *installation) {
  installation->libraries = realpath(folder, NULL);
  installation->tools = formatted("%s/" TOOLS_FOLDER, installation->libraries ?: "");
  return installation->libraries && access(formatted("%s/as", installation->tools), X_OK) == 0;
}

struct installation installation_find(void) {
  const char *beside = own_folder();
  const char *installed = formatted("%s/" SHSTK_LIBDIR_FROM_BINDIR, beside);
  struct installation installation;
  if (is_installed_in(beside, &installation) || is_installed_in(installed, &installation))
    return installation;
  complain(TOOLS_FOLDER "/as is in neither %s nor %s; install it with shstk-cc, by make install",
           beside, installed);
  exit(EXIT_LAUNCHER_FAILED);
}

struct runtime installation_runtime(const struct installation *installation, const char *libc) {
  bool is_for_musl = strcmp(libc, "musl") == 0;
  if (strcmp(libc, RUNTIME_LIBC) == 0)
    return (struct runtime){installation->libraries, SHARED_LIBRARY, WRAP_ALL, is_for_musl, false};
  const char *folder = formatted("%s/" MUSL_FOLDER, installation->libraries);
  const char *flags = formatted("%s/wrap-flags", folder);
  if (is_for_musl && access(flags, R_OK) == 0)
    return (struct runtime){folder, MUSL_LIBRARY, files_read(flags).bytes, true, true};
  complain("this link is with %s, and this shstk-cc has a runtime only for " RUNTIME_LIBC, libc);
  if (is_for_musl)
    complain(
        "make install adds one for musl where it finds musl-gcc, or is given MUSL_CC=COMPILER");
  else
    complain("build shstk with a compiler for glibc, and use that shstk-cc");
  exit(EXIT_LAUNCHER_FAILED);
}
