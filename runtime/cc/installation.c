#include "runtime/cc/installation.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/complain.h"
#include "common/program.h"

/* The build makes this: TOOLS_FOLDER. */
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
