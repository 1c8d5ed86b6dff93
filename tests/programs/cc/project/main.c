/* app PLUGIN logs a trace, and `app smash` makes a wrong return. With no argument, it uses the
 * plugin that is linked in. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "project.h"

#pragma weak in_plugin

int main(int argc, char **argv) {
  int (*callback)(void) = in_plugin;
  if (argc > 1 && strcmp(argv[1], "smash") == 0) {
    smash();
    return 1;
  }
  if (argc > 1) {
    void *plugin = dlopen(argv[1], RTLD_NOW);
    if (!plugin) {
      fprintf(stderr, "%s\n", dlerror());
      return 1;
    }
    callback = (int (*)(void))dlsym(plugin, "in_plugin");
  }
  return in_archive(callback) != 3;
}
