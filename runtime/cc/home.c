#include "runtime/cc/home.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/complain.h"
#include "common/program.h"

/* The build makes this: TOOLS_FOLDER. */
#include "cc_settings.h"

static bool is_home(const char *folder, struct home *home) {
  home->libraries = realpath(folder, NULL);
  home->tools = formatted("%s/" TOOLS_FOLDER, home->libraries ?: "");
  return home->libraries && access(formatted("%s/as", home->tools), X_OK) == 0;
}

struct home home_find(void) {
  const char *beside = own_folder();
  const char *installed = formatted("%s/" SHSTK_LIBDIR_FROM_BINDIR, beside);
  struct home home;
  if (is_home(beside, &home) || is_home(installed, &home))
    return home;
  complain(TOOLS_FOLDER "/as is in neither %s nor %s; install it with shstk-cc, by make install",
           beside, installed);
  exit(EXIT_LAUNCHER_FAILED);
}
