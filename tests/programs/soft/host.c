/* host PLUGIN: loads and unloads plugin.c, while a thread that has used it lives on. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static void *use(void *path) {
  for (int round = 0; round < 3; round++) {
    void *plugin = dlopen(path, RTLD_LAZY);
    int (*plugin_depth)(void) = (int (*)(void))dlsym(plugin, "plugin_depth");
    printf("%d ", plugin_depth());
    dlclose(plugin);
    if (dlopen(path, RTLD_LAZY | RTLD_NOLOAD))
      printf("still loaded ");
  }
  return NULL;
}

int main(int argc, char **argv) {
  pthread_t thread;
  return argc < 2 || pthread_create(&thread, NULL, use, argv[1]) || pthread_join(thread, NULL);
}
